"""The resize that a master's healer asks for. fragments/bin/heal-workers chooses the worker."""

from __future__ import annotations

from collections.abc import Sequence

from k8s_containerized_driver import clock
from k8s_containerized_driver.clients.magnum_api import Cluster, Context, NodeGroup
from k8s_containerized_driver.coordination.operation import queued
from k8s_containerized_driver.coordination.queue import Request
from k8s_containerized_driver.operations import resize
from k8s_containerized_driver.operations.support import running


def heal(context: Context, cluster: Cluster, group: NodeGroup, nodes: Sequence[str]) -> None:
    """Ignore the request's count, since a user may have changed it after the healer read it."""
    request = Request("UPDATE", f"healing of {group.name}", [group.uuid])
    with queued(context, cluster, request) as operation:
        now = clock.now().timestamp()
        pending = [each for each in operation.queue().requests if each.is_pending(now)]
        if len(pending) > 1 or not cluster.status.endswith("COMPLETE"):
            operation.warnings.append("Healing replaced no node, because another change was first.")
            return
        stacks = running.wait_for_turn(operation)
        members = running.members(running.workers(operation, stacks, group.uuid))
        named = [each.name for each in members if each.name in nodes]
        operation.warnings.append(
            f"Healing chose to replace {', '.join(named)}, which stayed NotReady."
            if named
            else "Healing found a Node that has no server, and chose to delete it."
        )
        count = stacks.record.groups[group.uuid].count
        resize.change_group(operation, stacks, group.uuid, resize.Change(count, named))
