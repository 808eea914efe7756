"""Measures Heat's cost of creating a cluster, with servers that do not boot."""

import http.server
import json
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from lab import accounts, layout
from lab.bench import cloud
from lab.processes import LabError, wait_for

SLOW_SECONDS = 30
# Another tenant's stack counts as starved if it takes longer than this.
STARVED_SECONDS = 60
# Add-ons that the in-tree driver enables by default and this driver does not.
IN_TREE_EXTRAS = ("cloud_provider", "kube_dashboard", "keystone_auth", "metrics_server")
SMALL_STACK = {
    "heat_template_version": "wallaby",
    "resources": {"network": {"type": "OS::Neutron::Net"}},
}


@dataclass(frozen=True)
class Cost:
    wall_seconds: float
    cpu_seconds: float
    resources: int

    @classmethod
    def since(cls, start: float, cpu: float, stack_id: str | None) -> "Cost":
        spent = time.monotonic() - start, cloud.heat_cpu_seconds() - cpu
        count = "SELECT COUNT(*) FROM heat.resource WHERE root_stack_id = %s"
        return cls(*spent, cloud.query(count, stack_id)[0][0])


@dataclass
class Signaller:
    """Signals each awaited Heat resource in place of a node, without polling Heat's API."""

    awaited: tuple[str, ...]
    body: dict[str, object]
    # The resource to signal, if not the awaited one.
    handle: str | None = None
    delay: float = 0
    _since: dict[str, float] = field(default_factory=dict)

    def __call__(self) -> None:
        # A deployment can take a signal only once it has an ID.
        rows = cloud.query(
            "SELECT s.name, s.id, r.name FROM heat.resource r, heat.stack s WHERE r.stack_id = s.id"
            " AND r.action = 'CREATE' AND r.status = 'IN_PROGRESS' AND r.name IN %s"
            " AND (%s OR r.nova_instance IS NOT NULL)",
            self.awaited,
            bool(self.handle),
        )
        for name, stack_id, resource in rows:
            url = (
                f"{cloud.stacks_url()}/{name}/{stack_id}/resources/{self.handle or resource}/signal"
            )
            if self._since.setdefault(url, time.monotonic()) + self.delay <= time.monotonic():
                accounts.session().post(url, json=self.body)
                self._since[url] = float("inf")


def ours(workers: int) -> Cost:
    return _create("instant", workers)


def in_tree(workers: int) -> Cost:
    deployments = ("master_config_deployment", "kube_cluster_deploy", "node_config_deployment")
    labels = {f"{name}_enabled": "false" for name in IN_TREE_EXTRAS}
    with _etcd_discovery() as url:
        signaller = Signaller(deployments, {"deploy_status_code": 0})
        return _create("in-tree", workers, signaller, labels=labels, discovery_url=url)


def _create(image: str, workers: int, signaller: Signaller | None = None, **more: object) -> Cost:
    cloud.template(image)
    start, cpu = time.monotonic(), cloud.heat_cpu_seconds()
    with cloud.cluster(image, workers, **more) as cluster:
        cluster.wait(signaller or (lambda: None))
        return Cost.since(start, cpu, cluster.stack_id)


def largest_group() -> int:
    """Return the maximum node group size, as stated in the driver's refusal of a larger group."""
    with cloud.cluster("silent", 250) as cluster:
        wait_for("the refusal", lambda: cluster.failure, 120)
        if cluster.stack_id or not (room := re.search(r"room for (\d+)", cluster.failure or "")):
            raise LabError(f"250 workers were not refused up front: {cluster.failure}")
    return int(room[1])


def slow_group(workers: int) -> list[float]:
    """Create a group of slow workers, and return how long another tenant's stacks took."""
    signaller = Signaller(
        ("node_config_deployment",), {"status": "SUCCESS"}, "wait_handle", SLOW_SECONDS
    )
    found = []
    with cloud.cluster("silent", workers) as cluster:
        while not cluster.stack_is_complete():
            start = time.monotonic()
            with cloud.stack("small", SMALL_STACK, accounts.ADMIN) as small:
                is_done = partial(cloud.stack_is_complete, small)
                cloud.wait("another tenant's stack", is_done, signaller, STARVED_SECONDS)
                found.append(time.monotonic() - start)
            while time.monotonic() < start + SLOW_SECONDS and not cluster.stack_is_complete():
                signaller()
                time.sleep(0.1)
    return found


class _Discovery(http.server.BaseHTTPRequestHandler):
    """A stand-in for etcd's discovery service, which Magnum asks for the cluster's size."""

    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"node": {"value": "1"}}).encode())

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def _etcd_discovery() -> Iterator[str]:
    with http.server.HTTPServer((layout.CLOUD_ADDRESS, 0), _Discovery) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{layout.CLOUD_ADDRESS}:{server.server_port}/cluster"
        finally:
            server.shutdown()
