"""Plans: what an operation will do, as data. operations/rollout.py carries out every plan."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from k8s_containerized_driver.spec.cluster import ClusterSpec
from k8s_containerized_driver.spec.membership import Member
from k8s_containerized_driver.spec.record import Record

# Heat waits this much longer than a job may take, so that the node can report why it failed.
REPORT_SECONDS = 60
# The extra wait for a job that must undo its work before it reports a failure.
UNDO_SECONDS = 420
# The `seconds` of a job that a node takes whenever it comes back, however long it was off.
UNTIL_TAKEN = 10 * 365 * 86400


@dataclass(frozen=True)
class Job:
    """Steps for nodes that are running. The job is done when the nodes report success."""

    name: str
    # master or worker
    role: str
    # Each node's server ID, or a Heat function that gives it, by the node's name.
    servers: Mapping[str, object]
    # Each step is a file in fragments/steps.
    steps: Sequence[str]
    seconds: int
    # A node runs these steps if one of the others fails.
    undo: Sequence[str] = ()
    # The steps read these values beside the bundle's settings.
    settings: Mapping[str, object] = field(default_factory=dict)
    one_report_is_enough: bool = False
    blocks_next_stage: bool = True
    # Whether Heat waits for the nodes' reports at all.
    is_awaited: bool = True
    # Later jobs are told the Kubernetes version that this job's nodes report.
    reports_masters_version: bool = False
    # How long Heat waits for the reports, if that is less than the job may take.
    wait_seconds: int | None = None

    @property
    def timeout(self) -> int:
        return self.wait_seconds or self.seconds + (UNDO_SECONDS if self.undo else REPORT_SECONDS)


@dataclass(frozen=True)
class Stage:
    """Work that runs at the same time. A stage starts when the one before it has succeeded."""

    jobs: Sequence[Job] = ()
    servers: Servers | None = None
    masters: Masters | None = None

    @property
    def timeout(self) -> int:
        return max((job.timeout for job in self.jobs), default=0)


@dataclass(frozen=True)
class Servers:
    """A node group's members by index. Heat makes the new ones and deletes the removed ones."""

    new: range
    kept: Sequence[int] = ()
    removed: Sequence[int] = ()
    # A cluster's create also makes the network and the masters.
    with_masters: bool = False
    # The workers that the group keeps in its other stacks.
    others: Sequence[Member] = ()
    # The autoscaler sees how a new worker fares only if it is in the stack's first shard.
    for_autoscaler: bool = False


@dataclass(frozen=True)
class Masters:
    """A running cluster's masters by index. Heat makes the new ones and deletes all others."""

    new: range
    kept: Sequence[int]
    # Those of `kept` that the API's floating IP or its load balancer may lead to.
    serving: Sequence[int]
    # Whether this is a resize's last update, which deletes the floating IPs that it has unbound.
    is_final: bool = False

    @property
    def recovers(self) -> bool:
        """Whether the one new master starts from a backup, because no other is left."""
        return not self.kept


@dataclass(frozen=True)
class Plan:
    # For the log.
    summary: str
    # The stack that carries out the plan. Heat creates or updates it.
    stack_name: str
    spec: ClusterSpec
    stages: Sequence[Stage]
    # The part of the record that the stack stores.
    record: Record | None = None
    warnings: Sequence[str] = ()
    # Whether the jobs bring each node a whole new bundle, in place of the one that it has.
    replaces_bundles: bool = False
    # The version that jobs are told if no job of the plan reports one.
    masters_version: str = ""
    # If set, the masters get new cloud logins with this name, one for each of `login_uses`.
    login_name: str = ""
    login_uses: Collection[str] = ()
    # More files and settings for the jobs' bundle. Every node with a job can read them.
    files: Mapping[str, str] = field(repr=False, default_factory=dict)
    settings: Mapping[str, object] = field(default_factory=dict)

    @property
    def masters(self) -> Masters | None:
        return next((stage.masters for stage in self.stages if stage.masters), None)

    @property
    def servers(self) -> Servers | None:
        return next((stage.servers for stage in self.stages if stage.servers), None)

    @property
    def jobs(self) -> list[Job]:
        return [job for stage in self.stages for job in stage.jobs]


@dataclass(frozen=True)
class Teardown:
    """The plan of a delete: the names of the stacks to delete, stage by stage."""

    stages: Sequence[Sequence[str]]
