"""Measures Heat's cost of creating and resizing a cluster, with servers that do not boot."""

import http.server
import json
import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from lab import layout
from lab.bench import cloud
from lab.standins.instant import BOOT_SECONDS

# Add-ons that the in-tree driver enables by default and this driver does not.
IN_TREE_EXTRAS = ("cloud_provider", "kube_dashboard", "keystone_auth", "metrics_server")
# The in-tree driver's deployments that end with a node's boot.
BOOTS = ("master_config_deployment", "node_config_deployment")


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


class OutOfTime(Exception):
    """The in-tree driver's create was left unfinished."""


@dataclass
class Signaller:
    """Signals the in-tree driver's deployments for its nodes, without polling Heat's API."""

    boot_seconds: float
    deadline: float
    _due: dict[str, float] = field(default_factory=dict)

    def __call__(self) -> None:
        if time.monotonic() > self.deadline:
            raise OutOfTime
        # A deployment can take a signal only once it has an ID.
        rows = cloud.query(
            "SELECT s.name, s.id, r.name FROM heat.resource r, heat.stack s WHERE r.stack_id = s.id"
            " AND r.action = 'CREATE' AND r.status = 'IN_PROGRESS' AND r.name IN %s"
            " AND r.nova_instance IS NOT NULL",
            (*BOOTS, "kube_cluster_deploy"),
        )
        for name, stack_id, resource in rows:
            url = f"{cloud.stacks_url()}/{name}/{stack_id}/resources/{resource}/signal"
            due = time.monotonic() + (self.boot_seconds if resource in BOOTS else 0)
            if self._due.setdefault(url, due) <= time.monotonic():
                cloud.session().post(url, json={"deploy_status_code": 0})
                self._due[url] = float("inf")


def ours(workers: int, image: str = "instant") -> Cost:
    return _create(image, workers)


def in_tree(workers: int, image: str = "instant", seconds: float = math.inf) -> Cost:
    """Its nodes take as long to boot as those of this driver's `image`."""
    labels = {f"{name}_enabled": "false" for name in IN_TREE_EXTRAS}
    with _etcd_discovery() as url:
        signaller = Signaller(BOOT_SECONDS[image], time.monotonic() + seconds)
        return _create("in-tree", workers, signaller, labels=labels, discovery_url=url)


def create_and_add_one(workers: int) -> tuple[Cost, Cost]:
    cloud.template("instant")
    start, cpu = time.monotonic(), cloud.heat_cpu_seconds()
    with cloud.cluster("instant", workers) as cluster:
        cluster.wait()
        created = Cost.since(start, cpu, cluster.stack_id)
        cluster.settle(workers)
        start, cpu = time.monotonic(), cloud.heat_cpu_seconds()
        cluster.resize(workers + 1)
        cluster.settle(workers + 1)
        return created, Cost.since(start, cpu, cluster.stack_id)


def _create(image: str, workers: int, signaller: Signaller | None = None, **more: object) -> Cost:
    cloud.template(image)
    start, cpu = time.monotonic(), cloud.heat_cpu_seconds()
    with cloud.cluster(image, workers, **more) as cluster:
        cluster.wait(signaller or (lambda: None))
        return Cost.since(start, cpu, cluster.stack_id)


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
