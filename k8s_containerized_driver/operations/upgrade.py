"""Upgrading the servers in place, by a stack of jobs. A refusal changes nothing.

If a label asks for it, replace_servers.py then replaces those with another image or flavor.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from k8s_containerized_driver import clock
from k8s_containerized_driver.clients import inventory, magnum_api
from k8s_containerized_driver.clients.magnum_api import Cluster, ClusterTemplate, Context, NodeGroup
from k8s_containerized_driver.clients.stacks import Stacks
from k8s_containerized_driver.coordination.operation import Operation, queued
from k8s_containerized_driver.coordination.queue import Request
from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.operations import (
    replace_servers,
    rollout,
    teardown,
)
from k8s_containerized_driver.operations.support import describe, running, upgrade_preparations
from k8s_containerized_driver.rendering.stacks import master_list
from k8s_containerized_driver.spec import (
    backups,
    healing,
    images,
    label_parsing,
    labels,
    membership,
    names,
    releases,
    template_fields,
)
from k8s_containerized_driver.spec import upgrade_rules as rules
from k8s_containerized_driver.spec.cluster import ClusterSpec, Site
from k8s_containerized_driver.spec.membership import Build, Member
from k8s_containerized_driver.spec.options import checks
from k8s_containerized_driver.spec.plan import Job, Plan, Stage
from k8s_containerized_driver.spec.record import GroupRecord, Record, Settings

# Magnum's API waits for the answer, by default for a minute.
WAIT_SECONDS = 15
CHECK_SECONDS = 900
STAGE_SECONDS = 600
CHECK_WORKER = ("check-node", "trust-cloud", "trust-registries", "pull-images")
CHECK_MASTER = ("check-control-plane", *CHECK_WORKER)
CONTROL_PLANE = ("snapshot-etcd", "upgrade-control-plane", "apply-node-rights")
NODE = (
    *("check-masters-version", "drain-self", "upgrade-node", "check-host-labels"),
    *("wait-until-ready", "uncordon-self"),
)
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
    # What the servers were made from, by index, and the ID of the image for new ones.
    master_builds: Mapping[int, Build] = dataclasses.field(default_factory=dict)
    worker_builds: Mapping[int, Build] = dataclasses.field(default_factory=dict)
    image: str = ""


@dataclass(frozen=True)
class InPlace:
    """The masters whose control plane is upgraded, and the nodes whose other services are."""

    control_planes: Sequence[Member]
    masters: Sequence[Member]
    workers: Sequence[Member]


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
        stacks = running.wait_for_turn(operation, WAIT_SECONDS)
        running.refuse_if_masters_are_resizing(stacks)
        running.refuse_if_cas_are_rotating(stacks)
        target = Target(
            groups[-1].uuid,
            running.template(stacks).as_dict(),
            template.as_dict(),
            max_batch_size if isinstance(max_batch_size, int) else 1,
            magnum_api.label_defaults(),
        )
        seen = _observe(operation, stacks, target)
        name = names.of_jobs(stacks.main_name, names.UPGRADE, clock.now())
        chosen = plan(stacks.record, target, seen, describe.site(operation.cloud, template), name)
        masters, workers = _to_replace(chosen.spec, seen)
        spare = (min(len(masters), 1), min(len(workers), target.batch_size))
        replace_servers.check(operation, chosen.spec, *spare)
        teardown.delete_finished_upgrades(operation, stacks)
        if group.is_default:
            chosen = upgrade_preparations.prepare(operation, stacks, chosen, seen.masters)
            stacks = operation.stacks()
        rollout.run(operation, chosen, stacks)
        if chosen.record and (masters or workers):
            upgraded = chosen.record.groups[target.group_uuid]
            replace_servers.start(operation, upgraded, target.batch_size)


def _observe(operation: Operation, stacks: Stacks, target: Target) -> Observed:
    heat, cloud, main = operation.heat, operation.cloud, running.main_stack(stacks)
    workers = running.workers(operation, stacks, target.group_uuid)
    group = stacks.record.groups[target.group_uuid]
    image = target.new_template["image_id"] if group.is_default else _image_of(stacks.record, group)
    return Observed(
        inventory.masters(heat, cloud, main) if group.is_default else [],
        running.members(workers),
        stacks.cluster.coe_version,
        master_list.builds(heat.template(main)) if group.is_default else {},
        running.builds(workers),
        cloud.glance.bootable(image).id,
    )


def plan(record: Record, target: Target, seen: Observed, site: Site, stack_name: str) -> Plan:
    if target.batch_size < 1:
        raise Refused(f"max_batch_size is {target.batch_size}; it must be at least 1.")
    group = record.groups[target.group_uuid]
    newest = max(seen.masters_version or "", record.masters.settings.kube_tag, key=releases.numbers)
    if group.is_default:
        settings, warnings = _settings_of_cluster(record, target, newest, site)
        covered, notes = _with_flavors([record.masters, group], target, settings)
    else:
        settings, warnings = _settings_of_group(record, group)
        covered, notes = [group], []
    running.refuse_if_down([*seen.masters, *seen.workers], "An upgrade")
    upgraded = [dataclasses.replace(each, settings=settings) for each in covered]
    spec = record.with_groups(*upgraded).as_spec(upgraded[-1], site)
    # This refuses a store that the cloud lacks, before any login is made for it.
    backups.destination(spec)
    # Only a create refuses these, so that a cluster that has the flag can still be upgraded.
    warnings += [*notes, *checks.leader_election_problems(spec.labels, len(seen.masters))]
    in_place = _in_place(spec, group.settings, settings, seen)
    return Plan(
        summary=f"upgrade {len(seen.masters)} masters and {len(seen.workers)} workers of "
        f"{group.name} to Kubernetes {settings.kube_tag}",
        stack_name=stack_name,
        spec=spec,
        stages=list(_stages(seen, in_place, target.batch_size, spec.labels.node_drain_timeout)),
        record=Record(record.cluster, {}).with_groups(*upgraded),
        warnings=warnings,
        replaces_bundles=True,
        masters_version=newest,
    )


def _in_place(spec: ClusterSpec, old: Settings, new: Settings, seen: Observed) -> InPlace:
    """Leave out what a new server makes needless. A kubelet may lag until it is replaced."""
    old_masters, old_workers = _to_replace(spec, seen)
    masters = [each for each in seen.masters if each.index not in old_masters]
    workers = [each for each in seen.workers if each.index not in old_workers]
    before = labels.read_all(old.effective_labels)
    if dataclasses.replace(before, upgrade_strategy="replace") != spec.labels:
        # A new master must not be newer than the API servers and the etcd that it joins.
        return InPlace(seen.masters, masters, workers)
    is_resumed = old.template == new.template and (old_masters or old_workers)
    return InPlace([], [], []) if is_resumed else InPlace(masters, masters, workers)


def _to_replace(spec: ClusterSpec, seen: Observed) -> tuple[list[int], list[int]]:
    """Return the indexes of the masters and of the workers that get new servers."""
    if spec.labels.upgrade_strategy != "replace":
        return [], []
    return (
        replace_servers.outdated(seen.master_builds, seen.image, spec.masters.flavor),
        replace_servers.outdated(seen.worker_builds, seen.image, spec.workers.flavor),
    )


def _with_flavors(
    groups: list[GroupRecord], target: Target, settings: Settings
) -> tuple[list[GroupRecord], list[str]]:
    flavors = rules.changed_flavors(target.old_template, target.new_template)
    groups = [
        dataclasses.replace(g, next_flavor=flavors.get(g.role, g.next_flavor)) for g in groups
    ]
    if settings.effective_labels["upgrade_strategy"] != "replace":
        warning = "A new flavor applies only with the label upgrade_strategy=replace."
        return groups, [warning] if flavors else []
    return [
        dataclasses.replace(g, flavor=g.next_flavor or g.flavor, next_flavor="") for g in groups
    ], []


def _image_of(record: Record, group: GroupRecord) -> str:
    return (group if group.has_own_image else record.masters).settings.image


def _settings_of_cluster(
    record: Record, target: Target, newest: str, site: Site
) -> tuple[Settings, list[str]]:
    current, old, new = record.masters.settings, target.old_template, target.new_template
    warnings = [*rules.check_templates(old, new), *template_fields.check(new)]
    defaults = rules.defaults_that_apply(current, target.defaults)
    given, notes = rules.merged_labels(current, old["labels"] or {}, new["labels"] or {}, defaults)
    has_kube_tag = "kube_tag" in given
    if not has_kube_tag and old["uuid"] == new["uuid"]:
        given["kube_tag"] = current.kube_tag
    rules.check_fixed_labels(current, given)
    parsed = label_parsing.parse_running(
        given, current.effective_labels, defaults, current.labels, new["labels"]
    )
    before = labels.read_all(current.effective_labels)
    after, about_healing = healing.if_allowed(parsed.labels, site)
    warnings += [*notes, *parsed.warnings, *about_healing, *rules.check_api_server(before, after)]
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
    settings = Settings.of(current.generation + 1, new["uuid"], new["image_id"], given, after)
    if behind := [each.name for each in others if rules.is_behind(each.settings, settings)]:
        warnings.append(
            f"Upgrade these node groups too, each with --nodegroup: {', '.join(behind)}."
        )
    return settings, warnings


def _settings_of_group(record: Record, group: GroupRecord) -> tuple[Settings, list[str]]:
    """Return the cluster's settings for a non-default node group, with the group's overrides."""
    masters, current = record.masters.settings, group.settings
    rules.check_kubernetes(masters.kube_tag, current.kube_tag, masters.kube_tag)
    own = {n: text for n, text in group.own_labels.items() if n not in labels.CLUSTER_WIDE}
    own["kube_tag"] = masters.kube_tag
    given = label_parsing.overridden(masters.effective_labels, own)
    parsed = label_parsing.parse_running(given, masters.effective_labels, {}, stored=given)
    image = _image_of(record, group)
    new = Settings.of(
        current.generation + 1, masters.template, image, masters.labels | own, parsed.labels
    )
    return new, list(parsed.warnings)


def _stages(
    seen: Observed, in_place: InPlace, batch_size: int, drain_seconds: int
) -> Iterator[Stage]:
    masters, workers = membership.running(seen.masters), membership.running(seen.workers)
    first = [
        Job("check_masters", "master", masters, CHECK_MASTER, CHECK_SECONDS),
        Job("check_workers", "worker", workers, CHECK_WORKER, CHECK_SECONDS),
    ]
    yield Stage([job for job in first if job.servers])
    for number, one in enumerate(_batches(in_place.control_planes, 1)):
        job = Job(f"control_plane_{number}", "master", one, CONTROL_PLANE, STAGE_SECONDS, UNDO[:1])
        yield Stage([dataclasses.replace(job, reports_masters_version=True)])
    # Upgrade a master's kubelet after all control planes, since it may call any API server.
    one_by_one, worker_batches = (
        _batches(in_place.masters, 1),
        _batches(in_place.workers, batch_size),
    )
    for role, batches in (("master", one_by_one), ("worker", worker_batches)):
        for number, batch in enumerate(batches):
            seconds = STAGE_SECONDS + drain_seconds
            yield Stage([Job(f"{role}s_{number}", role, batch, NODE, seconds, UNDO)])
    if masters:
        one = _batches(seen.masters, 1)[0]
        yield Stage([Job("add_ons", "master", one, ADD_ONS, STAGE_SECONDS)])


def _batches(members: Sequence[Member], size: int) -> list[dict[str, str]]:
    return membership.batches(membership.running(members), size)
