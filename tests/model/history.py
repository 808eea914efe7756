"""What a user asks for, what goes wrong meanwhile, and what the user can see afterwards."""

from __future__ import annotations

import enum
import math
import re
from dataclasses import dataclass, field

MASTERS, WORKERS = "default-master", "default-worker"
UNKNOWN_NODE = "no-such-node"
# There is a cluster template for each. A new cluster has the first.
VERSIONS = tuple(f"v1.34.{patch}" for patch in range(1, 7))


class Kind(enum.Enum):
    CREATE = "cluster create"
    RESIZE = "resize"
    UPDATE = "cluster update"
    UPGRADE = "upgrade"
    DELETE = "cluster delete"
    GROUP_CREATE = "node group create"
    GROUP_UPDATE = "node group update"
    GROUP_DELETE = "node group delete"


class Receipt(enum.Enum):
    TAKEN = "taken"
    # By Magnum's API, by one of its status gates, or by the driver in a synchronous call.
    REJECTED = "rejected"
    UNKNOWN = "perhaps taken"


class Trouble(enum.Enum):
    HEAT_AWAY = "Heat is away"
    HEAT_SLOW = "Heat is slow"
    KEYSTONE_AWAY = "Keystone is away"
    WRITE_UNANSWERED = "Heat takes a write and answers 5xx"
    WRITE_LATE = "Heat answers 5xx and takes the write later"
    CONDUCTOR_DIES = "a conductor dies"
    SERVER_LOST = "a server is deleted in Nova"


@dataclass(frozen=True, order=True)
class Server:
    index: int
    name: str
    id: str = field(repr=False)


@dataclass(eq=False)
class Request:
    kind: Kind
    group: str = WORKERS
    count: int | None = None
    named: tuple[Server, ...] = ()
    # What goes into nodes_to_remove: a name or an ID for each of `named`, or UNKNOWN_NODE.
    entries: tuple[str, ...] = ()
    version: str | None = None
    patch: dict = field(default_factory=dict)
    # In seconds after the start of the burst.
    delay: float = 0
    sent: float = math.inf
    # By this time the driver knew of the request, if it ever did, and an upgrade had its answer.
    arrived: float = math.inf
    receipt: Receipt = Receipt.UNKNOWN

    def __str__(self):
        details = (self.count, [each.name for each in self.named] or self.entries, self.version)
        words = [str(each) for each in (*details, self.patch) if each or each == 0]
        return " ".join([self.kind.value, "of", self.group, *words])


@dataclass(eq=False)
class Fault:
    trouble: Trouble
    # In seconds after the start of the burst. Below zero, the fault is over before the burst.
    delay: float
    seconds: float = 0
    server: Server | None = None
    began: float = math.inf
    ended: float = math.inf

    def __str__(self):
        detail = self.server.name if self.server else f"{self.seconds:.0f} s"
        is_instant = self.trouble in (Trouble.CONDUCTOR_DIES, Trouble.WRITE_UNANSWERED)
        return self.trouble.value if is_instant else f"{self.trouble.value} ({detail})"


@dataclass(frozen=True)
class Group:
    status: str
    reason: str | None
    count: int
    version: str | None
    labels: dict = field(repr=False)
    stack_id: str | None = field(repr=False)


@dataclass(frozen=True)
class Snapshot:
    """One cluster in Magnum, Heat and Nova. Its status is None if Magnum does not have it."""

    status: str | None = None
    reason: str | None = None
    version: str | None = None
    labels: dict = field(default_factory=dict)
    groups: dict[str, Group] = field(default_factory=dict)
    # The name and the status of each stack, by its ID.
    stacks: dict[str, tuple[str, str]] = field(default_factory=dict)
    servers: frozenset[Server] = frozenset()

    @property
    def is_in_progress(self):
        statuses = [self.status or "", *(each.status for each in self.groups.values())]
        return any(each.endswith("IN_PROGRESS") for each in statuses)

    def servers_of(self, group):
        """Return the group's servers, oldest first."""
        return tuple(sorted(each for each in self.servers if group_of(each.name) == group))

    def has_complete_stack(self, group):
        stack_id = self.groups[group].stack_id if group in self.groups else None
        first = self.stacks.get(stack_id, ("", ""))[0].partition(".workers-")[0]
        own = [s for name, s in self.stacks.values() if name.partition(".workers-")[0] == first]
        # A change of several stacks can stop between two of them.
        has_stopped = own[1:] and self.groups[group].status.endswith("FAILED")
        return bool(own) and not has_stopped and all(status.endswith("COMPLETE") for status in own)

    def __str__(self):
        lines = [f"cluster: {self.status} {self.version} {self.reason!r}"]
        for name, group in self.groups.items():
            indexes = [each.index for each in self.servers_of(name)]
            lines.append(f"{name}: {group}, servers {indexes}")
        return "\n    ".join([*lines, f"stacks: {list(self.stacks.values())}"])


@dataclass
class Burst:
    before: Snapshot
    requests: list[Request]
    # Once the burst is sent: the faults that really happened, also those of other clusters' bursts.
    faults: list[Fault]
    # The times at which the cluster may have shown a failure to its user.
    failures_shown: list[float] = field(default_factory=list)
    # Every server that was seen during the burst.
    seen: set[Server] = field(default_factory=set)

    def possible(self, *kinds, group=None):
        """Return the requests of those kinds, or of all kinds, that Magnum may have taken."""
        return [
            each
            for each in self.requests
            if each.receipt is not Receipt.REJECTED
            and (not kinds or each.kind in kinds)
            and group in (None, each.group)
        ]

    def taken(self, *kinds, group=None):
        found = self.possible(*kinds, group=group)
        return [each for each in found if each.receipt is Receipt.TAKEN]

    def had(self, *troubles):
        return any(each.trouble in troubles for each in self.faults)

    def may_have_failed_earlier(self, request):
        """Return whether a later request came after the user could see this one's failure."""
        return any(
            request.sent < shown <= later.arrived
            for shown in self.failures_shown
            for later in self.possible()
            if later is not request
        )


def server(name, server_id):
    return Server(int(name.rpartition("-")[2]), name, server_id)


def group_of(name):
    """Return the node group of a server or a stack. Further groups are named g1, g2 and so on."""
    if further := re.search(r"-[0-9a-f]{8}-(g\d+)-[0-9a-f]{4}\b", name):
        return further[1]
    return MASTERS if "-master-" in name else WORKERS
