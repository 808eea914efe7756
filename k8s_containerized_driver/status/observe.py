"""Reading Heat and Nova for a cluster's status. This runs as the service user, and never writes."""

from __future__ import annotations

import contextlib
import dataclasses
import datetime
from collections.abc import Sequence

from k8s_containerized_driver.clients import magnum_api, nodes
from k8s_containerized_driver.clients.cloud import Cloud
from k8s_containerized_driver.clients.heat import ABANDONED, Heat, StackState
from k8s_containerized_driver.clients.inventory import GONE, UUID
from k8s_containerized_driver.clients.magnum_api import Cluster, Context, NodeGroup
from k8s_containerized_driver.clients.nova import ServerState
from k8s_containerized_driver.clients.stacks import Stacks
from k8s_containerized_driver.coordination.queue import Queue
from k8s_containerized_driver.errors import DriverError, Forbidden, Refused
from k8s_containerized_driver.spec import names
from k8s_containerized_driver.spec.cluster import DEFAULT_TIMEOUT_MINUTES
from k8s_containerized_driver.status import failures, progress
from k8s_containerized_driver.status.observation import GroupSeen, Observation, StackSeen

# Magnum writes a request's status and count a moment before the driver can queue the request.
# A create takes longest, since Magnum makes its certificates in between.
ARRIVAL = datetime.timedelta(minutes=2)


def observe(
    context: Context,
    cluster: Cluster,
    groups: Sequence[NodeGroup],
    queue: Queue,
    now: datetime.datetime,
) -> Observation:
    """`cluster`, `groups` and `queue` are as the database had them at the time `now`."""
    # The health check keeps updating the cluster's row, so use its time only if the queue is empty.
    changes = [each.lease_end for each in queue.requests] or [_changed_at(cluster).timestamp()]
    age = datetime.timedelta(seconds=now.timestamp() - max(changes))
    seen = Observation(
        status=cluster.status,
        queue=queue,
        now=now.timestamp(),
        cluster_uuid=cluster.uuid,
        is_recent=age < ARRIVAL,
        groups=[_from_row(each, now) for each in groups],
    )
    try:
        cloud = Cloud(magnum_api.session(context))
        heat = magnum_api.heat(cloud.session)
        stacks = Stacks.read(heat, cluster, groups, magnum_api.label_defaults())
        seen = dataclasses.replace(
            seen,
            written_by={each for s in stacks.by_name.values() for each in s.revisions.values()},
            is_unseen=bool(stacks.unseen),
        )
        return (_for_delete if seen.is_deleting else _for_groups)(heat, cloud, stacks, seen)
    except DriverError as error:
        timeout = datetime.timedelta(minutes=cluster.create_timeout or DEFAULT_TIMEOUT_MINUTES)
        is_lasting = isinstance(error, Refused) or age > timeout + ABANDONED
        return dataclasses.replace(seen, error=str(error), error_is_lasting=is_lasting)


def _changed_at(row: Cluster | NodeGroup) -> datetime.datetime:
    changed: datetime.datetime = row.updated_at or row.created_at
    return changed


def _from_row(row: NodeGroup, now: datetime.datetime) -> GroupSeen:
    return GroupSeen(
        uuid=row.uuid,
        name=row.name,
        is_default=row.is_default,
        status=row.status,
        reason=row.status_reason,
        count=row.node_count,
        is_recent=now - _changed_at(row) < ARRIVAL,
        has_stack_id=bool(row.stack_id),
    )


def _for_delete(heat: Heat, cloud: Cloud, stacks: Stacks, seen: Observation) -> Observation:
    found = []
    for stack in stacks.by_name.values():
        reason = ""
        if stack.action == "DELETE" and stack.has_ended:
            blockers = failures.blockers(heat, cloud, stack, stacks.cluster.project_id)
            reason = f"{failures.explain(heat, stack)} {blockers}".strip()
        found.append(_summary(stack, reason))
    return dataclasses.replace(seen, stacks=found)


def _for_groups(heat: Heat, cloud: Cloud, stacks: Stacks, seen: Observation) -> Observation:
    of_groups = (stack for each in seen.groups for stack in stacks.all_of_group(each.uuid))
    upgrades = (each for each in stacks.of_kind(names.UPGRADE) if each.action != "DELETE")
    at_work = (*of_groups, *upgrades, *stacks.of_kind(names.ROTATION)[-1:])
    is_busy = bool(seen.pending()) or not all(each.has_ended for each in at_work)
    groups = [_of_group(heat, cloud, stacks, seen, each, is_busy) for each in seen.groups]
    return dataclasses.replace(
        seen,
        groups=groups,
        main=_summary(stacks.main) if stacks.main else None,
        has_unfinished_rotation=bool(stacks.unfinished_rotation),
    )


def _of_group(
    heat: Heat, cloud: Cloud, stacks: Stacks, seen: Observation, group: GroupSeen, is_busy: bool
) -> GroupSeen:
    stack = stacks.of_group(group.uuid)
    if not stack or not stacks.main or len(stacks.groups) < 2:
        row = next(each for each in stacks.groups if each.uuid == group.uuid)
        is_unseen = row.stack_id in stacks.unseen
        return dataclasses.replace(
            group, stack=_summary(stack) if stack else None, is_unseen=is_unseen
        )
    record = stacks.record.groups[group.uuid]
    is_master = record.role == "master"
    # The masters and the default workers share a stack, whose update is about only one of them.
    is_about_other_group = group.is_default and is_master != stacks.record.masters.is_resizing
    settled = dataclasses.replace(stack, state="COMPLETE", reason="")
    first = settled if is_about_other_group and stack.action == "UPDATE" else stack
    parts = [first, *stacks.all_of_group(group.uuid)[1:]]
    # The group's status is that of a stack in progress, or else of one that has failed.
    own = (
        first
        if first.action == "DELETE"
        else min(parts, key=lambda s: (s.has_ended, s.state == "COMPLETE"))
    )
    latest = next((u for u in reversed(stacks.upgrades) if group.uuid in u.record.groups), None)
    upgrade = latest.stack if latest else None
    group = dataclasses.replace(
        group,
        stack=_summary(own),
        open_stack_id=stacks.by_name.get(record.open_stack, stack).id,
        upgrade=_summary(upgrade) if upgrade else None,
        upgrade_template=latest.record.groups[group.uuid].settings.template if latest else "",
        rotation=_rotation(heat, stacks, seen.queue) if is_master else None,
        record=record,
    )
    if upgrade and not upgrade.has_ended:
        return dataclasses.replace(
            group, upgrade=_summary(upgrade, progress.of_upgrade(heat, upgrade))
        )
    if not own.has_ended:
        shows_progress = own is first and own.action == "CREATE" and not is_master
        reason = progress.of_create(heat, own, record.count) if shows_progress else ""
        return dataclasses.replace(group, stack=_summary(own, reason))
    # Outputs are costly, so a settled group is read again only for the cluster's final status.
    if seen.pending(group.uuid) or (is_busy and not group.status.endswith("IN_PROGRESS")):
        return group

    outputs = heat.outputs(first.id)
    members = nodes.from_output(outputs.get("masters" if is_master else "workers"))
    for later in parts[1:]:
        members += nodes.from_output(heat.outputs(later.id).get("workers"))
    members.sort(key=lambda each: each.index)
    versions = [member.kube_version for member in members]
    states = _states(cloud, first, members)
    addresses = (
        each.shown_address or (states or {}).get(each.server or "", GONE).address
        for each in members
    )
    is_known = states is not None and own.state == "COMPLETE"
    if is_master and upgrade:
        reports = heat.outputs(upgrade.id).get("masters_reports") or []
        versions = [*map(nodes.reported_version, reports), *versions]
    return dataclasses.replace(
        group,
        stack=_result(heat, own),
        upgrade=_result(heat, upgrade) if upgrade else None,
        addresses=list(filter(None, addresses)),
        missing=[each.name for each in members if is_known and each.server not in (states or {})],
        api_address=outputs.get("api_address"),
        masters_versions=list(filter(None, versions)) if is_master else [],
    )


def _rotation(heat: Heat, stacks: Stacks, queue: Queue) -> StackSeen | None:
    if not (stack := stacks.unfinished_rotation):
        return None
    if not stack.has_ended:
        return _summary(stack, progress.of_rotation(heat, stack))
    # A later request clears the failure, or Magnum would never take another rotation.
    return _result(heat, stack) if any(map(queue.get, stack.revisions.values())) else None


def _states(
    cloud: Cloud, stack: StackState, members: Sequence[nodes.Node]
) -> dict[str, ServerState] | None:
    """Return the servers that Nova still has, or None if its policy hides them from Magnum."""
    with contextlib.suppress(Forbidden):
        servers = [each.server for each in members if UUID.fullmatch(each.server or "")]
        return cloud.nova.server_states(filter(None, servers), stack.name, True) if servers else {}
    return None


def _result(heat: Heat, stack: StackState) -> StackSeen:
    return _summary(stack, "" if stack.state == "COMPLETE" else failures.explain(heat, stack))


def _summary(stack: StackState, reason: str = "") -> StackSeen:
    state = "FAILED" if stack.is_busy and stack.has_ended else stack.state
    return StackSeen(stack.id, stack.action, state, reason)
