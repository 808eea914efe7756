"""Replacing the servers whose image or flavor is outdated, after an upgrade that asks for it.

Magnum's API waits for an upgrade's answer, so this is a request of its own, in another thread. Each
new server must be ready before an old one is drained. Another upgrade goes on where this stopped.
"""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence

from k8s_containerized_driver import clock
from k8s_containerized_driver.clients.stacks import Stacks
from k8s_containerized_driver.coordination.operation import Operation, queued
from k8s_containerized_driver.coordination.queue import Request
from k8s_containerized_driver.operations import resize, resize_masters
from k8s_containerized_driver.operations.resize_masters import Step
from k8s_containerized_driver.operations.support import master_plans as plans
from k8s_containerized_driver.operations.support import quotas, running
from k8s_containerized_driver.rendering.stacks import master_list
from k8s_containerized_driver.spec import names
from k8s_containerized_driver.spec.cluster import ClusterSpec
from k8s_containerized_driver.spec.membership import Build
from k8s_containerized_driver.spec.record import GroupRecord
from k8s_containerized_driver.status import remedies


def outdated(builds: Mapping[int, Build], image: str, flavor: str) -> list[int]:
    """Return the indexes of the servers to replace. `image` is an ID."""
    return [index for index, each in sorted(builds.items()) if each != Build(image, flavor)]


def check(operation: Operation, spec: ClusterSpec, masters: int, workers: int) -> None:
    """Refuse now if a flavor is missing, or the quotas cannot hold that many spare servers."""
    cloud = operation.cloud
    if masters:
        cloud.nova.flavor(spec.masters.flavor)
        quotas.fit_masters(cloud, spec, range(1, 1 + masters), None, quotas.SPARE)
    if workers:
        cloud.nova.flavor(spec.workers.flavor)
        quotas.fit_workers(cloud, spec, workers, None, quotas.SPARE)


def start(upgrade: Operation, workers: GroupRecord, batch_size: int) -> None:
    """Queue the replacement behind the upgrade that gives `workers` their settings."""
    remedy = remedies.upgrade_again(upgrade.cluster.uuid, workers, workers.settings.template)
    request = Request(
        "UPDATE",
        "replacement of the servers",
        upgrade.request.groups,
        exclusive=True,
        progress="Waiting for the upgrade, before the servers are replaced.",
        remedy=remedy,
    )
    until_done = contextlib.ExitStack()
    operation = until_done.enter_context(queued(upgrade.context, upgrade.cluster, request))

    def replace() -> None:
        with until_done:
            stacks = running.wait_for_turn(operation)
            # If the upgrade has failed, its own stack reports that.
            if stacks.record.groups[workers.uuid].settings == workers.settings:
                if workers.is_default:
                    _replace_masters(operation, stacks)
                _replace_workers(operation, workers, batch_size)

    clock.in_background(replace)


def _replace_masters(operation: Operation, stacks: Stacks) -> None:
    stacks = resize_masters.wait_for_boots(operation, stacks)
    masters = stacks.record.masters
    image = operation.cloud.glance.bootable(masters.settings.image)
    builds = master_list.builds(operation.heat.template(running.main_stack(stacks)))
    if old := outdated(builds, image.id, masters.flavor):
        seen = resize_masters.observe(operation, stacks)
        resize_masters.carry_out(operation, master_steps(seen, old))


def master_steps(seen: plans.Observed, old: Sequence[int]) -> list[Step]:
    """Return the steps that replace these masters one at a time."""
    recorded = seen.record.masters
    # The oldest master goes last, so that the API's floating IP moves only once. A master whose
    # fixed address is the API's goes first, because the next new master takes over its port.
    order = sorted(old, key=lambda index: (index != seen.api_master, -index))
    if order == [seen.api_master]:
        order.append(recorded.next_index)
    return resize_masters.one_by_one(recorded.master_indexes, order, recorded.next_index, True)


def _replace_workers(operation: Operation, group: GroupRecord, batch_size: int) -> None:
    stacks = operation.stacks()
    stack = running.group_stack(stacks, group.uuid)
    image = operation.cloud.glance.bootable(group.settings.image)
    builds = running.builds(running.workers(operation, stacks, group.uuid))
    old = outdated(builds, image.id, group.flavor)
    for done in range(0, len(old), batch_size):
        batch = old[done : done + batch_size]
        listed = ", ".join(names.worker(stack.name, index) for index in batch[:5])
        operation.show_progress(f"{done} of {len(old)} workers are replaced. Replacing {listed}.")
        for change in (resize.Change(succeeded=batch), resize.Change()):
            resize.change_group(operation, operation.stacks(), group.uuid, change, wait=True)
