"""Deleting stacks: those of a cluster or a node group, and those of finished upgrades."""

from __future__ import annotations

import contextlib

from k8s_containerized_driver.clients.heat import StackState
from k8s_containerized_driver.clients.stacks import Stacks
from k8s_containerized_driver.coordination.operation import Operation
from k8s_containerized_driver.errors import DriverError, Refused
from k8s_containerized_driver.spec.plan import Teardown
from k8s_containerized_driver.status import failures

# How long Heat may take to show that it has begun to delete a stack.
BEGIN_SECONDS = 30
# How Heat's reason starts if it deleted all of a stack but its Keystone project.
PROJECT_LEFT = "Error deleting project"


def run(operation: Operation, plan: Teardown) -> None:
    """Delete the stacks. Each stage waits until those of the stage before it are gone."""
    for number, stage in enumerate(plan.stages, 1):
        stacks = [each for name, each in operation.stacks().by_name.items() if name in stage]
        for stack in stacks:
            operation.log(f"Deleting the stack {stack.name}.")
            operation.before_deleting()
            _begin_delete(operation, stack)
        for stack in stacks:
            # The status poll follows the last stage, unless a delete may have to be repeated.
            if number < len(plan.stages) or _may_be_at_work(stack):
                _wait_until_deleted(operation, stack)


def delete_finished_upgrades(operation: Operation, stacks: Stacks) -> None:
    """Delete an upgrade's stack once neither the record nor a status needs it."""
    for each in stacks.upgrades:
        is_unreported = any(map(operation.queue().get, each.stack.revisions.values()))
        if each.stack.has_ended and not is_unreported and not stacks.is_needed_by_record(each):
            _begin_delete(operation, each.stack)


def _begin_delete(operation: Operation, stack: StackState) -> None:
    """Start the delete and wait until Heat shows it, so that no poll reports an old result."""
    operation.heat.delete(stack.id)
    if stack.action != "DELETE" or not stack.is_busy:
        with contextlib.suppress(Refused):
            operation.wait_until(
                "Heat to begin",
                lambda: _has_begun(operation.heat.get(stack.id), stack),
                BEGIN_SECONDS,
            )


def _has_begun(now: StackState | None, before: StackState) -> bool:
    return not now or (now.action == "DELETE" and now != before)


def _may_be_at_work(stack: StackState) -> bool:
    """Heat goes on with a create or an update for a while after one resource has failed."""
    return stack.action != "DELETE" and stack.state != "COMPLETE"


def _wait_until_deleted(operation: Operation, stack: StackState) -> None:
    """Wait until the stack is gone, and repeat a delete that failed only in its last step.

    In Heat, a thread of the interrupted create or update may end the delete. It logs in with the
    stack's trust, which it has just deleted, and so cannot delete the stack's Keystone project.
    """
    left = _wait_for_delete_to_end(operation, stack)
    if left and left.reason.startswith(PROJECT_LEFT):
        operation.log(f"Deleting the stack {stack.name} again. Heat said: {left.reason}")
        _begin_delete(operation, left)
        left = _wait_for_delete_to_end(operation, stack)
    if left:
        raise DriverError(failures.explain(operation.heat, left))


def _wait_for_delete_to_end(operation: Operation, stack: StackState) -> StackState | None:
    """Return the stack if its delete failed."""
    found: StackState | None = None

    def has_ended() -> bool:
        nonlocal found
        found = operation.heat.get(stack.id)
        return not found or found.has_ended

    operation.wait_until(f"Heat to delete the stack {stack.name}", has_ended)
    return found if found and not found.is_deleted else None
