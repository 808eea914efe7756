"""Resizing a group of workers: queue the request, observe the group, plan, and roll out."""

from __future__ import annotations

import contextlib
import dataclasses
import datetime
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from k8s_containerized_driver import clock
from k8s_containerized_driver.clients import inventory
from k8s_containerized_driver.clients.heat import StackState
from k8s_containerized_driver.clients.inventory import Workers
from k8s_containerized_driver.clients.magnum_api import Cluster, Context, NodeGroup
from k8s_containerized_driver.clients.stacks import Stacks
from k8s_containerized_driver.coordination.operation import Operation, queued
from k8s_containerized_driver.coordination.queue import Request
from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.operations import rollout, teardown
from k8s_containerized_driver.operations.support import (
    describe,
    group_jobs,
    group_stacks,
    logins,
    running,
)
from k8s_containerized_driver.spec import membership
from k8s_containerized_driver.spec.arrivals import Arrivals
from k8s_containerized_driver.spec.cluster import Site
from k8s_containerized_driver.spec.membership import Member
from k8s_containerized_driver.spec.plan import Job, Plan, Servers, Stage
from k8s_containerized_driver.spec.record import GroupRecord, Record

# With several masters, one may still run the sync job after another has reported. It must stop
# soon, or it would apply an old list of nodes and labels after the next change.
SYNC_SECONDS = 180
LONE_MASTER_SYNC_SECONDS = 600
# How long the removal of a joining node waits for the other new nodes' servers to be built.
BUILD_SECONDS = 300


@dataclass(frozen=True)
class Change:
    """What one request asks of a group of workers. A field that is None stays as it is."""

    count: int | None = None
    # The names of the nodes to remove.
    named: Collection[str] = ()
    node_labels: Mapping[str, str] | None = None
    node_taints: Sequence[dict[str, str]] | None = None
    # The indexes of workers that get a successor beside them. The next change removes them.
    succeeded: Sequence[int] = ()


@dataclass(frozen=True)
class Observed:
    workers: Sequence[Member]
    masters: Sequence[Member]
    # Whether the last create or update of each of the group's stacks is known to be complete.
    is_complete: bool = True
    # The names of the group's later stacks.
    later_stacks: Sequence[str] = ()
    # The nodes_to_remove of the group's other requests in the queue.
    named_by_others: Sequence[str] = ()
    is_from_autoscaler: bool = False
    # Whether the cluster was COMPLETE when the request came, and no other request overlaps it.
    was_settled: bool = False


def resize(
    context: Context, cluster: Cluster, group: NodeGroup, count: int, nodes_to_remove: Sequence[str]
) -> None:
    entries = [str(entry).strip()[: membership.MAX_ENTRY_LENGTH] for entry in nodes_to_remove]
    summary = f"resize of {group.name} to {count} nodes"
    details = {"user": context.user_id, "count": count, "nodes_to_remove": entries}
    request = Request("UPDATE", summary, [group.uuid], is_checked=not entries, **details)
    with queued(context, cluster, request, node_count=count) as operation:
        named: set[str] = set()
        if entries:
            # Look the nodes up now, before an earlier request can remove or replace them.
            busy, members = _read_group(operation, group.uuid)
            named = membership.resolve(entries, members)
            operation.update_request(request.id, nodes_to_remove=sorted(named), is_checked=True)
            if any(m.joining and m.name in named and m.stack in busy for m in members):
                _stop_waiting_for(named, operation, group.uuid)
        stacks = running.wait_for_turn(operation)
        # The autoscaler sends resizes in bursts, and each update of a stack takes a while.
        if later := operation.queue().resizes_behind(request, clock.now().timestamp()):
            operation.log(f"Merging {len(later)} later resizes into this one.")
            merged = Change(later[-1].count, named.union(*(r.nodes_to_remove for r in later)))
            # If the merged change is refused, each request is carried out or refused by itself.
            with contextlib.suppress(Refused):
                change_group(operation, stacks, group.uuid, merged)
                for each in later:
                    operation.update_request(each.id, finished=True)
                return
            stacks = operation.stacks()
        change_group(operation, stacks, group.uuid, Change(count, named))


def change_group(
    operation: Operation, stacks: Stacks, group_uuid: str, change: Change, wait: bool = False
) -> None:
    """Observe, plan and roll out. Every operation that changes a group of workers uses this."""
    heat, cloud = operation.heat, operation.cloud
    teardown.delete_finished_upgrades(operation, stacks)
    by_stack = running.workers(operation, stacks, group_uuid)
    first, *later = by_stack
    unfinished = [name for name in by_stack if stacks.by_name[name].state != "COMPLETE"]
    unconfirmed = running.unconfirmed_stacks(operation, stacks, group_uuid)
    site = describe.site(cloud, running.template(stacks))
    masters = inventory.masters(heat, cloud, running.main_stack(stacks))
    requests = [each for each in operation.queue().requests if group_uuid in each.groups]
    observed = Observed(
        running.members(by_stack),
        masters,
        is_complete=not (unfinished or unconfirmed),
        later_stacks=later,
        named_by_others=[entry for each in requests for entry in each.nodes_to_remove],
        is_from_autoscaler=logins.is_autoscaler(cloud, operation.cluster.uuid),
        was_settled=operation.cluster.status.endswith("COMPLETE") and len(requests) == 1,
    )
    if not (whole := plan(stacks.record, group_uuid, change, observed, site)):
        operation.log("The node group already matches the request, so nothing is planned.")
        return
    old = stacks.record.groups[group_uuid]
    plans = group_stacks.split(whole, old, observed.workers, unfinished, unconfirmed)

    def workers_of(part: Plan) -> Workers:
        found = by_stack.get(part.stack_name) or Workers([], {}, None, {}, Arrivals())
        return dataclasses.replace(found, server_group_id=by_stack[first].server_group_id)

    for each in plans[1:]:
        rollout.check_workers(operation, each, stacks, workers_of(each))
    if plans[1:] and not wait:
        operation.show_progress(f"Changing {len(plans)} of the node group's stacks in turn.")
    for each in plans:
        stack_id = rollout.run(operation, each, stacks, workers_of(each))
        if each.stack_name == whole.stack_name and (later or each.stack_name != first):
            operation.show_open_stack(group_uuid, stack_id)
        if wait or each is not plans[-1]:
            rollout.wait(operation, each, stacks, stack_id)


def plan(
    record: Record, group_uuid: str, change: Change, seen: Observed, site: Site
) -> Plan | None:
    """Return the plan, or None if there is nothing to do. Lost workers are always replaced."""
    old = record.groups[group_uuid]
    count = old.count if change.count is None else change.count
    size = count + len(change.succeeded)
    succeeded = [each.name for each in seen.workers if each.index in old.leaving]
    # A worker whose successor has joined may be drained, so it goes even if the group grows.
    needed = [each.name for each in membership.choose(seen.workers, old.count, (), succeeded)]
    going = {*change.named, *(name for name in succeeded if name not in needed)}
    going |= {each.name for each in seen.workers if each.index in old.drained}
    kept = membership.choose(seen.workers, size, going, seen.named_by_others)
    removed = [member for member in seen.workers if member not in kept]
    # A write that Heat took late may have added workers that the newest record does not count.
    next_index = max([old.next_index, *(each.index + 1 for each in seen.workers)])
    added = range(next_index, next_index + size - len(kept))
    new = _with_labels_and_taints(old, change, seen.is_complete)
    # A removal may fail, so the record goes on listing a worker until Heat has deleted it.
    leaving = [*change.succeeded, *(each.index for each in removed if each.name in succeeded)]
    first = record.stack_name(old)
    own_stacks = [first, *seen.later_stacks]
    was_open = target = old.open_stack if old.open_stack in own_stacks else first
    if added:
        limit = site.workers_per_stack
        target = group_stacks.for_new_workers(own_stacks, was_open, kept, limit, added.start)
    new = dataclasses.replace(
        new,
        count=count,
        next_index=added.stop,
        leaving=leaving,
        open_stack="" if target == first else target,
        serial=old.serial + 1,
    )
    labels_changed = (new.node_labels, new.node_taints) != (old.node_labels, old.node_taints)
    # Repair the Node objects after a failed update, or if an idle cluster keeps its count.
    needs_repair = not seen.is_complete or (change.count == old.count and seen.was_settled)
    if not (removed or added or labels_changed or needs_repair):
        return None
    masters = membership.running(seen.masters)
    if labels_changed and not masters:
        raise Refused("No master is running to change the Nodes. Start one, and ask again.")

    record = record.with_groups(new)
    spec = record.as_spec(new, site)
    indexes = sorted(each.index for each in kept), [each.index for each in removed]
    servers = Servers(added, *indexes, for_autoscaler=seen.is_from_autoscaler)
    settings = {
        "group": group_jobs.settings(record, new, [*servers.kept, *added], removed),
        # A replacement never breaks a disruption budget, unless the user names the node.
        "must_drain": any(r.name in succeeded and r.name not in change.named for r in removed),
    }

    def job(name: str, step: str, seconds: int, blocks: bool = True) -> Job:
        plain = Job(name, "master", masters, (step,), seconds, settings=settings)
        return dataclasses.replace(plain, one_report_is_enough=True, blocks_next_stage=blocks)

    seconds = LONE_MASTER_SYNC_SECONDS if len(masters) == 1 else SYNC_SECONDS
    jobs_before, jobs_after = [], []
    if any(not member.down for member in removed):
        drain_seconds = group_jobs.START_SECONDS + spec.labels.node_drain_timeout
        jobs_before.append(job("drain", "drain-leavers", drain_seconds))
    # The autoscaler reads a group's count and its stack's ID only when it starts.
    autoscaler_is_stale = (
        count != old.count or not seen.is_complete
    ) and not seen.is_from_autoscaler
    if spec.labels.auto_scaling_enabled and (autoscaler_is_stale or target != was_open):
        jobs_before.append(job("restart", "restart-autoscaler", seconds, blocks=False))
    # A Node is deleted after its server, whose kubelet would otherwise register it again.
    if removed or labels_changed or needs_repair:
        jobs_after.append(job("sync", "sync-nodes", seconds))
    warnings = []
    if (jobs_before or jobs_after) and not masters:
        jobs_before, jobs_after = [], []
        warnings.append("No master was running, so no node was drained and no Node was changed.")
    return Plan(
        summary=f"keep {len(kept)} workers of {new.name}, add {len(added)} and remove "
        + (", ".join(each.name for each in removed) or "none"),
        stack_name=target,
        spec=spec,
        stages=[Stage(jobs_before), Stage(servers=servers), Stage(jobs_after)],
        record=record.part_for(new),
        warnings=warnings,
    )


def _with_labels_and_taints(old: GroupRecord, change: Change, is_applied: bool) -> GroupRecord:
    labels = dict(old.node_labels if change.node_labels is None else change.node_labels)
    taints = list(old.node_taints if change.node_taints is None else change.node_taints)
    # If the last update failed, the Nodes may still have the labels and taints that it removed.
    had_labels = [*old.node_labels, *([] if is_applied else old.former_labels)]
    had_taints = [*old.node_taints, *([] if is_applied else old.former_taints)]
    return dataclasses.replace(
        old,
        node_labels=labels,
        node_taints=taints,
        former_labels=sorted(set(had_labels) - set(labels)),
        former_taints=[taint for taint in had_taints if taint not in taints],
    )


def _read_group(
    operation: Operation, group_uuid: str
) -> tuple[dict[str, StackState], list[Member]]:
    """Return the group's stacks that are in progress by their names, and its workers."""

    def read() -> tuple[dict[str, StackState], list[Member]]:
        stacks = operation.stacks()
        busy = {each.name: each for each in stacks.all_of_group(group_uuid) if each.is_busy}
        return busy, running.members(running.workers(operation, stacks, group_uuid))

    # This waits out a short outage of Heat.
    return operation.wait_until("Heat to answer", read)


def _stop_waiting_for(named: set[str], operation: Operation, group_uuid: str) -> None:
    """Cancel the running update, which would wait out its timeout for a node that never joins.

    The next update waits for the other new nodes again. But it replaces a server that Heat was
    still building, so those get some time to finish.
    """
    deadline = clock.now() + datetime.timedelta(seconds=BUILD_SECONDS)
    while True:
        busy, members = _read_group(operation, group_uuid)
        awaited = (m for m in members if m.joining and m.name in named and m.stack in busy)
        if not (stack := next((busy[each.stack] for each in awaited), None)):
            return
        building = {each.name for each in members if each.joining and each.down}
        if building <= named or clock.now() > deadline:
            operation.log(f"Stopping the stack {stack.name}, which waits for a node to remove.")
            operation.heat.cancel(stack)
            return
        clock.sleep(10)
