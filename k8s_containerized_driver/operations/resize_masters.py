"""Resizing the masters, which also replaces those that are named or lost.

etcd must let go of a master before Heat deletes it, and Heat cannot order a delete after a job.
So the request is a sequence of plans, and the conductor waits for each. Every plan leaves a state
from which the same request, or another one, can start again.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from k8s_containerized_driver import clock
from k8s_containerized_driver.clients import inventory
from k8s_containerized_driver.clients.magnum_api import Cluster, Context, NodeGroup
from k8s_containerized_driver.clients.stacks import Stacks
from k8s_containerized_driver.coordination.operation import Operation, queued
from k8s_containerized_driver.coordination.queue import Request
from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.operations import rollout
from k8s_containerized_driver.operations.support import describe, group_jobs, running
from k8s_containerized_driver.rendering.node.services import api_proxy
from k8s_containerized_driver.spec import cluster as cluster_spec
from k8s_containerized_driver.spec import membership, names
from k8s_containerized_driver.spec.cluster import ClusterSpec, Site
from k8s_containerized_driver.spec.membership import Member
from k8s_containerized_driver.spec.options import checks
from k8s_containerized_driver.spec.plan import UNTIL_TAKEN, Job, Masters, Plan, Stage
from k8s_containerized_driver.spec.record import Record

JOB_SECONDS = 180
RETIRE_SECONDS = 420


@dataclass(frozen=True)
class Observed:
    record: Record
    site: Site
    masters: Sequence[Member]
    # The workers of every node group.
    workers: Sequence[Member]
    now: datetime
    # The index of the master whose own fixed address is the API's, if there is one.
    api_master: int | None = None
    # When the cloud logins were last rotated. A new master boots with the cluster's first logins.
    rotated_at: int | None = None


@dataclass(frozen=True)
class Step:
    plan: Callable[[Observed, Sequence[int], int], Plan]
    # The indexes of the masters that the cluster has after the step.
    members: Sequence[int]


def resize_masters(
    context: Context, cluster: Cluster, group: NodeGroup, count: int, nodes_to_remove: Sequence[str]
) -> None:
    request = Request("UPDATE", f"resize of {group.name} to {count} nodes", [group.uuid], True)
    with queued(context, cluster, request, node_count=count) as operation:
        stacks = running.wait_for_turn(operation)
        # Workers that are booting have the old list of masters, and cannot take a job yet.
        operation.wait_until("Heat to be idle", lambda: operation.is_heat_idle(stacks.by_name))
        stacks = operation.stacks()
        if running.main_stack(stacks).state != "COMPLETE" and not stacks.record.masters.is_resizing:
            raise Refused(
                "The last change of the cluster's stack failed. "
                f"Resize {stacks.record.default_workers.name} to its current count first."
            )
        seen = _observe(operation, stacks)
        sequence = steps(seen, count, membership.resolve(nodes_to_remove, seen.masters))
        rollout.check_images(operation, stacks, [i for each in sequence for i in each.members])
        for number, step in enumerate(sequence, 1):
            if number > 1:
                stacks = operation.stacks()
                seen = _observe(operation, stacks)
            plan = step.plan(seen, step.members, count)
            progress = f"Step {number} of {len(sequence)}: {plan.summary}."
            operation.update_request(request.id, progress=progress)
            rollout.run_and_wait(operation, plan, stacks)
        # The newest stack stays, for the nodes that are off.
        for old in stacks.of_kind(names.MASTERS)[:-1]:
            operation.heat.delete(old.id)


def _observe(operation: Operation, stacks: Stacks) -> Observed:
    heat, cloud, record = operation.heat, operation.cloud, stacks.record
    main = running.main_stack(stacks)
    of_groups = {stack.id: stack for stack in map(stacks.of_group, record.groups) if stack}
    found = (inventory.workers(heat, cloud, s) for s in of_groups.values() if s.action != "DELETE")
    masters = inventory.recorded_masters(heat, cloud, main, record.masters.master_indexes)
    rotations = stacks.of_kind(names.CREDENTIAL)
    return Observed(
        record,
        describe.site(cloud, running.template(stacks)),
        masters,
        [member for each in found for member in each.members],
        clock.now(),
        inventory.master_with_api_address(heat, main, masters),
        int(rotations[-1].since.timestamp()) if rotations else None,
    )


def steps(seen: Observed, count: int, named: Collection[str]) -> list[Step]:
    """Return the steps in order. Masters leave first: etcd takes no member while one is down."""
    cluster_spec.check_master_count(count)
    spec = _spec(seen, seen.record.masters.master_indexes, count)
    for problem in checks.leader_election_problems(spec.labels, count):
        raise Refused(problem)
    # The master whose fixed address is the API's is the last to be counted away.
    others = [m.name for m in seen.masters if seen.api_master not in (None, m.index)]
    kept = sorted(membership.choose(seen.masters, count, named, others), key=lambda m: m.index)
    _check(seen, spec, kept, count)

    members = [each.index for each in kept]
    new = [seen.record.masters.next_index + each for each in range(count - len(kept))]
    found = []
    if not kept:
        # Some master must hand etcd's data over to the first new one.
        donor = next(each.index for each in seen.masters if not each.down and not each.lost)
        if len(seen.masters) > 1:
            found += [Step(retire, [donor]), Step(change_servers, [donor])]
        members = [new.pop(0)]
        found.append(Step(change_servers, [donor, *members]))
    if len(kept) < len(seen.masters):
        found += [Step(retire, members), Step(change_servers, members)]
    if new:
        members = [*members, *new]
        found.append(Step(change_servers, members))
    return [*found, Step(announce, members), Step(finish, members)]


def _check(seen: Observed, spec: ClusterSpec, kept: Sequence[Member], count: int) -> None:
    if off := [each.name for each in kept if each.down]:
        raise Refused(
            f"These masters are not running: {', '.join(off)}. "
            "Start them, or name them in --nodes-to-remove to replace them."
        )
    # Only the masters know whether etcd has a quorum, and they check that before any change.
    if all(each.down or each.lost for each in seen.masters):
        raise Refused("No master is running, so there is none to give etcd's data to a new one.")
    keeps_address = seen.api_master in [each.index for each in kept]
    if spec.api_is_on_a_master_port and not keeps_address and len(kept) in (0, count):
        raise Refused(
            "The API's address is the fixed address of one master, and only a new master can take "
            "it over, from a master that stays. Replace that master while the cluster has 3."
        )


def retire(seen: Observed, members: Sequence[int], count: int) -> Plan:
    """Plan to take the other masters out of service and out of etcd. Their servers stay."""
    spec = _spec(seen, members, count)
    staying = [each for each in seen.masters if each.index in members]
    leaving = [each for each in seen.masters if each.index not in members]
    first, running_leavers = membership.running(staying[:1]), membership.running(leaving)
    settings = {
        "group": group_jobs.settings(seen.record, seen.record.masters, members, leaving),
        "staying": [each.addresses[0] for each in staying],
        "stopping": [each.addresses[0] for each in leaving if not each.down and not each.lost],
        "api_port": spec.api_port,
    }

    def job(step: str, servers: dict[str, str], seconds: int) -> Job:
        return Job(step.replace("-", "_"), "master", servers, (step,), seconds, settings=settings)

    drain = job("drain-leavers", first, group_jobs.START_SECONDS + spec.labels.node_drain_timeout)
    # A master that is replaced because it hangs would never report.
    stop = job("stop-control-plane", running_leavers, JOB_SECONDS)
    stages = [
        [_check_job(staying)],
        [drain] if running_leavers else [],
        _follow_jobs(seen, spec, staying),
        [dataclasses.replace(stop, is_awaited=False), job("shrink-etcd", first, RETIRE_SECONDS)],
    ]
    summary = f"take {', '.join(each.name for each in leaving)} out of etcd"
    return _in_own_stack(seen, spec, summary, stages)


def change_servers(seen: Observed, members: Sequence[int], count: int) -> Plan:
    """Plan to make the new masters, which join etcd as they boot, and to delete retired ones."""
    record = _record(seen.record, members, count, is_resizing=True)
    new = range(seen.record.masters.next_index, record.masters.next_index)
    removed = [each.name for each in seen.masters if each.index not in members]
    spec = _spec(seen, members, count)
    added = [names.master(spec.prefix, index) for index in new]
    return Plan(
        summary=f"add {', '.join(added)}" if added else f"delete {', '.join(removed)}",
        stack_name=spec.prefix,
        spec=spec,
        stages=[Stage(masters=_masters(seen, members, new))],
        record=record.part_for(record.masters),
    )


def announce(seen: Observed, members: Sequence[int], count: int) -> Plan:
    """Plan to give every node the new list of masters."""
    spec = _spec(seen, members, count)
    jobs = _follow_jobs(seen, spec, seen.masters)
    if seen.rotated_at:
        servers, settings = membership.running(seen.masters), {"issued_at": seen.rotated_at}
        jobs.append(Job("take", "master", servers, ("take-credential",), JOB_SECONDS, (), settings))
    summary = f"tell every node of the {len(members)} masters"
    plan = _in_own_stack(seen, spec, summary, [[_check_job(seen.masters)], jobs])
    return dataclasses.replace(plan, repeats_logins=bool(seen.rotated_at))


def finish(seen: Observed, members: Sequence[int], count: int) -> Plan:
    """Plan to delete the Nodes of the removed masters, and to record that the resize has ended."""
    record = _record(seen.record, members, count, is_resizing=False)
    settings = {"group": group_jobs.settings(record, record.masters, members, [])}
    servers = membership.running(seen.masters[:1])
    sync = Job("sync", "master", servers, ("sync-nodes",), JOB_SECONDS, settings=settings)
    return Plan(
        summary="delete the Nodes of removed masters",
        stack_name=record.stack_name(record.masters),
        spec=_spec(seen, members, count),
        stages=[Stage([sync], masters=_masters(seen, members, range(0)))],
        record=record.part_for(record.masters),
    )


def _check_job(masters: Sequence[Member]) -> Job:
    servers = {each.name: each.server for each in masters if each.server}
    return Job("check", "master", servers, ("check-etcd-member",), JOB_SECONDS)


def _follow_jobs(seen: Observed, spec: ClusterSpec, masters: Sequence[Member]) -> list[Job]:
    """Return the jobs that point the nodes at these masters. A node that is off follows later."""
    settings = {
        "issued_at": int(seen.now.timestamp()),
        "masters": [{"name": each.name, "address": each.addresses[0]} for each in masters],
        "proxy_config": api_proxy.config(spec),
    }
    workers = [each for each in seen.workers if each.server and not each.lost]
    # The role worker has the bundle without secrets.
    job = Job("follow", "worker", {}, ("follow-masters",), UNTIL_TAKEN, (), settings)
    job = dataclasses.replace(job, wait_seconds=JOB_SECONDS)
    off = {each.name: each.server for each in workers if each.server and each.down}
    return [
        dataclasses.replace(job, servers=membership.running([*masters, *workers])),
        dataclasses.replace(job, name="follow_later", servers=off, is_awaited=False),
    ]


def _in_own_stack(
    seen: Observed, spec: ClusterSpec, summary: str, stages: Sequence[Sequence[Job]]
) -> Plan:
    name = f"{spec.prefix}{names.MASTERS}{seen.now:%Y%m%d-%H%M%S}"
    return Plan(summary, name, spec, [Stage([j for j in jobs if j.servers]) for jobs in stages])


def _masters(seen: Observed, members: Sequence[int], new: range) -> Masters:
    return Masters(new, [each.index for each in seen.masters if each.index in members])


def _record(record: Record, members: Sequence[int], count: int, is_resizing: bool) -> Record:
    next_index = max(record.masters.next_index, max(members) + 1)
    masters = dataclasses.replace(record.masters, count=count, next_index=next_index)
    return record.with_groups(
        dataclasses.replace(masters, members=list(members), is_resizing=is_resizing)
    )


def _spec(seen: Observed, members: Sequence[int], count: int) -> ClusterSpec:
    record = _record(seen.record, members, count, is_resizing=True)
    return record.as_spec(record.default_workers, seen.site)
