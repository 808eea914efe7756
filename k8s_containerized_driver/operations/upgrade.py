"""Starting an upgrade. All that can be refused is refused before anything is touched."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

from k8s_containerized_driver.clients import inventory, magnum_api
from k8s_containerized_driver.clients.heat import StackState
from k8s_containerized_driver.clients.magnum_api import Cluster, ClusterTemplate, Context, NodeGroup
from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.operations import handover, upgrade_result
from k8s_containerized_driver.operations.support import describe
from k8s_containerized_driver.rendering import records
from k8s_containerized_driver.rendering.stacks import upgrade_stack
from k8s_containerized_driver.spec import images, label_parsing, labels, releases, template_fields
from k8s_containerized_driver.spec import upgrade_rules as rules
from k8s_containerized_driver.spec.membership import Member

# Magnum's API waits for the answer, by default for a minute.
WAIT_SECONDS = 15
OIDC_ON = {"oidc_enabled": "true"}


@dataclasses.dataclass(frozen=True)
class Target:
    labels: dict[str, str]
    warnings: tuple[str, ...] = ()
    # These apply in place of some of `labels`, and are not stored.
    overrides: dict[str, str] = dataclasses.field(default_factory=dict)


def upgrade(
    context: Context,
    cluster: Cluster,
    template: ClusterTemplate,
    max_batch_size: int | None,
    group: NodeGroup,
) -> None:
    """Either default group stands for both. Any other is brought to its cluster's version."""
    whole = group.is_default
    groups = [cluster.default_ng_master, cluster.default_ng_worker] if whole else [group]
    batch_size = max_batch_size if isinstance(max_batch_size, int) else 1
    if batch_size < 1:
        raise Refused(f"max_batch_size is {batch_size}; it must be at least 1.")
    request = handover.Request(context, cluster, groups)
    main = request.main_stack()
    listed = request.stacks().of_group(groups[-1])
    if not (stack := request.heat.get(listed.id) if listed else None):
        raise Refused(f"The node group {group.name} has no stack to upgrade.")
    target = _of_cluster(cluster, main, template) if whole else _of_group(cluster, stack, group)
    with request.turn(groups[-1], WAIT_SECONDS) as stacks:
        if request.waited_for_upgrade:
            raise Refused("Another upgrade has only just ended. See how it went, and ask again.")
        spec = describe.running_cluster(
            request.cloud, cluster, main, groups[-1], target.labels | target.overrides, template
        )
        spec = dataclasses.replace(spec, warnings=spec.warnings + target.warnings)
        # Later servers get the template's image, unless their group chose another.
        image = template.image_id if whole else group.image_id
        request.cloud.glance.bootable(image)
        group_labels = {each.uuid: target.labels for each in groups}
        if whole:
            group_labels[groups[0].uuid] = rules.masters_labels(target.labels, spec.labels)
        plan = upgrade_stack.Plan(
            masters=_all_up(inventory.masters(request.heat, request.cloud, main)) if whole else {},
            workers=_all_up(inventory.workers(request.heat, request.cloud, stack).members),
            batch_size=batch_size,
            masters_version=cluster.coe_version or cluster.labels["kube_tag"],
            result=records.Upgraded(
                kube_tag=spec.labels.kube_tag,
                image=image,
                group_labels=group_labels,
                template=template.uuid if whole else None,
                cluster_labels=target.labels if whole else None,
            ),
        )
        ca_certificate = magnum_api.ca_certificate(context, cluster)
        rendered = upgrade_stack.render(stacks.name_for_upgrade(), spec, ca_certificate, plan)
        with request.announced():
            upgrade_result.retire(request, stacks)
            request.heat.create(rendered, cluster.uuid)


def _of_cluster(cluster: Cluster, main: StackState, template: ClusterTemplate) -> Target:
    old = cluster.cluster_template
    warnings = rules.check_templates(old.as_dict(), template.as_dict())
    warnings += template_fields.check(template.as_dict())
    merged = rules.merged_labels(cluster.labels, old.labels or {}, template.labels or {})
    before = describe.parse_labels(
        cluster.labels, in_use=labels.DECLARED, stored=cluster.labels
    ).labels
    kept = rules.kept_labels(merged, template.labels or {})
    after = describe.parse_labels(merged, in_use=kept, stored=cluster.labels).labels
    was = labels.fixed(before)
    rules.check_fixed_labels(
        records.read(records.Shape, main.parameters).fixed_labels,
        {name: text for name, text in labels.fixed(after).items() if text != was[name]},
    )
    newest = max(before.kube_tag, cluster.coe_version or "", key=releases.numbers)
    rules.check_kubernetes(before.kube_tag, newest, after.kube_tag)
    warnings += rules.check_api_server(before, after)
    recorded = label_parsing.tidy(cluster.default_ng_master.labels or {}).get("etcd_tag")
    rules.check_etcd(recorded, images.etcd_tag(before), images.etcd_tag(after))
    others = [each for each in cluster.nodegroups if not each.is_default and each.stack_id]
    for other in others:
        rules.check_group(other.name, other.labels["kube_tag"], after.kube_tag)
    if behind := [each.name for each in others if each.labels["kube_tag"] != after.kube_tag]:
        warnings += (f"Upgrade these node groups too, each with --nodegroup: {', '.join(behind)}.",)
    stored = merged | {"kube_tag": after.kube_tag}
    if after.oidc_enabled is False and _keeps_oidc(cluster, template, merged):
        return Target(stored, (*warnings, rules.OIDC_STAYS_ON), OIDC_ON)
    return Target(stored, warnings)


def _keeps_oidc(cluster: Cluster, template: ClusterTemplate, merged: Mapping[str, str]) -> bool:
    """Return whether the masters have a login that oidc_enabled=false would remove unasked."""

    def has_issuer(given: Mapping[str, str]) -> bool:
        on = label_parsing.tidy(given) | OIDC_ON
        parsed = describe.parse_labels(on, in_use=labels.DECLARED, stored=on)
        return bool(parsed.labels.oidc_issuer_url)

    is_unapplied = rules.oidc_off_is_unapplied(
        cluster.default_ng_master.labels or {},
        cluster.cluster_template.labels or {},
        template.labels or {},
    )
    return is_unapplied and has_issuer(cluster.labels) and has_issuer(merged)


def _of_group(cluster: Cluster, stack: StackState, group: NodeGroup) -> Target:
    own = records.read(records.GroupState, stack.parameters).own_labels
    kube_tag = cluster.labels["kube_tag"]
    rules.check_kubernetes(kube_tag, group.labels["kube_tag"], kube_tag)
    return Target(label_parsing.tidy(cluster.labels) | own | {"kube_tag": kube_tag})


def _all_up(members: list[Member]) -> dict[str, str]:
    if unfit := [each.name for each in members if each.down or each.lost]:
        raise Refused(
            f"An upgrade needs every node, and these are not running: {', '.join(unfit[:10])}. "
            "Start them, or remove the workers among them with a resize."
        )
    return inventory.running(members)
