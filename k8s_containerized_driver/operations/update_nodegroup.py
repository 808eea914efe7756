"""Updating a node group's labels and taints. Its limits concern only Magnum and the autoscaler."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from k8s_containerized_driver.clients import magnum_api
from k8s_containerized_driver.clients.magnum_api import Cluster, Context, NodeGroup
from k8s_containerized_driver.coordination.operation import queued
from k8s_containerized_driver.coordination.queue import Request
from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.operations import resize
from k8s_containerized_driver.operations.support import running
from k8s_containerized_driver.spec import labels_and_taints

PATCHABLE = {"min_node_count", "max_node_count", "node_labels", "node_taints"}


def update_nodegroup(context: Context, cluster: Cluster, group: NodeGroup) -> None:
    patch = {name: group[name] for name in PATCHABLE & group.obj_what_changed()}
    # Otherwise Magnum would save the patch when this returns, even over that of a later request.
    group.obj_reset_changes()
    refusal = None
    try:
        _change_to(patch)
    except Refused as error:
        refusal, patch = error, {}
    # A repeat of a failed update has an empty patch, but must still update the stack.
    is_retry = any(g.uuid == group.uuid and g.status == "UPDATE_FAILED" for g in cluster.nodegroups)
    request = Request("UPDATE", f"update of the node group {group.name}", [group.uuid])
    with queued(context, cluster, request, **patch) as operation:
        if refusal:
            raise refusal
        if group.role == "master" or not (
            is_retry or patch.keys() & {"node_labels", "node_taints"}
        ):
            return
        stacks = running.wait_for_turn(operation)
        unconfirmed = running.unconfirmed_stacks(operation, stacks, group.uuid)
        has = stacks.record.groups[group.uuid]
        # The row has the patches of all queued updates, so one change of the stack serves them all.
        row = next(each for each in stacks.groups if each.uuid == group.uuid)
        change = _change_to(magnum_api.labels_and_taints(row))
        is_applied = (change.node_labels, change.node_taints) == (has.node_labels, has.node_taints)
        is_complete = all(each.state == "COMPLETE" for each in stacks.all_of_group(group.uuid))
        if unconfirmed or not (is_applied and is_complete):
            resize.change_group(operation, stacks, group.uuid, change)


def _change_to(fields: Mapping[str, Any]) -> resize.Change:
    return resize.Change(
        node_labels=labels_and_taints.labels(fields.get("node_labels")),
        node_taints=[t.as_object() for t in labels_and_taints.taints(fields.get("node_taints"))],
    )
