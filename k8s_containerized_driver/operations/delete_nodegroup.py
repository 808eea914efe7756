"""Deleting a node group: a resize to zero, which drains the nodes, and then the stack's delete."""

from __future__ import annotations

from k8s_containerized_driver.clients.magnum_api import Cluster, Context, NodeGroup
from k8s_containerized_driver.coordination.operation import Dropped, Operation, queued
from k8s_containerized_driver.coordination.queue import Request
from k8s_containerized_driver.errors import DriverError
from k8s_containerized_driver.operations import resize, teardown
from k8s_containerized_driver.operations.support import running
from k8s_containerized_driver.spec.plan import Teardown


def delete_nodegroup(context: Context, cluster: Cluster, group: NodeGroup) -> None:
    request = Request("DELETE", f"delete of the node group {group.name}", [group.uuid])
    with queued(context, cluster, request) as operation:
        if not (own := operation.wait_for_turn().all_of_group(group.uuid)):
            return
        stack = own[0]
        if stack.action != "DELETE":
            try:
                for each in own:
                    if each.is_busy and each.action != "DELETE":
                        operation.heat.cancel(each)
                _wait_until_idle(operation, stack.name)
                stacks = running.wait_for_turn(operation)
                resize.change_group(operation, stacks, group.uuid, resize.Change(count=0))
                _wait_until_idle(operation, stack.name)
            except Dropped:
                raise
            except DriverError as error:
                operation.log(f"The node group is deleted without a drain. {error}")
        # The first stack goes last, since the group counts as deleted when that one is gone.
        later = [each.name for each in operation.stacks().all_of_group(group.uuid)[1:]]
        teardown.run(operation, Teardown([later, [stack.name]]))


def _wait_until_idle(operation: Operation, stack_name: str) -> None:
    operation.wait_until("Heat to be idle", lambda: operation.is_heat_idle([stack_name]))
