"""`cluster update`: a resize of the default workers, to the count that Magnum has just saved."""

from __future__ import annotations

from k8s_containerized_driver.clients import magnum_api
from k8s_containerized_driver.clients.magnum_api import Cluster, Context
from k8s_containerized_driver.coordination.operation import queued
from k8s_containerized_driver.coordination.queue import Request
from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.operations import resize
from k8s_containerized_driver.operations.support import running


def update(context: Context, cluster: Cluster) -> None:
    # Magnum does not pass the count. The saved count may come from an overlapping request.
    with magnum_api.locked(cluster.uuid) as current:
        if not current:
            return
        group = current.default_ng_worker
    overlaps = not current.status.endswith("COMPLETE") or group.status.endswith("IN_PROGRESS")
    count = group.node_count
    request = Request("UPDATE", f"update of {group.name}'s node count", [group.uuid], count=count)
    with queued(
        context, cluster, request, **({} if overlaps else {"node_count": count})
    ) as operation:
        if context.project_id != cluster.project_id:
            # Magnum accepts an admin's update, which must not fail a tenant's cluster.
            operation.warnings.append(f"The update was refused. {running.OTHER_PROJECT}")
        elif overlaps:
            raise Refused("Another request came at the same time. Ask again, or use a resize.")
        else:
            stacks = running.wait_for_turn(operation)
            resize.change_group(operation, stacks, group.uuid, resize.Change(count))
