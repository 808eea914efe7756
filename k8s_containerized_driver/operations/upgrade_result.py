"""Writing what an upgrade achieved into Magnum's records."""

from __future__ import annotations

import contextlib

from k8s_containerized_driver.clients import magnum_api, nodes
from k8s_containerized_driver.clients.heat import Heat, StackState
from k8s_containerized_driver.clients.magnum_api import Cluster, Context
from k8s_containerized_driver.clients.stacks import Stacks
from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.operations import handover
from k8s_containerized_driver.rendering import records
from k8s_containerized_driver.spec import releases


def record(context: Context, heat: Heat, asked_of: Cluster, stack: StackState) -> None:
    """For a stack that has ended. It may be done twice, and touches no status."""
    result = records.read(records.Upgraded, stack.parameters)
    reports = heat.outputs(stack.id).get("masters_reports") or []
    if not (cluster := magnum_api.stored(context, asked_of)):
        return
    # Also after a failure: no later upgrade may go below what some master runs.
    if versions := list(filter(None, map(nodes.reported_version, reports))):
        cluster.coe_version = max(versions, key=releases.numbers)
    if stack.state == "COMPLETE":
        for group in cluster.nodegroups:
            if group.uuid in result.group_labels:
                group.labels, group.image_id = result.group_labels[group.uuid], result.image
                group.version = result.kube_tag[: magnum_api.VERSION_LENGTH]
                group.save()
        if result.template:
            cluster.labels = result.cluster_labels
            # Nothing kept it from being deleted while the upgrade ran.
            if magnum_api.template_exists(context, result.template):
                cluster.cluster_template_id = result.template
    cluster.save()


def retire(request: handover.Request, stacks: Stacks) -> None:
    """Deletes the last upgrade's stack, which the poller may not have seen end."""
    if not stacks.upgrade or not (stack := request.heat.get(stacks.upgrade.id)):
        return
    record(request.context, request.heat, request.cluster, stack)
    # Nobody has been told of this failure yet.
    if request.waited_for_upgrade and stack.state != "COMPLETE":
        return
    request.heat.delete(stack.id)
    with contextlib.suppress(Refused):
        request.wait_until("Heat to begin", lambda: not request.stacks().upgrade, 20)
