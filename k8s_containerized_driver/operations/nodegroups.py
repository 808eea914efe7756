"""Node groups. Each but the two default ones has a stack of its own."""

from __future__ import annotations

import contextlib

from oslo_log import log

from k8s_containerized_driver.clients import magnum_api
from k8s_containerized_driver.clients.magnum_api import Cluster, Context, NodeGroup
from k8s_containerized_driver.clock import now
from k8s_containerized_driver.errors import DriverError, Refused
from k8s_containerized_driver.operations import handover, resize, upgrade_result
from k8s_containerized_driver.operations.support import describe, networks, quotas
from k8s_containerized_driver.rendering import records
from k8s_containerized_driver.rendering.stacks import group_stack, member_list
from k8s_containerized_driver.spec import label_parsing, labels, labels_and_taints, upgrade_rules

LOG = log.getLogger(__name__)


def create(context: Context, cluster: Cluster, group: NodeGroup) -> None:
    request = handover.Request(context, cluster, [group], "CREATE")
    with request.announced():
        main = request.main_stack()
        before = label_parsing.tidy(_current(request).labels)
        given = label_parsing.tidy(group.labels or {})
        own = {name: text for name, text in given.items() if before.get(name) != text}
        with request.turn(None, resize.WAIT_SECONDS) as stacks:
            upgrade_result.retire(request, stacks)
            # An upgrade may have ended since the request was made.
            current = _current(request)
            group.labels = label_parsing.tidy(current.labels) | own
            inherited = labels.DECLARED.keys() - own.keys()
            parsed = describe.parse_labels(group.labels, in_use=inherited, stored=current.labels)
            wanted = labels.fixed(parsed.labels)
            upgrade_rules.check_fixed_labels(
                records.read(records.Shape, main.parameters).fixed_labels,
                {name: text for name, text in wanted.items() if name in own},
            )
            spec = describe.running_cluster(request.cloud, current, main, group, group.labels)
            kube_tag = spec.labels.kube_tag
            upgrade_rules.check_group(group.name, kube_tag, current.labels["kube_tag"])
            spec = describe.with_image(request.cloud, spec)
            networks.check_port_security(request.cloud, spec)
            spec = quotas.fit_group(request.cloud, spec)
            authority = magnum_api.authorities(context, cluster).kubernetes
            newborn = member_list.new_members(
                spec, describe.definition(spec), authority, range(group.node_count), now()
            )
            placement = request.heat.outputs(main.id)["worker_placement"]
            stack = group_stack.new(spec, newborn, placement, records.GroupState.of(spec, own))
            group.version = kube_tag[: magnum_api.VERSION_LENGTH]
            group.save()
            request.renew()
            group.stack_id = request.heat.create(stack, cluster.uuid)
            group.save()


def update(context: Context, cluster: Cluster, group: NodeGroup) -> None:
    request = handover.Request(context, cluster, [group])
    with request.announced():
        before, marks = magnum_api.node_marks(request.current(group)), magnum_api.node_marks(group)
        try:
            wanted = labels_and_taints.labels(marks.get("node_labels"))
            taints = [
                each.as_object() for each in labels_and_taints.taints(marks.get("node_taints"))
            ]
        except Refused:
            # Magnum saves the group even after an error.
            for name, value in before.items():
                group[name] = value
            raise
        group.save()
        listed = request.stacks().of_group(group)
        stack = request.heat.get(listed.id) if listed and group.role != "master" else None
        if not stack:
            return
        # Heat's record and not Magnum's, which also has what an earlier request failed to apply.
        has = records.read(records.GroupState, stack.parameters).marks
        # A change of only min_node_count or max_node_count is nothing to Heat.
        if has != (wanted, taints) or (stack.action, stack.state) == ("UPDATE", "FAILED"):
            resize.reconcile(request, request.main_stack(), group)


def delete(context: Context, cluster: Cluster, group: NodeGroup) -> None:
    """A resize to no nodes, which drains them and deletes their Nodes, and then the stack."""
    request = handover.Request(context, cluster, [group], "DELETE")
    with request.announced():
        stack = request.stacks().of_group(group)
        if not stack:
            return
        if stack.action != "DELETE":
            try:
                if stack.is_busy:
                    request.heat.cancel(stack)
                _empty(request, group)
            except DriverError as error:
                LOG.warning("Node group %s is deleted undrained: %s", group.uuid, error)
        request.heat.delete(stack.id)
        # Until Heat shows it, the poller would take the last update's end for this one's.
        with contextlib.suppress(Refused):
            request.wait_until("Heat to begin", lambda: _is_going(request, group), 60)


def _empty(request: handover.Request, group: NodeGroup) -> None:
    emptied = request.current(group)
    emptied.node_count = 0
    emptied.save()
    resize.reconcile(request, request.main_stack(), group)
    request.wait_until(
        "the group's nodes to be removed",
        lambda: (
            not (stack := request.stacks().of_group(group)) or not request.heat.is_at_work(stack)
        ),
        resize.WAIT_SECONDS,
    )


def _is_going(request: handover.Request, group: NodeGroup) -> bool:
    stack = request.stacks().of_group(group)
    return not stack or stack.action == "DELETE"


def _current(request: handover.Request) -> Cluster:
    """Not the one that Magnum passed, into whose labels some releases leak the group's."""
    if found := magnum_api.stored(request.context, request.cluster):
        return found
    raise handover.Overtaken
