"""Resizing the masters, which also replaces those that are named or lost, even all of them.

A master must be removed from etcd before Heat deletes it, and Heat cannot order a delete after a
job. So the request is a sequence of plans, and the conductor waits for each. Every plan leaves a
state from which another request can go on. support/master_plans.py has the plans.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Collection, Sequence

from k8s_containerized_driver import clock
from k8s_containerized_driver.clients import inventory
from k8s_containerized_driver.clients.magnum_api import Cluster, Context, NodeGroup
from k8s_containerized_driver.clients.stacks import Stacks
from k8s_containerized_driver.coordination.operation import Operation, queued
from k8s_containerized_driver.coordination.queue import Request
from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.operations import rollout
from k8s_containerized_driver.operations.support import describe, running
from k8s_containerized_driver.operations.support import master_plans as plans
from k8s_containerized_driver.operations.support.master_plans import Goal, Observed
from k8s_containerized_driver.spec import membership, names, releases
from k8s_containerized_driver.spec.cluster import check_master_count
from k8s_containerized_driver.spec.labels import Labels
from k8s_containerized_driver.spec.membership import Member
from k8s_containerized_driver.spec.options import checks
from k8s_containerized_driver.spec.plan import Plan

Planner = Callable[[Observed, Goal], Plan]
Step = tuple[Planner, Goal]


def resize_masters(
    context: Context, cluster: Cluster, group: NodeGroup, count: int, nodes_to_remove: Sequence[str]
) -> None:
    summary = f"resize of {group.name} to {count} nodes"
    request = Request("UPDATE", summary, [group.uuid], exclusive=True)
    with queued(context, cluster, request, node_count=count) as operation:
        stacks = wait_for_boots(operation, running.wait_for_turn(operation))
        seen = observe(operation, stacks)
        sequence = steps(seen, count, membership.resolve(nodes_to_remove, seen.masters))
        spec = plans.spec_of(seen, sequence[-1][1])
        if max(spec.master_indexes) >= seen.record.masters.next_index and not _are_all_gone(seen):
            running.refuse_if_cas_are_rotating(stacks)
        rollout.check_masters(operation, stacks, spec, seen.masters)
        carry_out(operation, sequence)
        if _are_all_gone(seen) and (rotation := stacks.unfinished_rotation):
            # The new masters have only the new CAs, so new workers can join again.
            operation.heat.delete(rotation.id)
            operation.warnings.append(
                "The recovery has ended a rotation of the CAs. Replace each worker that is not "
                "Ready, with --nodes-to-remove."
            )


def carry_out(operation: Operation, sequence: Sequence[Step]) -> None:
    for number, (planner, goal) in enumerate(sequence, 1):
        stacks = operation.stacks()
        plan = planner(observe(operation, stacks), goal)
        operation.show_progress(f"Step {number} of {len(sequence)}: {plan.summary}.")
        rollout.run_and_wait(operation, plan, stacks)
    # The newest stack stays, for the nodes that are off.
    for old in operation.stacks().of_kind(names.MASTERS)[:-1]:
        operation.heat.delete(old.id)


def wait_for_boots(operation: Operation, stacks: Stacks) -> Stacks:
    """A booting worker would miss the new list of masters, and a booting master could join etcd."""
    operation.wait_until("Heat to be idle", lambda: operation.is_heat_idle(stacks.by_name))
    main = running.main_stack(operation.stacks())
    operation.wait_until(
        "a new master to finish its boot",
        lambda: not inventory.is_making_masters(operation.heat, main),
    )
    return operation.stacks()


def observe(operation: Operation, stacks: Stacks) -> Observed:
    heat, cloud, record = operation.heat, operation.cloud, stacks.record
    main = running.main_stack(stacks)
    masters = inventory.recorded_masters(heat, cloud, main, record.masters.master_indexes)
    return Observed(
        record,
        describe.site(cloud, running.template(stacks)),
        masters,
        running.all_workers(operation, stacks),
        clock.now(),
        api_master=inventory.master_with_api_address(heat, main, masters),
        is_complete=main.state == "COMPLETE",
        has_unfinished_rotation=bool(stacks.unfinished_rotation),
        masters_version=stacks.cluster.coe_version or "",
    )


def steps(seen: Observed, count: int, named: Collection[str]) -> list[Step]:
    """Return the steps in order. Masters leave first: etcd takes no member while one is down."""
    check_master_count(count)
    recorded = seen.record.masters
    # An unfinished resize may have taken some masters out of service already.
    named = {*named, *(each.name for each in seen.masters if each.index in recorded.leaving)}
    # A shrink keeps the master whose fixed address is the API's.
    others = [each.name for each in seen.masters if seen.api_master not in (None, each.index)]
    kept = membership.choose(seen.masters, count, named, others)
    members = sorted(each.index for each in kept)
    leaving = [each.index for each in seen.masters if each not in kept]
    new = [recorded.next_index + each for each in range(count - len(kept))]
    goal = Goal(count, [*members, *new], leaving)
    _check(seen, goal, kept, named)

    found: list[Step] = []

    def add(indexes: Sequence[int], *planners: Planner) -> None:
        found.extend((each, dataclasses.replace(goal, members=indexes)) for each in planners)

    # Heat would try again, and fail again, to make a master that never joined and is still listed.
    marking = [] if any(each.joining for each in seen.masters) else [plans.mark_leavers]
    if _are_all_gone(seen):
        add([new.pop(0)], plans.change_servers)
        leaving = []
    elif not kept:
        # Some master must hand etcd's data over to the first new one.
        donor = next(each.index for each in seen.masters if not each.down and not each.lost)
        if len(seen.masters) > 1:
            add([donor], plans.check, *marking, plans.retire, plans.change_servers)
        members, marking = [new.pop(0)], [plans.mark_leavers]
        add([donor, *members], plans.change_servers)
    if leaving:
        add(members, plans.check, *marking, plans.retire, plans.change_servers)
    if new or not (found or seen.is_complete):
        add(goal.members, plans.change_servers)
    if not _is_address_orphaned(seen, goal) or new or not kept or seen.has_unfinished_rotation:
        add(goal.members, plans.announce, plans.finish)
        return found
    # The next new master takes over the API's address, so one more master is replaced.
    return found + one_by_one(members, members[:1], recorded.next_index, must_drain=False)


def one_by_one(
    members: Sequence[int], old: Sequence[int], next_index: int, must_drain: bool
) -> list[Step]:
    """Return the steps that replace the `old` masters. A new one joins before an old one goes."""
    count = len(members)
    found: list[Step] = []
    for new, index in enumerate(old, next_index):
        found.append((plans.change_servers, Goal(count, [*members, new], [])))
        members = [each for each in (*members, new) if each != index]
        goal = Goal(count, members, [index], must_drain)
        removal = (plans.check, plans.mark_leavers, plans.retire, plans.change_servers)
        found += [(planner, goal) for planner in removal]
    return [*found, (plans.announce, goal), (plans.finish, goal)]


def _is_address_orphaned(seen: Observed, goal: Goal) -> bool:
    """Return whether an earlier request has removed the master that had the API's fixed address."""
    is_gone = seen.api_master is None or seen.api_master in seen.record.masters.leaving
    return plans.spec_of(seen, goal).api_is_on_a_master_port and is_gone


def _are_all_gone(seen: Observed) -> bool:
    return all(each.lost and each.down for each in seen.masters)


def _check_recovery(seen: Observed, labels: Labels, named: Collection[str]) -> None:
    if not labels.etcd_backup_url:
        raise Refused(
            "No master is left, and the cluster has no etcd_backup_url, so it cannot be recovered."
        )
    has_volumes = labels.etcd_volume_size or labels.boot_volume_size
    if has_volumes and not all(each.name in named for each in seen.masters):
        raise Refused(
            "A recovery from the backup deletes the masters' volumes, which may hold newer data. "
            "To go on, name every master in --nodes-to-remove."
        )


def _check(seen: Observed, goal: Goal, kept: Sequence[Member], named: Collection[str]) -> None:
    """Refuse what cannot work. Only the masters know etcd's state, and they check that later."""
    spec, recorded = plans.spec_of(seen, goal), seen.record.masters
    if not seen.is_complete and not recorded.is_resizing:
        # Without a master, no new worker could join.
        count = "the count of its joined workers" if _are_all_gone(seen) else "its current count"
        raise Refused(
            "The last change of the cluster's stack failed. "
            f"Resize {seen.record.default_workers.name} to {count} first."
        )
    for problem in checks.leader_election_problems(spec.labels, goal.count):
        raise Refused(problem)
    if _are_all_gone(seen):
        _check_recovery(seen, spec.labels, named)
        return
    if off := [each.name for each in kept if each.down]:
        raise Refused(
            f"These masters are not running: {', '.join(off)}. "
            "Start them, or name them in --nodes-to-remove to replace them."
        )
    if all(each.down or each.lost for each in seen.masters):
        raise Refused(
            "No master is running, so there is none to give etcd's data to a new one. Start one. "
            "To recover from a backup instead, first delete the servers of all masters."
        )
    keeps_address = seen.api_master in [each.index for each in kept]
    # No master can be added until a rotation has ended, so a dead one must go without a successor.
    may_shrink = _is_address_orphaned(seen, goal) or seen.has_unfinished_rotation
    has_no_successor = not kept or (len(kept) == goal.count and not may_shrink)
    if spec.api_is_on_a_master_port and not keeps_address and has_no_successor:
        raise Refused(
            "The API uses the fixed address of one master, which a shrink cannot remove. "
            "To replace that master, resize to 3 or more, and keep another master."
        )
    newest, recorded_version = seen.masters_version, recorded.settings.kube_tag
    if len(kept) < goal.count and releases.numbers(newest) > releases.numbers(recorded_version):
        raise Refused(
            f"An upgrade stopped after a master reached {newest}, and a new master would run "
            f"{recorded_version}. Finish the upgrade first. If a lost master prevents that, "
            "shrink the masters to those that work, upgrade, and grow them again."
        )
