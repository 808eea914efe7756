"""What a node group's stacks say about it, in Magnum's words."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

from k8s_containerized_driver.clients import nodes
from k8s_containerized_driver.clients.heat import Heat, StackState
from k8s_containerized_driver.clients.magnum_api import NodeGroup
from k8s_containerized_driver.clock import now
from k8s_containerized_driver.operations import handover
from k8s_containerized_driver.rendering import records
from k8s_containerized_driver.status import failures, progress

DROPPED = "The conductor stopped before it had passed the request to Heat. Ask again."
UNREADABLE = (
    "Heat does not show the stack to Magnum. Either it was deleted, "
    "or Magnum's service user lacks the admin role that Heat asks for."
)


@dataclass(frozen=True)
class Outcome:
    status: str
    reason: str | None = None
    warnings: str = ""
    # Each is None where Magnum's record is to stay as it is.
    members: list[nodes.Node] | None = None
    count: int | None = None
    api_address: str | None = None

    @property
    def is_running(self) -> bool:
        return self.status.endswith("IN_PROGRESS")


def of_group(
    heat: Heat, group: NodeGroup, listed: StackState | None, upgrade: StackState | None
) -> Outcome:
    """`upgrade` is the cluster's last, if it covers this group."""
    unchanged = Outcome(group.status, group.status_reason)
    action = group.status.partition("_")[0]
    touched = group.updated_at or group.created_at
    recent = now() - touched < handover.PATIENCE
    waiting = unchanged.is_running and handover.is_waiting(group)
    # A conductor may have died after Heat had the request, and before it took its notice down.
    waiting = waiting and not any(each and each.since > touched for each in (listed, upgrade))
    if waiting and recent:
        return unchanged
    if group.status.endswith("COMPLETE") and listed and listed.state == "COMPLETE":
        return unchanged
    stack = heat.get(listed.id) if listed else None
    if not stack or stack.action == "DELETE":
        return _without_stack(heat, group, stack, recent)
    if action == "DELETE":
        return (
            unchanged if recent or not unchanged.is_running else Outcome("DELETE_FAILED", DROPPED)
        )
    if upgrade and not upgrade.has_ended:
        return _of_upgrade(heat, upgrade)
    own = _of_request(heat, group, stack, recent, waiting)
    if upgrade and own.status.endswith("COMPLETE"):
        return dataclasses.replace(_of_upgrade(heat, upgrade), members=own.members)
    return own


def _of_request(
    heat: Heat, group: NodeGroup, stack: StackState, recent: bool, waiting: bool
) -> Outcome:
    unchanged = Outcome(group.status, group.status_reason)
    action = group.status.partition("_")[0]
    count = records.read(records.GroupState, stack.parameters).count
    is_master = group.role == "master"
    if not stack.is_busy and unchanged.is_running:
        # Magnum saves a new count a moment before the driver can give notice.
        behind = not is_master and count != group.node_count
        if behind and recent:
            return unchanged
        if behind or (waiting and action != "CREATE"):
            return Outcome("UPDATE_FAILED", DROPPED, count=None if is_master else count)
    if is_master and stack.action != "CREATE":
        # What becomes of a resize is no news about the masters, who share the stack.
        return unchanged if group.status.endswith("COMPLETE") else Outcome("UPDATE_COMPLETE")
    action = "CREATE" if stack.action == "CREATE" and action == "CREATE" else "UPDATE"
    return _of_stack(heat, stack, action, "masters" if is_master else "workers")


def _of_stack(heat: Heat, stack: StackState, action: str, output: str) -> Outcome:
    warnings = stack.parameters.get("warnings", "") if action == "CREATE" else ""
    if not stack.has_ended:
        # The masters share the stack, and one look at it is enough.
        shows = (action, output) == ("CREATE", "workers")
        reason = progress.of_create(heat, stack) if shows else None
        return Outcome(f"{action}_IN_PROGRESS", reason, warnings)
    outputs = heat.outputs(stack.id)
    members = nodes.from_output(outputs.get(output))
    complete = stack.state == "COMPLETE"
    return Outcome(
        status=f"{action}_{'COMPLETE' if complete else 'FAILED'}",
        reason=None if complete else failures.explain(heat, stack),
        warnings=warnings,
        members=members if members or complete else None,
        api_address=outputs.get("api_address"),
    )


def _of_upgrade(heat: Heat, stack: StackState) -> Outcome:
    if not stack.has_ended:
        return Outcome("UPDATE_IN_PROGRESS", progress.of_upgrade(heat, stack))
    if stack.state == "COMPLETE":
        return Outcome("UPDATE_COMPLETE", warnings=stack.parameters["warnings"])
    again = "To try again, resize to the same count, and then upgrade."
    return Outcome("UPDATE_FAILED", f"The upgrade stopped. {failures.explain(heat, stack)} {again}")


def _without_stack(heat: Heat, group: NodeGroup, stack: StackState | None, recent: bool) -> Outcome:
    if stack and not group.is_default and stack.state != "COMPLETE":
        if not stack.has_ended:
            return Outcome("DELETE_IN_PROGRESS")
        return Outcome("DELETE_FAILED", failures.explain(heat, stack))
    action = group.status.partition("_")[0]
    if action == "DELETE" and not group.is_default:
        return Outcome("DELETE_COMPLETE")
    if group.status.endswith("FAILED") or (recent and not group.stack_id):
        return Outcome(group.status, group.status_reason)
    action = "CREATE" if group.status == "CREATE_IN_PROGRESS" else "UPDATE"
    return Outcome(f"{action}_FAILED", UNREADABLE if group.stack_id else DROPPED)
