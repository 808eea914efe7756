"""Updating a node group's labels and taints. Its limits concern only Magnum and the autoscaler."""

from __future__ import annotations

from k8s_containerized_driver.clients.magnum_api import Cluster, Context, NodeGroup
from k8s_containerized_driver.coordination.operation import accept
from k8s_containerized_driver.coordination.queue import Request
from k8s_containerized_driver.operations import resize
from k8s_containerized_driver.spec import labels_and_taints

PATCHABLE = {"min_node_count", "max_node_count", "node_labels", "node_taints"}


def update_nodegroup(context: Context, cluster: Cluster, group: NodeGroup) -> None:
    patch = {name: group[name] for name in PATCHABLE & group.obj_what_changed()}
    # Or Magnum would save the patch again when this returns, over that of a later request.
    group.obj_reset_changes()
    # Repeating an update that failed in Heat patches nothing, and must try again all the same.
    retries = any(g.uuid == group.uuid and g.status == "UPDATE_FAILED" for g in cluster.nodegroups)
    request = Request("UPDATE", f"update of the node group {group.name}", [group.uuid])
    with accept(context, cluster, request, **patch) as operation:
        labels, taints = None, None
        if "node_labels" in patch:
            labels = labels_and_taints.labels(patch["node_labels"])
        if "node_taints" in patch:
            taints = [each.as_object() for each in labels_and_taints.taints(patch["node_taints"])]
        if group.role != "master" and (retries or (labels, taints) != (None, None)):
            change = resize.Change(node_labels=labels, node_taints=taints)
            resize.change_group(operation, group.uuid, change)
