"""A cluster's queue of requests, as immutable data.

The queue is also the lock: a request holds the lock of its node groups while no earlier request
for them is pending. A request is pending for as long as its conductor renews its lease.
"""

from __future__ import annotations

import dataclasses
import itertools
import json
import uuid
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

LEASE_SECONDS = 60
# A delete waits this long for a stack that Heat may still create, which would otherwise be left.
LATE_CREATE_SECONDS = 120
# A write that Heat has not answered counts as lost after this long, a token's usual lifetime.
LATE_WRITE_SECONDS = 3600
# The queue is stored in a column of 64 kB, and results take the rest.
MAX_PENDING_BYTES = 20000
MAX_RESULTS = 8
MAX_NODES_IN_RESULT = 10
MAX_UNCONFIRMED_WRITES = 20


class Write(NamedTuple):
    stack: str
    request_id: str
    sent_at: float


@dataclass(frozen=True)
class Request:
    # CREATE, UPDATE or DELETE, as in Magnum's statuses.
    action: str
    # For people, such as "resize of the node group gpu to 3".
    summary: str
    # The UUIDs of the node groups whose status shows the request.
    groups: list[str]
    # Whether the request locks the whole cluster, and not only those groups.
    exclusive: bool = False
    # Whether the client waits for the answer. Until that ends, no status shows the request.
    synchronous: bool = False
    # These four are for a resize. is_checked: nodes_to_remove has been resolved to node names.
    user: str = ""
    count: int | None = None
    nodes_to_remove: list[str] = field(default_factory=list)
    is_checked: bool = False
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    # In seconds since the epoch. For a finished request, the time at which it finished.
    lease_end: float = 0
    finished: bool = False
    # Whether the request got as far as asking Heat for a change.
    sent: bool = False
    # For a request that is a sequence of plans: the one that it has reached, as a sentence.
    progress: str = ""
    # How the user goes on if the request fails, as a sentence.
    remedy: str = ""
    failure: str = ""
    warnings: str = ""
    # Whether Magnum's status has shown the result.
    reported: bool = False

    def is_pending(self, now: float) -> bool:
        return not self.finished and now < self.lease_end

    def may_land_late(self, now: float, seconds: float) -> bool:
        """Return whether the request ended within `seconds`, and Heat never confirmed its write."""
        is_unconfirmed = self.sent and bool(self.failure or not self.finished)
        return is_unconfirmed and 0 <= now - self.lease_end < seconds

    def conflicts_with(self, other: Request) -> bool:
        return self.exclusive or other.exclusive or bool(set(self.groups) & set(other.groups))


@dataclass(frozen=True)
class Queue:
    # In order of arrival.
    requests: tuple[Request, ...] = ()
    # Increases with each change except a lease renewal, so a slow poll can tell that it is stale.
    serial: int = 0
    # The writes that Heat has neither taken nor refused, oldest first.
    unconfirmed: tuple[Write, ...] = ()

    def get(self, request_id: str) -> Request | None:
        return next((each for each in self.requests if each.id == request_id), None)

    def delete_of(self, group: str | None) -> Request | None:
        """Return the latest delete of that node group, or with None, of the cluster."""
        groups = [group] if group else []
        deletes = (each for each in reversed(self.requests) if each.action == "DELETE")
        return next((each for each in deletes if each.groups == groups), None)

    def is_overridden(self, request: Request) -> bool:
        """Return whether a delete, earlier or later, cancels the request."""
        deletes = (self.delete_of(group) for group in (None, *request.groups))
        return any(each and each.id != request.id for each in deletes)

    def holds_lock(self, request: Request, now: float) -> bool:
        for each in self.requests:
            if each.id == request.id:
                return each.is_pending(now)
            if (each.is_pending(now) and each.conflicts_with(request)) or _delays(
                each, request, now
            ):
                return False
        return False

    def resizes_behind(self, request: Request, now: float) -> list[Request]:
        """Return the waiting resizes that can be carried out together with this one."""
        pending = [each for each in self.requests if each.is_pending(now)]
        later = pending[[each.id for each in pending].index(request.id) + 1 :]
        resizes = (r for r in later if r.groups == request.groups and r.count is not None)
        return list(itertools.takewhile(lambda r: r.is_checked and r.user == request.user, resizes))

    def has_room_for(self, request: Request, now: float) -> bool:
        pending = [each for each in self.requests if each.is_pending(now)]
        size = len(Queue((*pending, request)).to_json())
        return request.action == "DELETE" or size <= MAX_PENDING_BYTES

    def add(self, request: Request, now: float) -> Queue:
        """Append the request, and forget the results that nobody needs any more.

        A result stays until it has been reported, so an overlapping request does not erase it.
        A delete stays even then, so that no later request can undo it.
        """

        def stays(each: Request) -> bool:
            if each.action == "DELETE":
                return (request.action, request.groups) != (each.action, each.groups)
            return not each.synchronous and (request.synchronous or not each.reported)

        kept = [
            each
            for each in self.requests
            if each.is_pending(now) or stays(each) or _delays(each, request, now)
        ]
        leased = dataclasses.replace(request, lease_end=now + LEASE_SECONDS)
        return self._with((*kept, leased), self.serial + 1).trimmed(now)

    def trimmed(self, now: float) -> Queue:
        """Drop results beyond the limit: plain successes first, and then the oldest."""
        results = [r for r in self.requests if not r.is_pending(now) and r.action != "DELETE"]
        results.sort(key=lambda each: bool(each.failure or each.exclusive or not each.finished))
        kept = (
            dataclasses.replace(each, nodes_to_remove=each.nodes_to_remove[:MAX_NODES_IN_RESULT])
            if each in results
            else each
            for each in self.requests
            if each not in results[:-MAX_RESULTS]
        )
        return self._with(kept, self.serial)

    def change(self, request_id: str, **fields: Any) -> Queue:
        changed = tuple(
            dataclasses.replace(each, **fields) if each.id == request_id else each
            for each in self.requests
        )
        return self._with(changed, self.serial + (fields.keys() != {"lease_end"}))

    def made_asynchronous(self, request_id: str) -> Queue:
        """Let the status show the request, and drop the results that are already reported."""
        kept = (each for each in self.requests if each.action == "DELETE" or not each.reported)
        return self._with(kept, self.serial).change(request_id, synchronous=False)

    def reported(self, existing_groups: set[str]) -> Queue:
        """Return the queue once a final status has shown its results."""
        kept = (each for each in self.requests if existing_groups.issuperset(each.groups))
        shown = tuple(dataclasses.replace(each, reported=not each.synchronous) for each in kept)
        return self._with(shown, self.serial + 1)

    def unconfirmed_stacks(self, now: float) -> list[str]:
        """Return the names of the stacks for which Heat may still take a write."""
        return [each.stack for each in self.unconfirmed if now - each.sent_at < LATE_WRITE_SECONDS]

    def write_sent(self, write: Write) -> Queue:
        writes = (*self.unconfirmed, write)[-MAX_UNCONFIRMED_WRITES:]
        return dataclasses.replace(self, unconfirmed=writes)

    def write_answered(self, write: Write, is_taken: bool) -> Queue:
        """Once Heat has taken a write, it refuses the earlier ones to the same stack."""
        if write not in self.unconfirmed:
            return self
        own = self.unconfirmed.index(write)
        earlier = (w for w in self.unconfirmed[:own] if not (is_taken and w.stack == write.stack))
        return dataclasses.replace(self, unconfirmed=(*earlier, *self.unconfirmed[own + 1 :]))

    def to_json(self) -> str:
        return json.dumps(dataclasses.asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Queue:
        """Fields that a newer driver has added are ignored."""
        stored, known = json.loads(text), {each.name for each in dataclasses.fields(Request)}
        requests = ({name: each[name] for name in known & set(each)} for each in stored["requests"])
        writes = tuple(Write(*each) for each in stored.get("unconfirmed", ()))
        return cls(tuple(Request(**fields) for fields in requests), stored["serial"], writes)

    def _with(self, requests: Iterable[Request], serial: int) -> Queue:
        return dataclasses.replace(self, requests=tuple(requests), serial=serial)


def _delays(earlier: Request, request: Request, now: float) -> bool:
    """Return whether `request` is a delete, and `earlier` may still create one of its stacks."""
    creates = earlier.action == "CREATE" or (earlier.action == "UPDATE" and earlier.exclusive)
    deletes = request.action == "DELETE" and (request.exclusive or request.groups == earlier.groups)
    return creates and deletes and earlier.may_land_late(now, LATE_CREATE_SECONDS)
