"""The time between Magnum's taking a request and Heat's having it.

Meanwhile Heat still shows the last operation's result, so the request keeps a notice in its groups'
status_reason, and the poller leaves them alone. A notice that is not renewed is a dead conductor's.
"""

from __future__ import annotations

import contextlib
import datetime
import time
import uuid
from collections.abc import Callable, Iterator, Sequence

from k8s_containerized_driver.clients import magnum_api
from k8s_containerized_driver.clients.cloud import Cloud
from k8s_containerized_driver.clients.heat import Heat, StackState
from k8s_containerized_driver.clients.magnum_api import Cluster, Context, NodeGroup
from k8s_containerized_driver.clients.stacks import Stacks
from k8s_containerized_driver.clock import now
from k8s_containerized_driver.errors import DriverError, Refused
from k8s_containerized_driver.operations.support import trusts
from k8s_containerized_driver.rendering.stacks.stack import TEMPLATE_VERSION, Stack

NOTICE = "Waiting to be passed to Heat"
OTHER_PROJECT = "Only a token of the cluster's own project can change its stacks."
TO_REMOVE = " To remove: "
# Longer than any one call to Heat.
PATIENCE = datetime.timedelta(minutes=4)
POLL_SECONDS = 2
# The holder tells a request whether the lock is its own, if Heat did not answer the create.
LOCK = f"heat_template_version: {TEMPLATE_VERSION}\nparameters:\n  holder:\n    type: string\n"


class Overtaken(Exception):
    """What the request was about is being deleted, which leaves it nothing to do."""


def is_waiting(group: NodeGroup) -> bool:
    return str(group.status_reason).startswith(NOTICE)


def removals(group: NodeGroup) -> set[str]:
    """Those of every request that waits for this group, in whichever conductor."""
    return set(group.status_reason.partition(TO_REMOVE)[2].split()) if is_waiting(group) else set()


class Request:
    """One request to change a running cluster. It has the user's token."""

    def __init__(
        self,
        context: Context,
        cluster: Cluster,
        groups: Sequence[NodeGroup],
        action: str = "UPDATE",
    ) -> None:
        session = magnum_api.session(context)
        self.context, self.cluster = context, cluster
        self.heat, self.cloud = Heat(session), Cloud(session)
        self.removing: set[str] = set()
        self.waited_for_upgrade = False
        self._groups, self._action = groups, action
        self._notices: dict[str, str] = {}

    def stacks(self) -> Stacks:
        return Stacks.of(self.heat, self.cluster)

    def main_stack(self) -> StackState:
        if self.context.project_id != self.cluster.project_id:
            raise Refused(OTHER_PROJECT)
        stack = self.heat.get(self.cluster.stack_id) if self.cluster.stack_id else None
        if not stack or stack.action == "DELETE":
            raise Refused("The cluster has no stack, and can only be deleted.")
        if stack.action == "CREATE" and stack.state != "COMPLETE":
            raise Refused("The cluster's create has not completed, so it cannot be changed.")
        return stack

    def current(self, group: NodeGroup) -> NodeGroup:
        if found := magnum_api.stored_group(self.context, group):
            return found
        raise Overtaken

    @contextlib.contextmanager
    def announced(self) -> Iterator[None]:
        failure = None
        try:
            with contextlib.suppress(Overtaken):
                self.renew()
                self._clear_notes()
                yield
                # The poller may have ended the last operation just as this one began.
                self._mark_cluster()
        except DriverError as error:
            # For a node group's operations Magnum fails the cluster and gives no reason.
            self.cluster.status_reason = failure = str(error)
            raise
        finally:
            self._withdraw(failure)

    def renew(self) -> None:
        self._mark_cluster()
        for group in map(self.current, self._groups):
            if group.status == "DELETE_IN_PROGRESS" and self._action != "DELETE":
                raise Overtaken
            names = " ".join(sorted(removals(group) | self.removing))
            notice = f"{NOTICE}, as of {now():%H:%M:%S} UTC.{TO_REMOVE + names if names else ''}"
            group.status, group.status_reason = f"{self._action}_IN_PROGRESS", notice
            group.save()
            self._notices[group.uuid] = notice

    def wait_until(self, what: str, is_so: Callable[[], object], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not is_so():
            if time.monotonic() > deadline:
                raise Refused(f"Waited {seconds:.0f} s for {what}. Ask again later.")
            time.sleep(POLL_SECONDS)
            if self._notices:
                self.renew()

    @contextlib.contextmanager
    def turn(self, group: NodeGroup | None, seconds: float) -> Iterator[Stacks]:
        """Holds the cluster's lock, once no upgrade runs and the group's stack is at rest.

        Magnum has several conductors and no lock. Heat gives a stack's name to only one caller,
        so the lock is an empty stack.
        """
        trusts.check(self.cloud)
        held: list[str] = []
        stacks = self.stacks()

        def is_free() -> bool:
            nonlocal stacks
            stacks = self.stacks()
            if stacks.upgrade and self.heat.is_at_work(stacks.upgrade):
                self.waited_for_upgrade = True
                return False
            own = stacks.of_group(group) if group else None
            return not (own and self.heat.is_at_work(own))

        def take() -> bool:
            if not is_free():
                return False
            if (other := stacks.by_name.get(stacks.lock_name)) and now() - other.since > PATIENCE:
                self.heat.delete(other.id)
            lock = Stack(stacks.lock_name, 1, LOCK, parameters={"holder": str(uuid.uuid4())})
            held.extend(filter(None, [self.heat.create_unless_taken(lock, self.cluster.uuid)]))
            if held and not is_free():
                self.heat.delete(held.pop())
            return bool(held)

        try:
            self.wait_until("an earlier change of the cluster to end", take, seconds)
            yield stacks
        finally:
            # If Heat has gone away, the next request clears the lock once it is old.
            with contextlib.suppress(DriverError):
                for lock_id in held:
                    self.heat.delete(lock_id)

    def _mark_cluster(self) -> None:
        cluster = magnum_api.stored(self.context, self.cluster)
        if not cluster or cluster.status == "DELETE_IN_PROGRESS":
            raise Overtaken
        if cluster.status != "UPDATE_IN_PROGRESS":
            cluster.status, cluster.status_reason = "UPDATE_IN_PROGRESS", None
            cluster.save()

    def _clear_notes(self) -> None:
        """Clear an earlier refusal's note, which would show in this request's result."""
        for group in self.cluster.nodegroups:
            if group.status_reason and group.status.endswith("COMPLETE"):
                group.status_reason = None
                group.save()

    def _withdraw(self, failure: str | None) -> None:
        for asked in self._groups:
            group = magnum_api.stored_group(self.context, asked)
            # A later notice is another request's.
            if group and group.status_reason == self._notices.get(group.uuid, ""):
                group.status_reason = failure
                if failure:
                    group.status = f"{self._action}_FAILED"
                group.save()
