"""Lab access for the benchmarks. They poll Heat's database, to add no load to Heat itself."""

import functools
import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lab import accounts, catalog, databases, layout, services, state
from lab.processes import LabError, wait_for

CLUSTERS = f"{layout.MAGNUM}/v1/clusters"
LATEST = {"OpenStack-API-Version": "container-infra latest"}
LIMIT_SECONDS = 3600
# Room for 1,000 nodes and their pods.
WIDE = {"fixed_subnet_cidr": "10.0.0.0/21", "flannel_network_cidr": "10.96.0.0/13"}

Resource = dict[str, object]


def session(account: accounts.Account = accounts.LARGE) -> Any:
    return accounts.session(account)


def stacks_url(account: accounts.Account = accounts.LARGE) -> str:
    return f"{layout.HEAT}/v1/{session(account).get_project_id()}/stacks"


@functools.cache
def _database() -> Any:
    return databases.connect(autocommit=True)


def query(text: str, *values: object) -> list[tuple[Any, ...]]:
    with _database().cursor() as cursor:
        cursor.execute(text, values)
        return list(cursor.fetchall())


def heat_cpu_seconds() -> float:
    """Return the CPU time used by Heat, whose API and engine share one process in the lab."""
    stat = Path(
        f"/proc/{state.supervisor_pid()}/root/proc/{services.HEAT.pid_file.read_text()}/stat"
    )
    user, system = stat.read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def lift_server_group_quota() -> None:
    """The in-tree driver puts all workers in one server group, and Nova's default allows ten."""
    url = f"{catalog.api('nova')}/os-quota-sets/{session().get_project_id()}"
    session(accounts.ADMIN).put(url, json={"quota_set": {"server_group_members": -1}})


@functools.cache
def template(image: str) -> str:
    fields = {
        "name": f"bench-{image}-{time.time_ns()}",
        "coe": "kubernetes",
        "image_id": image,
        "flavor_id": "m1.small",
        "master_flavor_id": "m1.small",
        "external_network_id": "public",
        "dns_nameserver": layout.CLOUD_ADDRESS,
        "network_driver": "flannel",
        "floating_ip_enabled": False,
    }
    return str(session().post(f"{layout.MAGNUM}/v1/clustertemplates", json=fields).json()["uuid"])


@dataclass(frozen=True)
class Cluster:
    uuid: str

    def _row(self) -> tuple[Any, ...] | None:
        text = "SELECT status, status_reason, stack_id FROM magnum.cluster WHERE uuid = %s"
        return next(iter(query(text, self.uuid)), None)

    @property
    def stack_id(self) -> str | None:
        return (self._row() or [None])[-1]

    @property
    def failure(self) -> str | None:
        status, reason, _ = self._row() or ("", "", "")
        return str(reason) if status.endswith("FAILED") else None

    def stack_is_complete(self) -> bool:
        if self.failure:
            raise LabError(f"The cluster failed: {self.failure}")
        return stack_is_complete(self.stack_id)

    def wait(self, meanwhile: Callable[[], object] = lambda: None) -> None:
        wait("the cluster's stack", self.stack_is_complete, meanwhile)

    def post(self, path: str, **body: object) -> Any:
        return session().post(f"{CLUSTERS}/{self.uuid}/{path}", json=body, headers=LATEST).json()

    def resize(self, count: int, group: str = "default-worker", *remove: str) -> None:
        """Ask for the resize. `settle` waits for it."""
        self.post("actions/resize", node_count=count, nodegroup=group, nodes_to_remove=remove)

    def add_group(self, name: str, count: int) -> None:
        self.post("nodegroups", name=name, node_count=count)

    def settle(self, workers: int, meanwhile: Callable[[], object] = lambda: None) -> None:
        """Wait until Magnum shows the cluster as complete, with so many workers' addresses."""

        def is_done() -> bool:
            if self.failure:
                raise LabError(f"The cluster failed: {self.failure}")
            text = (
                "SELECT node_addresses FROM magnum.nodegroup WHERE cluster_id = %s AND role != %s"
            )
            shown = sum(
                len(json.loads(each or "[]")) for (each,) in query(text, self.uuid, "master")
            )
            return self.has_settled() and shown == workers

        wait(f"a cluster with {workers} workers", is_done, meanwhile)

    def has_settled(self) -> bool:
        return not (self._row() or [""])[0].endswith("IN_PROGRESS")

    def delete(self) -> None:
        if not self._row():
            return
        # A running status poll of the in-tree driver would overwrite DELETE_IN_PROGRESS.
        wait_for("Magnum to see the stack's end", self.has_settled, 300)
        session().delete(f"{CLUSTERS}/{self.uuid}")
        wait_for("the cluster to go", lambda: not self._row(), LIMIT_SECONDS)


@contextmanager
def cluster(image: str, workers: int, **more: object) -> Iterator[Cluster]:
    fields = {"name": "bench", "cluster_template_id": template(image), "node_count": workers}
    made = Cluster(session().post(CLUSTERS, json=fields | more, headers=LATEST).json()["uuid"])
    yield made
    made.delete()


def wait(
    what: str,
    is_done: Callable[[], bool],
    meanwhile: Callable[[], object],
    seconds: int = LIMIT_SECONDS,
) -> None:
    def step() -> bool:
        meanwhile()
        return is_done()

    wait_for(what, step, seconds)


def stack_is_complete(stack_id: str | None) -> bool:
    rows = query("SELECT status, status_reason FROM heat.stack WHERE id = %s", stack_id)
    if rows and rows[0][0] == "FAILED":
        raise LabError(f"The stack {stack_id} failed: {rows[0][1]}")
    return bool(rows) and rows[0][0] == "COMPLETE"


def resource(kind: str, *after: str, **properties: object) -> Resource:
    return {"type": kind, "depends_on": after, "properties": properties}


@contextmanager
def stack(name: str, text: object, account: accounts.Account = accounts.LARGE) -> Iterator[str]:
    request = {"stack_name": name, "template": text}
    made = session(account).post(stacks_url(account), json=request).json()["stack"]["id"]
    yield made
    session(account).delete(f"{stacks_url(account)}/{name}/{made}")
    left = "SELECT id FROM heat.stack WHERE id = %s AND deleted_at IS NULL"
    wait_for(f"the stack {name} to go", lambda: not query(left, made), LIMIT_SECONDS)
