"""Creating a further node group, which has a stack of its own."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

from k8s_containerized_driver.clients.magnum_api import Cluster, Context, NodeGroup
from k8s_containerized_driver.coordination.operation import queued
from k8s_containerized_driver.coordination.queue import Request
from k8s_containerized_driver.operations import rollout, teardown
from k8s_containerized_driver.operations.support import describe, running
from k8s_containerized_driver.spec import label_parsing, labels, upgrade_rules
from k8s_containerized_driver.spec.cluster import Group, Site
from k8s_containerized_driver.spec.plan import Plan, Servers, Stage
from k8s_containerized_driver.spec.record import GroupRecord, Record, Settings


def create_nodegroup(context: Context, cluster: Cluster, group: NodeGroup) -> None:
    request = Request("CREATE", f"create of the node group {group.name}", [group.uuid])
    with queued(context, cluster, request) as operation:
        stacks = running.wait_for_turn(operation)
        teardown.delete_finished_upgrades(operation, stacks)
        template = running.template(stacks)
        # Magnum copies the image of the template that the cluster had when the request came.
        is_copy = group.image_id == cluster.cluster_template.image_id
        asked = describe.node_group(group, template.image_id if is_copy else group.image_id)
        # Some Magnum releases leak the group's labels into `cluster`, so use the database's copy.
        own = own_labels(stacks.record, group.labels or {}, stacks.cluster.labels or {})
        chosen = plan(stacks.record, asked, own, describe.site(operation.cloud, template))
        group.stack_id = rollout.run(operation, chosen, stacks)


def own_labels(
    record: Record, given: Mapping[str, str], clusters: Mapping[str, str]
) -> dict[str, str]:
    """Return the labels that the group asks for itself.

    Magnum may have copied in the labels that the cluster was made with, which an upgrade outdates.
    """
    if given.keys() >= clusters.keys():
        given = {name: text for name, text in given.items() if clusters.get(name) != text}
    masters = record.masters.settings
    inherited = masters.labels | {"kube_tag": masters.kube_tag}
    return {n: text for n, text in label_parsing.tidy(given).items() if inherited.get(n) != text}


def plan(record: Record, asked: Group, own: Mapping[str, str], site: Site) -> Plan:
    masters = record.masters.settings
    upgrade_rules.check_group_labels(masters, own)
    inherited = label_parsing.tidy(masters.effective_labels)
    in_use = labels.DECLARED.keys() - own.keys()
    parsed = label_parsing.parse(
        label_parsing.overridden(inherited, own), None, None, in_use, inherited
    )
    upgrade_rules.check_group(asked.name, parsed.labels.kube_tag, masters.kube_tag)
    settings = Settings.of(
        0, masters.template, asked.image, {**masters.labels, **own}, parsed.labels
    )
    group = dataclasses.replace(
        GroupRecord.new(str(asked.uuid), asked, settings),
        own_labels={name: text for name, text in own.items() if name in labels.DECLARED},
        has_own_image=asked.image != masters.image,
    )
    record = record.with_groups(group)
    return Plan(
        summary=f"create {group.count} workers of {group.name} with Kubernetes {settings.kube_tag}",
        stack_name=record.stack_name(group),
        spec=record.as_spec(group, site),
        stages=[Stage(servers=Servers(range(group.count)))],
        record=record.part_for(group),
        warnings=parsed.warnings,
    )
