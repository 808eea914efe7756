"""Deleting a cluster, from any state. What is missing counts as deleted."""

from __future__ import annotations

import time

from k8s_containerized_driver import magnum_api
from k8s_containerized_driver.errors import DriverError, Refused
from k8s_containerized_driver.magnum_api import Cluster, Context
from k8s_containerized_driver.operations import failures, handover
from k8s_containerized_driver.operations.heat import Heat
from k8s_containerized_driver.operations.stacks import Stacks

WAIT_SECONDS = 3600


def delete_cluster(context: Context, cluster: Cluster) -> None:
    heat = Heat(magnum_api.session(context))
    _refuse_another_drivers(heat, cluster)
    # A request may be on its way to Heat. Either it sees this, or its stack is seen below.
    cluster.status, cluster.status_reason = "DELETE_IN_PROGRESS", None
    cluster.save()
    # The node groups' ports are in the main stack's network and security groups.
    asked: set[str] = set()
    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        stacks = Stacks.of(heat, cluster)
        others = [stack for stack in stacks.by_name.values() if stack != stacks.main]
        if not others:
            break
        for stack in others:
            if stack.id not in asked:
                heat.delete(stack.id)
                asked.add(stack.id)
            elif (stack.action, stack.state) == ("DELETE", "FAILED"):
                raise DriverError(failures.explain(heat, stack))
        if time.monotonic() > deadline:
            raise DriverError(f"Heat has not deleted the stack {others[0].name}. Ask again.")
        time.sleep(handover.POLL_SECONDS)
    if stacks.main:
        heat.delete(stacks.main.id)


def _refuse_another_drivers(heat: Heat, cluster: Cluster) -> None:
    """Magnum hands one over if the operator has mapped its os_distro. Its servers would be lost."""
    stack = heat.get(cluster.stack_id) if cluster.stack_id else None
    is_gone = not stack or (stack.action, stack.state) == ("DELETE", "COMPLETE")
    if stack and not is_gone and "format_version" not in stack.parameters:
        raise Refused(
            f"Another driver made the stack {stack.name}. "
            "Delete it with `openstack stack delete`, and then delete the cluster again."
        )
