"""One request while a conductor works on it: its place in the queue, its waits and its result."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Collection, Iterator
from typing import Any, TypeVar

from oslo_log import log

from k8s_containerized_driver import clock
from k8s_containerized_driver.clients import magnum_api, reasons
from k8s_containerized_driver.clients.cloud import Cloud
from k8s_containerized_driver.clients.heat import Heat, Unanswered, Unconfirmed
from k8s_containerized_driver.clients.magnum_api import Cluster, Context
from k8s_containerized_driver.clients.stacks import Stacks, stack_name
from k8s_containerized_driver.coordination import store
from k8s_containerized_driver.coordination.queue import LEASE_SECONDS, Queue, Request, Write
from k8s_containerized_driver.errors import DriverError, Refused
from k8s_containerized_driver.spec import names

LOG = log.getLogger(__name__)
T = TypeVar("T")
RENEW_SECONDS = 10
POLL_SECONDS = 2
# A request waits this long for earlier ones, unless its token expires first.
WAIT_SECONDS = 2 * 3600
# A waiting request fails if Heat gives no answer for this long.
OUTAGE_SECONDS = 120


class Dropped(Refused):
    def __init__(self) -> None:
        super().__init__("The cluster or node group is being deleted, so the request is dropped.")


class Merged(Exception):
    """An earlier request has carried out this one along with its own."""


class Operation:
    def __init__(self, context: Context, cluster: Cluster, request: Request) -> None:
        self.context, self.cluster, self.request = context, cluster, request
        # The final status shows these.
        self.warnings: list[str] = []

    @functools.cached_property
    def cloud(self) -> Cloud:
        """The cloud, with the user's token."""
        return Cloud(magnum_api.session(self.context))

    @functools.cached_property
    def heat(self) -> Heat:
        return magnum_api.heat(self.cloud.session)

    def log(self, text: str) -> None:
        LOG.info("Cluster %s, request %s: %s", self.cluster.uuid, self.request.id, text)

    def queue(self) -> Queue:
        """Return the queue. Raise if the request may no longer change anything."""
        with store.transaction(self.cluster.uuid) as stored:
            self._check(stored)
            return stored.queue

    def update_request(self, request_id: str, **fields: Any) -> None:
        """Change those fields of a request in the queue."""
        with store.transaction(self.cluster.uuid) as stored:
            stored.queue = stored.queue.change(request_id, **fields)

    def show_progress(self, sentence: str) -> None:
        """Name the plan that a request of several plans has reached."""
        self.update_request(self.request.id, progress=sentence)

    def wait_until(self, what: str, condition: Callable[[], T], seconds: float = WAIT_SECONDS) -> T:
        """Return the condition's first true result. Raise if the request is dropped meanwhile."""
        start = answered = _now()
        while True:
            self.queue()
            try:
                if result := condition():
                    return result
                answered = _now()
            except Unanswered:
                if _now() - answered > min(seconds, OUTAGE_SECONDS):
                    raise
            if answered - start > seconds:
                raise Refused(f"Waited {seconds:.0f} s for {what}. Ask again later.")
            clock.sleep(POLL_SECONDS)

    def wait_for_turn(self, seconds: float = WAIT_SECONDS) -> Stacks:
        """Wait for the lock, and for Heat to finish the work that the request must follow."""
        self.wait_until("an earlier request or change to end", self._has_turn, seconds)
        return self.stacks()

    def is_heat_idle(self, stack_names: Collection[str]) -> bool:
        """Return whether Heat is building neither these stacks, nor an upgrade, nor a rotation."""
        return not any(
            self.heat.is_at_work(each)
            for each in self.heat.of_cluster(self.cluster.uuid, self.cluster.project_id)
            if each.action != "DELETE"
            if names.first_stack(each.name) in stack_names
            or any(kind in each.name for kind in (names.UPGRADE, names.ROTATION))
        )

    def stacks(self) -> Stacks:
        with store.transaction(self.cluster.uuid) as stored:
            cluster = self._check(stored)
            groups = cluster.nodegroups
        return Stacks.read(self.heat, cluster, groups, magnum_api.label_defaults())

    def before_deleting(self) -> None:
        """Confirm that the request may still delete a stack, and let the status show it."""
        with store.transaction(self.cluster.uuid) as stored:
            self._mark_sent(stored)

    @contextlib.contextmanager
    def writing(self, stack: str) -> Iterator[None]:
        """Keep a write to the stack in the queue until Heat has taken it or refused it."""
        write = Write(stack, self.request.id, _now())
        with store.transaction(self.cluster.uuid) as stored:
            self._mark_sent(stored)
            stored.queue = stored.queue.write_sent(write)
        try:
            yield
        except DriverError as error:
            if not isinstance(error, Unconfirmed):
                self._write_answered(write, is_taken=False)
            raise
        self._write_answered(write, is_taken=True)

    def show_open_stack(self, group_uuid: str, stack_id: str) -> None:
        """Give Magnum's row the stack that the autoscaler must read, before that restarts."""
        with store.transaction(self.cluster.uuid) as stored:
            for group in self._check(stored).nodegroups:
                if group.uuid == group_uuid:
                    group.stack_id = stack_id
                    group.save()
            # This change of the queue makes a poll that saw the old stack drop its result.
            stored.queue = stored.queue.change(self.request.id, sent=True)

    def _mark_sent(self, stored: store.Transaction) -> None:
        self._check(stored)
        stored.queue = stored.queue.change(self.request.id, sent=True, **self._notes())
        # From here on, the result of an upgrade goes to the status and not to the client.
        if self.request.synchronous and self.request.groups:
            stored.queue = stored.queue.made_asynchronous(self.request.id)
            _show_in_progress(stored, self.request, {})

    def _write_answered(self, write: Write, is_taken: bool) -> None:
        with store.transaction(self.cluster.uuid) as stored:
            stored.queue = stored.queue.write_answered(write, is_taken)

    def _has_turn(self) -> bool:
        if not self.queue().holds_lock(self.request, _now()):
            return False
        if self.request.action == "DELETE":
            return True
        groups = (each for each in self.cluster.nodegroups if each.uuid in self.request.groups)
        return self.is_heat_idle({stack_name(self.cluster, each) for each in groups})

    def _notes(self) -> dict[str, str]:
        return {"warnings": reasons.tidy(" ".join(self.warnings))}

    def _check(self, stored: store.Transaction) -> Cluster:
        if not stored.cluster or stored.queue.is_overridden(self.request):
            raise Dropped
        if not {each.uuid for each in stored.cluster.nodegroups}.issuperset(self.request.groups):
            raise Dropped
        own = stored.queue.get(self.request.id)
        if own and own.failure:
            raise Refused(own.failure)
        if own and own.finished:
            raise Merged
        if not own or not own.is_pending(_now()):
            raise DriverError(
                f"The conductor stalled for over {LEASE_SECONDS} s, so it lost the cluster's lock. "
                "Ask again."
            )
        return stored.cluster

    def _renew(self) -> None:
        try:
            with store.transaction(self.cluster.uuid) as stored:
                # Never renew an expired lease: another request may have the lock by now.
                if (own := stored.queue.get(self.request.id)) and own.is_pending(_now()):
                    stored.queue = stored.queue.change(own.id, lease_end=_now() + LEASE_SECONDS)
        except Exception:  # the next renewal is still in time
            LOG.exception("Cluster %s: could not renew a request's lease", self.cluster.uuid)

    def _finish(self, failure: str) -> bool:
        """Store the result. Return whether the client is still waiting for it."""
        with store.transaction(self.cluster.uuid) as stored:
            own = stored.queue.get(self.request.id) or self.request
            result = {"failure": reasons.tidy(failure), "reported": False, **self._notes()}
            changed = stored.queue.change(own.id, finished=True, lease_end=_now(), **result)
            stored.queue = changed.trimmed(_now())
            return own.synchronous


@contextlib.contextmanager
def queued(
    context: Context, cluster: Cluster, request: Request, **group_fields: Any
) -> Iterator[Operation]:
    """Queue the request, and store the block's error as its result.

    The error is raised only to a client that is waiting. For any other request Magnum would write
    FAILED over a delete or another request, and stop polling. `group_fields` are saved in the
    request's node group, in the order of the queue.
    """
    operation = Operation(context, cluster, request)
    operation.log(f"Received the {request.summary}.")
    with store.transaction(cluster.uuid) as stored:
        if not stored.queue.has_room_for(request, _now()):
            failure = "Too many requests are waiting, or this one names too many nodes. Ask again."
            request = dataclasses.replace(request, nodes_to_remove=[], failure=failure)
        stored.queue = stored.queue.add(request, _now())
        if not request.synchronous:
            _show_in_progress(stored, request, group_fields)
    try:
        with clock.every(RENEW_SECONDS, operation._renew), contextlib.suppress(Merged):
            yield operation
    except Exception as error:
        if isinstance(error, DriverError):
            failure = str(error)
            LOG.warning("Cluster %s, request %s: %s", cluster.uuid, request.id, failure)
        else:
            failure = "The driver had an internal error. The conductor's log has the details."
            LOG.exception("Cluster %s, request %s: %s", cluster.uuid, request.id, failure)
        if operation._finish("" if isinstance(error, Dropped) else failure):
            raise Refused(failure) from None
    else:
        operation._finish("")
        operation.log(f"The conductor has done its part of the {request.summary}.")


def _show_in_progress(
    stored: store.Transaction, request: Request, group_fields: dict[str, Any]
) -> None:
    """Set the statuses to IN_PROGRESS. Magnum polls a cluster only in that state."""
    if not (cluster := stored.cluster):
        return
    action = request.action if request.exclusive else "UPDATE"
    action = "DELETE" if stored.queue.delete_of(None) else action
    cluster.status, cluster.status_reason = f"{action}_IN_PROGRESS", None
    cluster.save()
    for group in cluster.nodegroups:
        if group.uuid in request.groups:
            action = "DELETE" if stored.queue.delete_of(group.uuid) else request.action
            group.update({"status": f"{action}_IN_PROGRESS", "status_reason": None, **group_fields})
            group.save()


def _now() -> float:
    return clock.now().timestamp()
