"""The plans of a resize of the masters. resize_masters.py puts them in order."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from k8s_containerized_driver.operations.support import group_jobs
from k8s_containerized_driver.rendering.node.services import api_proxy
from k8s_containerized_driver.spec import membership, names
from k8s_containerized_driver.spec.cluster import ClusterSpec, Site
from k8s_containerized_driver.spec.membership import Member
from k8s_containerized_driver.spec.plan import UNTIL_TAKEN, Job, Masters, Plan, Stage
from k8s_containerized_driver.spec.record import Record

JOB_SECONDS = 180
# The masters ring the workers one after another.
RING_SECONDS = 2
SHRINK_SECONDS = 420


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
    # Whether the last update of the cluster's stack completed.
    is_complete: bool = True
    has_unfinished_rotation: bool = False
    # The newest version that a master has reported. After a failed upgrade the record's is older.
    masters_version: str = ""


@dataclass(frozen=True)
class Goal:
    """What one step works towards. Masters are given by their indexes."""

    # The count that the request asks for.
    count: int
    # The masters that serve the cluster after this step.
    members: Sequence[int]
    # The masters that the request removes, in this step or in a later one.
    leaving: Sequence[int]
    # Whether the step fails if a master cannot be drained in time.
    must_drain: bool = False


def check(seen: Observed, goal: Goal) -> Plan:
    return _in_own_stack(seen, goal, "check the masters that stay", [[_check_job(seen, goal)]])


def mark_leavers(seen: Observed, goal: Goal) -> Plan:
    """Plan to record who leaves, and to take those masters away from the API's address."""
    everyone = [each.index for each in seen.masters]
    return _in_main_stack(
        seen,
        dataclasses.replace(goal, members=everyone),
        "point the API's address at the masters that stay",
        Masters(range(0), everyone, serving=goal.members),
    )


def retire(seen: Observed, goal: Goal) -> Plan:
    """Plan to take the other masters out of service and out of etcd. Their servers stay."""
    spec, staying = spec_of(seen, goal), _members(seen, goal)
    leaving = [each for each in seen.masters if each not in staying]
    first, running = membership.running(staying[:1]), membership.running(leaving)
    settings = {
        "group": group_jobs.settings(seen.record, seen.record.masters, goal.members, leaving),
        "staying": [each.addresses[0] for each in staying],
        "stopping": [each.addresses[0] for each in leaving if not each.down and not each.lost],
        "api_port": spec.api_port,
        "must_drain": goal.must_drain,
    }

    def job(step: str, servers: dict[str, str], seconds: int) -> Job:
        return Job(step.replace("-", "_"), "master", servers, (step,), seconds, settings=settings)

    drain = job("drain-leavers", first, group_jobs.START_SECONDS + spec.labels.node_drain_timeout)
    # A master that is replaced because it hangs would never report.
    stop = dataclasses.replace(job("stop-control-plane", running, JOB_SECONDS), is_awaited=False)
    # The pods of a dead master, such as CoreDNS, move only after five minutes or with its Node.
    alive = [each.index for each in seen.masters if not each.down]
    stages = [
        [_sync_job(seen, goal, alive)] if len(alive) < len(seen.masters) else [],
        [drain] if running else [],
        _follow_jobs(seen, goal),
        [stop, job("shrink-etcd", first, SHRINK_SECONDS)],
    ]
    summary = f"take {', '.join(each.name for each in leaving)} out of etcd"
    return _in_own_stack(seen, goal, summary, stages)


def change_servers(seen: Observed, goal: Goal) -> Plan:
    """Plan to make the new masters, which join etcd as they boot, or to delete retired ones."""
    new = range(seen.record.masters.next_index, max(goal.members) + 1)
    kept = [each.index for each in _members(seen, goal)]
    prefix = seen.record.stack_name(seen.record.masters)
    if new:
        summary = f"add {', '.join(names.master(prefix, index) for index in new)}"
        summary += "" if kept else " with the data of the newest backup"
    else:
        removed = [each.name for each in seen.masters if each.index not in kept]
        summary = f"delete {', '.join(removed)}" if removed else "repeat the failed stack update"
    return _in_main_stack(seen, goal, summary, Masters(new, kept, serving=kept))


def announce(seen: Observed, goal: Goal) -> Plan:
    """Plan to give every node the new list of masters, and to delete the removed masters' Nodes."""
    sync = _sync_job(seen, goal, goal.members)
    stages = [[_check_job(seen, goal)], [*_follow_jobs(seen, goal), sync]]
    return _in_own_stack(seen, goal, "update every node's list of masters", stages)


def finish(seen: Observed, goal: Goal) -> Plan:
    masters = Masters(range(0), goal.members, serving=goal.members, is_final=True)
    return _in_main_stack(seen, goal, "record the end of the resize", masters)


def spec_of(seen: Observed, goal: Goal) -> ClusterSpec:
    record = _record(seen.record, goal, is_resizing=True)
    return record.as_spec(record.default_workers, seen.site)


def _members(seen: Observed, goal: Goal) -> list[Member]:
    return [each for each in seen.masters if each.index in goal.members]


def _check_job(seen: Observed, goal: Goal) -> Job:
    servers = {each.name: each.server for each in _members(seen, goal) if each.server}
    return Job("check", "master", servers, ("check-master",), JOB_SECONDS)


def _sync_job(seen: Observed, goal: Goal, kept_nodes: Sequence[int]) -> Job:
    """Return the job that deletes the Nodes of all other masters."""
    settings = {"group": group_jobs.settings(seen.record, seen.record.masters, kept_nodes, [])}
    first = membership.running(_members(seen, goal)[:1])
    return Job("sync", "master", first, ("sync-nodes",), JOB_SECONDS, settings=settings)


def _follow_jobs(seen: Observed, goal: Goal) -> list[Job]:
    """Return the jobs that point the nodes at these masters. A node that is off follows later."""
    masters = _members(seen, goal)
    settings = {
        "issued_at": int(seen.now.timestamp()),
        "masters": [{"name": each.name, "address": each.addresses[0]} for each in masters],
        "proxy_config": api_proxy.config(spec_of(seen, goal)),
    }
    workers = [each for each in seen.workers if not each.lost]
    servers = membership.running([*masters, *workers])
    job = Job("follow", "master", servers, ("follow-masters",), UNTIL_TAKEN, settings=settings)
    job = dataclasses.replace(job, wait_seconds=JOB_SECONDS + RING_SECONDS * len(workers))
    off = {each.name: each.server for each in workers if each.server and each.down}
    return [job, dataclasses.replace(job, name="follow_later", servers=off, is_awaited=False)]


def _in_own_stack(
    seen: Observed, goal: Goal, summary: str, stages: Sequence[Sequence[Job]]
) -> Plan:
    spec = spec_of(seen, goal)
    name = names.of_jobs(spec.prefix, names.MASTERS, seen.now)
    return Plan(summary, name, spec, [Stage([j for j in jobs if j.servers]) for jobs in stages])


def _in_main_stack(seen: Observed, goal: Goal, summary: str, masters: Masters) -> Plan:
    spec, record = spec_of(seen, goal), _record(seen.record, goal, not masters.is_final)
    stages = [Stage(masters=masters)]
    return Plan(summary, spec.prefix, spec, stages, record.part_for(record.masters))


def _record(record: Record, goal: Goal, is_resizing: bool) -> Record:
    masters = dataclasses.replace(
        record.masters,
        count=goal.count,
        next_index=max(record.masters.next_index, max(goal.members) + 1),
        members=list(goal.members),
        leaving=[index for index in goal.leaving if index in goal.members],
        is_resizing=is_resizing,
    )
    return record.with_groups(masters)
