"""Upgrading the servers in place, by a stack of jobs. A refusal changes nothing."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from k8s_containerized_driver import clock
from k8s_containerized_driver.clients import inventory, magnum_api
from k8s_containerized_driver.clients.magnum_api import Cluster, ClusterTemplate, Context, NodeGroup
from k8s_containerized_driver.coordination.operation import queued
from k8s_containerized_driver.coordination.queue import Request
from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.operations import rollout, teardown
from k8s_containerized_driver.operations.support import describe, running
from k8s_containerized_driver.spec import (
    images,
    label_parsing,
    labels,
    membership,
    names,
    releases,
    template_fields,
)
from k8s_containerized_driver.spec import upgrade_rules as rules
from k8s_containerized_driver.spec.cluster import Site
from k8s_containerized_driver.spec.membership import Member
from k8s_containerized_driver.spec.options import checks
from k8s_containerized_driver.spec.plan import Job, Plan, Stage
from k8s_containerized_driver.spec.record import GroupRecord, Record, Settings

# Magnum's API waits for the answer, by default for a minute.
WAIT_SECONDS = 15
CHECK_SECONDS = 900
STAGE_SECONDS = 600
CHECK_WORKER = ("check-node", "trust-cloud", "trust-registries", "pull-images")
CHECK_MASTER = ("check-control-plane", *CHECK_WORKER)
CONTROL_PLANE = ("snapshot-etcd", "upgrade-control-plane")
NODE = ("check-masters-version", "drain-self", "upgrade-node", "wait-until-ready", "uncordon-self")
UNDO = ("roll-back", "uncordon-self")
ADD_ONS = ("apply-manifests", "wait-for-add-ons")


@dataclass(frozen=True)
class Target:
    """What one upgrade asks for."""

    # A default group stands for the masters and the default workers together.
    group_uuid: str
    # The fields of the cluster's template and of the new one.
    old_template: Mapping[str, Any]
    new_template: Mapping[str, Any]
    batch_size: int = 1
    # The operator's defaults for labels.
    defaults: Mapping[str, str] = dataclasses.field(default_factory=dict)


@dataclass(frozen=True)
class Observed:
    masters: Sequence[Member]
    workers: Sequence[Member]
    # The newest version that a master has reported. After a failed upgrade the record's is older.
    masters_version: str | None = None


def upgrade(
    context: Context,
    cluster: Cluster,
    template: ClusterTemplate,
    max_batch_size: int | None,
    group: NodeGroup,
) -> None:
    groups = [cluster.default_ng_master, cluster.default_ng_worker] if group.is_default else [group]
    summary = f"upgrade of {group.name} to the template {template.uuid}"
    request = Request("UPDATE", summary, [g.uuid for g in groups], exclusive=True, synchronous=True)
    with queued(context, cluster, request) as operation:
        heat, cloud = operation.heat, operation.cloud
        stacks = running.wait_for_turn(operation, WAIT_SECONDS)
        running.refuse_if_masters_are_resizing(stacks)
        target = Target(
            groups[-1].uuid,
            running.template(stacks).as_dict(),
            template.as_dict(),
            max_batch_size if isinstance(max_batch_size, int) else 1,
            magnum_api.label_defaults(),
        )
        main, own = running.main_stack(stacks), running.group_stack(stacks, target.group_uuid)
        observed = Observed(
            inventory.masters(heat, cloud, main) if group.is_default else [],
            inventory.workers(heat, cloud, own).members,
            stacks.cluster.coe_version,
        )
        name = f"{stacks.main_name}{names.UPGRADE}{clock.now():%Y%m%d-%H%M%S}"
        chosen = plan(stacks.record, target, observed, describe.site(cloud, template), name)
        cloud.glance.bootable(chosen.spec.workers.image)
        teardown.delete_finished_upgrades(operation, stacks)
        rollout.run(operation, chosen, stacks)


def plan(record: Record, target: Target, seen: Observed, site: Site, stack_name: str) -> Plan:
    if target.batch_size < 1:
        raise Refused(f"max_batch_size is {target.batch_size}; it must be at least 1.")
    group = record.groups[target.group_uuid]
    newest = max(seen.masters_version or "", record.masters.settings.kube_tag, key=releases.numbers)
    if group.is_default:
        settings, warnings = _settings_of_cluster(record, target, newest)
        covered = [record.masters, group]
    else:
        settings, warnings = _settings_of_group(record, group)
        covered = [group]
    if down := [each.name for each in (*seen.masters, *seen.workers) if each.down or each.lost]:
        raise Refused(
            f"An upgrade needs every node, and these are not running: {', '.join(down[:10])}. "
            "Start them, or replace them with a resize that names them in --nodes-to-remove."
        )
    upgraded = [dataclasses.replace(each, settings=settings) for each in covered]
    spec = record.with_groups(*upgraded).as_spec(upgraded[-1], site)
    # Only a create refuses these, so that a cluster that has the flag can still be upgraded.
    warnings += checks.leader_election_problems(spec.labels, len(seen.masters))
    masters, workers = membership.running(seen.masters), membership.running(seen.workers)
    return Plan(
        summary=f"upgrade {len(masters)} masters and {len(workers)} workers of {group.name} "
        f"to Kubernetes {settings.kube_tag}",
        stack_name=stack_name,
        spec=spec,
        stages=list(_stages(masters, workers, target.batch_size, spec.labels.node_drain_timeout)),
        record=Record(record.cluster, {}).with_groups(*upgraded),
        warnings=warnings,
        replaces_bundles=True,
        masters_version=newest,
    )


def _settings_of_cluster(record: Record, target: Target, newest: str) -> tuple[Settings, list[str]]:
    current, old, new = record.masters.settings, target.old_template, target.new_template
    warnings = [*rules.check_templates(old, new), *template_fields.check(new)]
    given, notes = rules.merged_labels(
        current, old["labels"] or {}, new["labels"] or {}, target.defaults
    )
    has_kube_tag = "kube_tag" in given
    if not has_kube_tag and old["uuid"] == new["uuid"]:
        given["kube_tag"] = current.kube_tag
    rules.check_fixed_labels(current, given)
    parsed = label_parsing.parse_running(
        given, current.effective_labels, target.defaults, current.labels, new["labels"]
    )
    before, after = labels.read_all(current.effective_labels), parsed.labels
    warnings += [*notes, *parsed.warnings, *rules.check_api_server(before, after)]
    if after.kube_tag != current.kube_tag:
        releases.refuse_if_retired(after.kube_tag)
        if not has_kube_tag:
            warnings.append(
                f"The template has no kube_tag, so the default {after.kube_tag} applies."
            )
    rules.check_kubernetes(current.kube_tag, newest, after.kube_tag)
    rules.check_etcd(before.etcd_tag, images.etcd_tag(before), images.etcd_tag(after))
    others = [each for each in record.groups.values() if not each.is_default]
    for other in others:
        rules.check_group(other.name, other.settings.kube_tag, after.kube_tag)
    if behind := [each.name for each in others if each.settings.kube_tag != after.kube_tag]:
        warnings.append(
            f"Upgrade these node groups too, each with --nodegroup: {', '.join(behind)}."
        )
    return Settings.of(current.generation + 1, new["uuid"], new["image_id"], given, after), warnings


def _settings_of_group(record: Record, group: GroupRecord) -> tuple[Settings, list[str]]:
    """Return the cluster's settings for a non-default node group, with the group's overrides."""
    masters, current = record.masters.settings, group.settings
    rules.check_kubernetes(masters.kube_tag, current.kube_tag, masters.kube_tag)
    own = group.own_labels | {"kube_tag": masters.kube_tag}
    given = label_parsing.tidy(masters.effective_labels) | own
    parsed = label_parsing.parse_running(given, masters.effective_labels, {}, stored=given)
    image = current.image if group.has_own_image else masters.image
    new = Settings.of(
        current.generation + 1, masters.template, image, masters.labels | own, parsed.labels
    )
    return new, list(parsed.warnings)


def _stages(
    masters: Mapping[str, str], workers: Mapping[str, str], batch_size: int, drain_seconds: int
) -> Iterator[Stage]:
    first = [
        Job("check_masters", "master", masters, CHECK_MASTER, CHECK_SECONDS),
        Job("check_workers", "worker", workers, CHECK_WORKER, CHECK_SECONDS),
    ]
    yield Stage([job for job in first if job.servers])
    one_by_one = _batches(masters, 1)
    for number, one in enumerate(one_by_one):
        job = Job(f"control_plane_{number}", "master", one, CONTROL_PLANE, STAGE_SECONDS, UNDO[:1])
        yield Stage([dataclasses.replace(job, reports_masters_version=True)])
    # Upgrade a master's kubelet after all control planes, since it may call any API server.
    for role, batches in (("master", one_by_one), ("worker", _batches(workers, batch_size))):
        for number, batch in enumerate(batches):
            seconds = STAGE_SECONDS + drain_seconds
            yield Stage([Job(f"{role}s_{number}", role, batch, NODE, seconds, UNDO)])
    if masters:
        yield Stage([Job("add_ons", "master", one_by_one[0], ADD_ONS, STAGE_SECONDS)])


def _batches(servers: Mapping[str, str], size: int) -> list[dict[str, str]]:
    items = list(servers.items())
    return [dict(items[start : start + size]) for start in range(0, len(items), size)]
