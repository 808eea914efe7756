"""How far a create, an upgrade or a rotation has come. Each poll reads only the new events."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass, field

from k8s_containerized_driver.clients import reports
from k8s_containerized_driver.clients.heat import Heat, StackState
from k8s_containerized_driver.rendering.stacks import jobs, joining, shards
from k8s_containerized_driver.rendering.stacks.rollout import JOB_PREFIX
from k8s_containerized_driver.spec import names
from k8s_containerized_driver.status import failures

DONE, BUSY = "CREATE_COMPLETE", "CREATE_IN_PROGRESS"
NODE_JOB = re.compile(r"(master|worker)s_\d+")


@dataclass
class _Seen:
    marker: str | None = None
    statuses: dict[str, str] = field(default_factory=dict)
    # These two are looked up once.
    masters: list[str] | None = None
    types: dict[str, str] | None = None

    def refresh(self, heat: Heat, stack_path: str) -> dict[str, str]:
        events = heat.events(stack_path, self.marker)
        self.statuses = self.statuses | {each.resource: each.status for each in events}
        # The last second is read again, since its events may be committed out of order.
        settled = [each for each in events if each.time < events[-1].time]
        self.marker = settled[-1].id if settled else self.marker
        return self.statuses


@functools.lru_cache(maxsize=1000)
def _seen(stack_id: str) -> _Seen:
    """Return what has been read of a stack's events. After a restart they are all read again."""
    return _Seen()


def of_create(heat: Heat, stack: StackState, workers: int) -> str:
    seen = _seen(stack.id)
    own = seen.refresh(heat, stack.path)
    if seen.masters is None:
        seen.masters = [
            n for n in heat.template(stack)["resources"] if failures.master_of(stack, n)
        ]
    started = [(failures.master_of(stack, name), own[name]) for name in seen.masters if name in own]
    ready = sum(status == DONE for _, status in started)
    awaited = sorted(name for name, status in started if name and status == BUSY)
    handle = next((name for name in own if joining.CONFIRMATIONS in name), None)
    indexes = reports.waiting_in(heat.signals(stack, handle)) if handle else None
    ready += 0 if indexes is None else workers - len(indexes)
    if any(map(shards.is_shard, own)):
        booting = range(workers) if indexes is None else indexes
        awaited += [names.worker(stack.name, index) for index in booting]
    others = (name for name, status in own.items() if status == BUSY and name != stack.name)
    awaited += sorted(name for name in others if not name.startswith(("kube_", JOB_PREFIX)))
    waiting = f" Waiting for {failures.listed(awaited)}." if awaited else ""
    return f"{ready} of {workers + len(seen.masters)} nodes are ready.{waiting}"


def of_upgrade(heat: Heat, stack: StackState) -> str:
    deployments, stages = _of_jobs(heat, stack)
    nodes = [status for job, status in deployments if NODE_JOB.fullmatch(job)]
    upgraded = f"{nodes.count(DONE)} of {len(nodes)} nodes and " if nodes else ""
    return f"Upgrading: {upgraded}{stages}"


def of_rotation(heat: Heat, stack: StackState) -> str:
    return f"Rotating the CAs: {_of_jobs(heat, stack)[1]}"


def _of_jobs(heat: Heat, stack: StackState) -> tuple[list[tuple[str, str | None]], str]:
    """Return the name and status of each deployment's job, and the stages' progress in words."""
    seen = _seen(stack.id)
    if seen.types is None:
        # Heat keeps only so many events, and it lists only the resources that it has stored so far.
        seen.statuses = {each.name: each.status for each in heat.resources(stack)}
        seen.types = {n: each["type"] for n, each in heat.template(stack)["resources"].items()}
    statuses = seen.refresh(heat, stack.path)
    parts = (name.partition(jobs.ON) for name in sorted(seen.types))
    deployments = [(job, node) for job, _, node in parts if node]
    stages = [statuses.get(job) for job, kind in seen.types.items() if kind == failures.WAIT]
    awaited = [node for job, node in deployments if statuses.get(job) == BUSY]
    at_work = f" In progress: {failures.listed(awaited)}." if awaited else ""
    done = f"{stages.count(DONE)} of {len(stages)} stages are done.{at_work}"
    return [(job, statuses.get(job)) for job, _ in deployments], done
