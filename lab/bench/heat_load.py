"""What a create costs Heat, with servers that boot nothing."""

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
# Another tenant's stack that takes longer than this was starved.
STARVED_SECONDS = 60
# What the in-tree driver turns on unasked, and this one does not.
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
        spent = time.monotonic() - start, cloud.heats_cpu_seconds() - cpu
        count = "SELECT COUNT(*) FROM heat.resource WHERE root_stack_id = %s"
        return cls(*spent, cloud.query(count, stack_id)[0][0])


@dataclass
class Answerer:
    """Stands in for nodes: signals each awaited resource, with no polling and no login."""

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
        answerer = Answerer(deployments, {"deploy_status_code": 0})
        return _create("in-tree", workers, answerer, labels=labels, discovery_url=url)


def _create(image: str, workers: int, answerer: Answerer | None = None, **more: object) -> Cost:
    cloud.template(image)
    start, cpu = time.monotonic(), cloud.heats_cpu_seconds()
    with cloud.cluster(image, workers, **more) as cluster:
        cluster.wait(answerer or (lambda: None))
        return Cost.since(start, cpu, cluster.stack_id)


def largest_group() -> int:
    """As the driver names it, when it refuses more."""
    with cloud.cluster("silent", 250) as cluster:
        wait_for("the refusal", lambda: cluster.failure, 120)
        if cluster.stack_id or not (room := re.search(r"room for (\d+)", cluster.failure or "")):
            raise LabError(f"250 workers were not refused up front: {cluster.failure}")
    return int(room[1])


def slow_group(workers: int) -> list[float]:
    """The seconds that each small stack of another tenant's took, while that group was made."""
    answerer = Answerer(
        ("node_config_deployment",), {"status": "SUCCESS"}, "wait_handle", SLOW_SECONDS
    )
    found = []
    with cloud.cluster("silent", workers) as cluster:
        while not cluster.stack_is_complete():
            start = time.monotonic()
            with cloud.stack("small", SMALL_STACK, accounts.ADMIN) as small:
                is_done = partial(cloud.stack_is_complete, small)
                cloud.wait("another tenant's stack", is_done, answerer, STARVED_SECONDS)
                found.append(time.monotonic() - start)
            while time.monotonic() < start + SLOW_SECONDS and not cluster.stack_is_complete():
                answerer()
                time.sleep(0.1)
    return found


class _Discovery(http.server.BaseHTTPRequestHandler):
    """A stand-in for etcd's discovery service, of which Magnum asks the cluster's size."""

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
