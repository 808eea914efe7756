"""Bringing a group of workers to the count, labels and taints that Magnum has for it."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence

from k8s_containerized_driver.clients import inventory, magnum_api
from k8s_containerized_driver.clients.heat import StackState
from k8s_containerized_driver.clients.magnum_api import Cluster, Context, NodeGroup
from k8s_containerized_driver.clock import now
from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.operations import handover, upgrade_result
from k8s_containerized_driver.operations.support import describe, logins, networks, quotas
from k8s_containerized_driver.rendering import records
from k8s_containerized_driver.rendering.stacks import group_stack, member_list
from k8s_containerized_driver.spec import membership, names
from k8s_containerized_driver.spec.cluster import MAX_TIMEOUT_MINUTES, ClusterSpec

# A request waits for earlier ones, but only for as long as its token lives.
WAIT_SECONDS = 2 * 3600


def update(context: Context, cluster: Cluster) -> None:
    """Carry out `cluster update`, which Magnum also takes from an admin of another project."""
    group = cluster.default_ng_worker
    if context.project_id == cluster.project_id:
        resize(context, cluster, group)
        return
    # Magnum would fail the tenant's cluster for an error, so the refusal goes in status_reason.
    request = handover.Request(context, cluster, [group])
    stack = _stack_of(request, request.stacks().main, group)
    group.status_reason = (
        f"The update to {group.node_count} nodes was refused. {handover.OTHER_PROJECT}"
    )
    group.node_count = records.read(records.GroupState, stack.parameters).count
    group.save()


def resize(
    context: Context, cluster: Cluster, group: NodeGroup, nodes_to_remove: Sequence[str] = ()
) -> None:
    if group.role == "master":
        raise Refused("The number of masters is fixed when a cluster is made.")
    request = handover.Request(context, cluster, [group])
    with request.announced():
        main = request.main_stack()
        if nodes_to_remove:
            _note_removals(request, group, nodes_to_remove)
        reconcile(request, main, group, asked=group.node_count)


def _note_removals(request: handover.Request, group: NodeGroup, entries: Sequence[str]) -> None:
    stack = _stack_of(request, request.stacks().of_group(group), group)
    members = inventory.workers(request.heat, request.cloud, stack).members
    request.removing = membership.resolve(entries, members)
    request.renew()
    # Heat would wait out its timeout for a node that is to go because it does not join.
    if stack.is_busy and any(each.joining and each.name in request.removing for each in members):
        request.heat.cancel(stack)


def reconcile(
    request: handover.Request, main: StackState, asked_of: NodeGroup, asked: int | None = None
) -> None:
    """`asked` is the count of this request, if it is a resize."""
    with request.turn(asked_of, WAIT_SECONDS) as stacks:
        upgrade_result.retire(request, stacks)
        request.renew()
        group = request.current(asked_of)
        stack = _stack_of(request, stacks.of_group(group), group)
        old = records.read(records.GroupState, stack.parameters)
        found = inventory.workers(request.heat, request.cloud, stack)
        remaining = membership.remaining(found.members, handover.removals(group) | request.removing)
        group.node_count = membership.size(group.node_count, asked, len(remaining))
        staying = remaining[: group.node_count]
        leaving = [member for member in found.members if member not in staying]
        born = range(old.next_index, old.next_index + group.node_count - len(staying))

        cluster = magnum_api.stored(request.context, request.cluster) or request.cluster
        spec = describe.running_cluster(request.cloud, cluster, main, group, group.labels)
        applied = stack.state == "COMPLETE"
        state = group_stack.next_state(spec, old, group.node_count, len(born), applied)
        # A resize of a healthy cluster to the count that it has asks for the Nodes to be put right.
        tidy = asked == old.count and request.cluster.status.endswith("COMPLETE")
        remarked = state.marks != old.marks
        if applied and not (leaving or born or remarked or tidy):
            return
        masters = inventory.running(inventory.masters(request.heat, request.cloud, main))
        if remarked and not masters:
            if applied and not (leaving or born):
                raise Refused("No master is running to change the Nodes. Start one, and ask again.")
            state = dataclasses.replace(state, labels=old.labels, taints=old.taints)

        behind_its_back = (
            spec.labels.auto_scaling_enabled
            and (state.count != old.count or not applied)
            and not logins.is_autoscaler(request.cloud, cluster.uuid)
        )
        change = group_stack.Change(
            state,
            members=[found.listed[index] for index in sorted(each.index for each in staying)],
            files={},
            masters=masters,
            drain=any(not member.down for member in leaving),
            sync=bool(leaving) or remarked or tidy or not applied,
            restart_autoscaler=behind_its_back,
            dead=[member.name for member in leaving if member.down],
            group_names=[each.name for each in cluster.nodegroups],
        )
        template = request.heat.template(stack)
        inventory.check_images(request.cloud, _images(stack, template["resources"], change.members))
        if born:
            networks.check_port_security(request.cloud, spec)
            spec = _within_quotas(request, spec, stack, found, len(born), bool(leaving))
            change = _with_newborn(request, spec, change, born, found)
        request.heat.update(stack, group_stack.changed(spec, template, change))


def _within_quotas(
    request: handover.Request,
    spec: ClusterSpec,
    stack: StackState,
    existing: inventory.Roster,
    count: int,
    replacing: bool,
) -> ClusterSpec:
    # The server group has the policy that it was made with, whatever the option says now.
    site = dataclasses.replace(spec.site, affinity_policy=stack.parameters["affinity_policy"])
    spec = dataclasses.replace(spec, site=site)
    if logins.is_autoscaler(request.cloud, spec.uuid):
        # The autoscaler never sees a refusal. It learns of a quota only from a worker that fails.
        return quotas.fit_server_group(request.cloud, spec, existing.server_group_id)
    return quotas.fit_workers(request.cloud, spec, count, existing.server_group_id, replacing)


def _with_newborn(
    request: handover.Request,
    spec: ClusterSpec,
    change: group_stack.Change,
    indexes: range,
    existing: inventory.Roster,
) -> group_stack.Change:
    # Their deadlines count from now, but they boot only after the drain.
    delay = math.ceil(spec.labels.node_drain_timeout / 60) + 1 if change.drain else 0
    spec = describe.with_image(request.cloud, spec)
    minutes = min(spec.timeout_minutes + delay, MAX_TIMEOUT_MINUTES)
    spec = dataclasses.replace(spec, timeout_minutes=minutes)
    authority = magnum_api.authorities(request.context, request.cluster).kubernetes
    newborn = member_list.new_members(
        spec, describe.definition(spec), authority, indexes, now(), existing.listed.values()
    )
    members = [*change.members, *newborn.members]
    return dataclasses.replace(change, members=members, files=newborn.files)


def _stack_of(request: handover.Request, listed: StackState | None, group: NodeGroup) -> StackState:
    stack = request.heat.get(listed.id) if listed else None
    if not stack or stack.action == "DELETE":
        raise Refused(f"The node group {group.name} has no stack. Delete it, and make it again.")
    return stack


def _images(
    stack: StackState,
    resources: dict[str, dict[str, dict[str, str]]],
    members: Sequence[member_list.Member],
) -> dict[str, str]:
    found = {str(m.properties["image"]): names.worker(stack.name, m.index) for m in members}
    if master := resources.get("kube_master_0"):
        found[master["properties"]["image"]] = master["properties"]["name"]
    return found
