"""What one poll saw of a cluster, as plain data."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from k8s_containerized_driver.coordination.queue import Queue, Request
from k8s_containerized_driver.spec.record import GroupRecord


@dataclass(frozen=True)
class StackSeen:
    id: str
    action: str
    # IN_PROGRESS, COMPLETE or FAILED. A stack that its Heat engine has abandoned counts as FAILED.
    state: str
    # The progress or the failure, in sentences.
    reason: str = ""


@dataclass(frozen=True)
class GroupSeen:
    # From Magnum's row.
    uuid: str
    name: str
    is_default: bool
    status: str
    reason: str | None
    count: int
    has_stack_id: bool
    # Whether the row changed so recently that a request may be on its way to the queue.
    is_recent: bool

    # From Heat.
    stack: StackSeen | None = None
    # The stack that takes new workers, which may not be the one whose status counts.
    open_stack_id: str = ""
    # Whether Heat does not show the stack whose ID Magnum has, not even as deleted.
    is_unseen: bool = False
    # The latest upgrade that covers the group.
    upgrade: StackSeen | None = None
    # The UUID of that upgrade's cluster template.
    upgrade_template: str = ""
    # For the masters: a rotation of the CAs that runs, or whose failure is the latest result.
    rotation: StackSeen | None = None
    record: GroupRecord | None = None

    # From the stack's outputs and from Nova. `addresses` is None if those were not read.
    addresses: Sequence[str] | None = None
    # The names of the nodes whose servers are gone.
    missing: Sequence[str] = ()
    api_address: str | None = None
    # The versions that the masters have reported, with those of the latest upgrade first.
    masters_versions: Sequence[str] = ()


@dataclass(frozen=True)
class Observation:
    # The cluster's status in Magnum.
    status: str
    queue: Queue
    now: float
    groups: Sequence[GroupSeen]
    cluster_uuid: str = ""
    # Whether some row changed so recently that a request may be on its way to the queue.
    is_recent: bool = False
    main: StackSeen | None = None
    has_unfinished_rotation: bool = False
    # During a delete: all the stacks that are left.
    stacks: Sequence[StackSeen] = ()
    # Whether Heat does not show some stack whose ID Magnum has, not even as deleted.
    is_unseen: bool = False
    # The IDs of the requests that the stacks show as having written them.
    written_by: Collection[str] = ()
    # Why Heat, Nova or the record could not be read.
    error: str = ""
    error_is_lasting: bool = False

    @property
    def is_deleting(self) -> bool:
        return bool(self.queue.delete_of(None)) or self.status.startswith("DELETE")

    def requests(self, group_uuid: str | None = None) -> list[Request]:
        """Return the requests that the status of that group shows, or of the whole cluster."""
        shown = (each for each in self.queue.requests if not each.synchronous)
        return [each for each in shown if not group_uuid or group_uuid in each.groups]

    def pending(self, group_uuid: str | None = None) -> list[Request]:
        return [each for each in self.requests(group_uuid) if each.is_pending(self.now)]
