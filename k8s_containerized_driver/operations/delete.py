"""Deleting a cluster, from any state. What is missing counts as deleted."""

from __future__ import annotations

from k8s_containerized_driver import magnum_api
from k8s_containerized_driver.magnum_api import Cluster, Context
from k8s_containerized_driver.operations.heat import Heat


def delete_cluster(context: Context, cluster: Cluster) -> None:
    heat = Heat(magnum_api.session(context))
    if not cluster.stack_id:
        # A create may be on its way to Heat. Either it sees this, or its stack is seen below.
        cluster.status = "DELETE_IN_PROGRESS"
        cluster.save()
        cluster.stack_id = next((stack.id for stack in heat.of_cluster(cluster.uuid)), None)
    if cluster.stack_id:
        heat.delete(cluster.stack_id)
    else:
        cluster.obj_reset_changes()
