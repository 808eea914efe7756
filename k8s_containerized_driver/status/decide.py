"""Decides a cluster's status from an observation. In each function the first matching rule wins."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from k8s_containerized_driver.coordination.queue import Request
from k8s_containerized_driver.spec.record import GroupRecord
from k8s_containerized_driver.status import remedies
from k8s_containerized_driver.status.failures import listed
from k8s_containerized_driver.status.observation import GroupSeen, Observation, StackSeen

STOPPED = "The conductor stopped while it handled the request. Ask again."
NEVER_ARRIVED = "Magnum took a request that never reached the driver. Ask again."
UNSEEN = (
    "Heat does not show the stack to Magnum. Either the stack was deleted, "
    "or Magnum's service user lacks the admin role that Heat asks for."
)
STACK_LEFT = "Heat has a stack that the delete did not remove. Ask again."
WAITING = "The request is being prepared, or is waiting for an earlier one."
MAX_FAILURES_SHOWN = 4


@dataclass(frozen=True)
class Status:
    action: str
    # IN_PROGRESS, COMPLETE or FAILED
    state: str
    reason: str | None = None

    @property
    def name(self) -> str:
        return f"{self.action}_{self.state}"


@dataclass(frozen=True)
class Decision:
    cluster: Status
    # By UUID. A group that is not here keeps its status.
    groups: Mapping[str, Status] = field(default_factory=dict)


def decide(seen: Observation) -> Decision:
    if seen.error:
        return _without_heat(seen)
    if seen.is_deleting:
        status = _of_delete(seen, seen.queue.delete_of(None), seen.stacks, seen.is_unseen)
        return _failed(seen, status) if status.state == "FAILED" else Decision(status)
    groups = {each.uuid: _of_group(seen, each) for each in seen.groups}
    return Decision(_of_cluster(seen, groups), groups)


def _of_group(seen: Observation, group: GroupSeen) -> Status:
    stack, delete = group.stack, seen.queue.delete_of(group.uuid)
    if delete or (group.status.startswith("DELETE") and not group.is_default):
        return _of_delete(seen, delete, [stack] if stack else [], group.is_unseen)

    action, _, state = group.status.partition("_")
    unchanged = Status(action, state, group.reason)
    if action != "CREATE" or (stack and stack.action != "CREATE"):
        action = "UPDATE"
    for each in (group.upgrade, group.rotation, stack):
        if each and each.state == "IN_PROGRESS":
            return Status(action, "IN_PROGRESS", each.reason or _progress(seen, group))
    if seen.pending(group.uuid):
        return Status(action, "IN_PROGRESS", _progress(seen, group) or WAITING)

    requests = seen.requests(group.uuid)
    failures = _failures(seen, requests)
    if not stack or not group.record:
        if failures:
            return Status(action, "FAILED", _joined(failures))
        if group.has_stack_id or stack:
            return Status(action, "FAILED", UNSEEN)
        if state == "FAILED" or (state == "IN_PROGRESS" and group.is_recent):
            return unchanged
        return Status(action, "FAILED", NEVER_ARRIVED)
    if group.addresses is None:
        # Other groups are busy, and nothing has been asked of this one since its last status.
        return unchanged

    # Magnum keeps the count of a request that failed, or that was refused with only a warning.
    count_is_explained = failures or any(each.warnings and not each.reported for each in requests)
    if group.count != group.record.count and not count_is_explained:
        if group.is_recent:
            return Status(action, "IN_PROGRESS")
        failures.append(NEVER_ARRIVED)
    if stack.state == "FAILED" and not any(stack.reason in each for each in failures):
        failures.append(stack.reason)
    if group.record.is_resizing:
        failures.append(remedies.finish_resize(seen.cluster_uuid, group.record))
    if group.upgrade and group.upgrade.state == "FAILED":
        workers = _default_workers(seen) if group.is_default else group.record
        again = remedies.upgrade_again(seen.cluster_uuid, workers, group.upgrade_template)
        failures.append(f"The upgrade stopped. {group.upgrade.reason} {again}")
    if group.rotation:
        failures.append(f"The rotation stopped. {group.rotation.reason}")
    if group.missing:
        failures.append(
            f"Nova no longer has the server of {listed(group.missing)}. "
            f"A resize of {group.name} replaces it."
        )
    return Status(action, "FAILED", _joined(failures)) if failures else Status(action, "COMPLETE")


def _default_workers(seen: Observation) -> GroupRecord:
    records = (each.record for each in seen.groups if each.record and each.is_default)
    return next(each for each in records if each.role != "master")


def _progress(seen: Observation, group: GroupSeen) -> str | None:
    return _joined(each.progress for each in seen.pending(group.uuid))


def _of_cluster(seen: Observation, groups: Mapping[str, Status]) -> Status:
    # A node group's request sets UPDATE_IN_PROGRESS even on a cluster whose create has failed.
    if seen.main:
        was_created = seen.main.action != "CREATE" or seen.main.state == "COMPLETE"
    else:
        was_created = any(each.is_default and each.has_stack_id for each in seen.groups)
    action = "UPDATE" if was_created and seen.status.startswith("UPDATE") else "CREATE"
    if len(groups) < 2:
        # Magnum has not made the default groups yet.
        if seen.is_recent:
            return Status(action, "IN_PROGRESS")
        return Status(action, "FAILED", NEVER_ARRIVED)

    warnings = [each.warnings for each in seen.requests()]
    running = [each.reason for each in groups.values() if each.state == "IN_PROGRESS"]
    if running or seen.pending():
        progress = sorted(filter(None, running), key=lambda reason: reason == WAITING)[:1]
        failures = _failures(seen, seen.requests())[-MAX_FAILURES_SHOWN:]
        return Status(action, "IN_PROGRESS", _joined([*progress, *failures, *warnings]))
    failures = [
        f"{'' if each.is_default else f'Node group {each.name}: '}{groups[each.uuid].reason}"
        for each in seen.groups
        if groups[each.uuid].state == "FAILED"
    ]
    if seen.has_unfinished_rotation and seen.main:
        warnings.append(remedies.rotate_again(seen.cluster_uuid, _default_workers(seen)))
    reason = _joined([*failures[:MAX_FAILURES_SHOWN], *warnings])
    return Status(action, "FAILED" if failures else "COMPLETE", reason)


def _of_delete(
    seen: Observation, request: Request | None, stacks: Sequence[StackSeen], is_unseen: bool
) -> Status:
    """Return the status of a cluster or a node group that is being deleted."""
    if request and request.is_pending(seen.now):
        return Status("DELETE", "IN_PROGRESS")
    if any((each.action, each.state) == ("DELETE", "IN_PROGRESS") for each in stacks):
        return Status("DELETE", "IN_PROGRESS")
    # Without stacks, a request that did not finish may still have left logins or load balancers.
    if request and not request.sent and (request.failure or not request.finished):
        return Status("DELETE", "FAILED", request.failure or STOPPED)
    # A request that deleted no stack has seen, with the user's token, that none is left.
    if not stacks and is_unseen and (not request or request.sent):
        return Status("DELETE", "FAILED", UNSEEN)
    if not stacks:
        return Status("DELETE", "COMPLETE")
    if reason := _joined([request.failure if request else "", *(each.reason for each in stacks)]):
        return Status("DELETE", "FAILED", reason)
    return Status("DELETE", "FAILED", STACK_LEFT if request and request.finished else STOPPED)


def _without_heat(seen: Observation) -> Decision:
    """Keep the cluster in progress, unless the result is certain or the error has lasted."""
    action = "DELETE" if seen.is_deleting else seen.status.partition("_")[0]
    # A cluster's create or delete that failed before it reached Heat needs no word from Heat.
    whole = (each for each in seen.requests() if each.exclusive and each.action == action)
    certain = _joined(each.failure for each in whole if action != "UPDATE" and not each.sent)
    if not seen.pending() and (certain or seen.error_is_lasting):
        return _failed(seen, Status(action, "FAILED", certain or seen.error))
    failures = [each.failure for each in seen.requests()][-MAX_FAILURES_SHOWN:]
    reason = _joined([f"The status cannot be read just now. {seen.error}", *failures])
    return Decision(Status(action, "IN_PROGRESS", reason))


def _failed(seen: Observation, cluster: Status) -> Decision:
    """Fail the groups that are in progress with the cluster, since Magnum will poll no more."""
    running = (each for each in seen.groups if each.status.endswith("IN_PROGRESS"))
    groups = {g.uuid: Status(g.status.partition("_")[0], "FAILED", cluster.reason) for g in running}
    return Decision(cluster, groups)


def _failures(seen: Observation, requests: Sequence[Request]) -> list[str]:
    """Describe the requests that failed. A stack reports a request whose only plan it has."""
    return [
        f"The {each.summary} failed. {_cause(each)}"
        if each.action == "UPDATE"
        else each.failure or STOPPED
        for each in requests
        if (each.failure or not each.finished)
        and not each.is_pending(seen.now)
        and (each.progress or each.id not in seen.written_by)
    ]


def _cause(request: Request) -> str:
    if not request.remedy:
        return request.failure or STOPPED
    return f"{(request.failure or STOPPED).removesuffix(' Ask again.')} {request.remedy}"


def _joined(sentences: Iterable[str]) -> str | None:
    return " ".join(filter(None, dict.fromkeys(sentences))) or None
