"""Heat's state turned into Magnum's. This runs as the service user, and so only reads Heat."""

from __future__ import annotations

import datetime
import re
from collections.abc import Sequence

from oslo_log import log

from k8s_containerized_driver.clients import magnum_api
from k8s_containerized_driver.clients.cloud import Cloud
from k8s_containerized_driver.clients.heat import ABANDONED, Heat
from k8s_containerized_driver.clients.magnum_api import Cluster, Context, NodeGroup
from k8s_containerized_driver.clients.stacks import Stacks
from k8s_containerized_driver.clock import now
from k8s_containerized_driver.errors import DriverError
from k8s_containerized_driver.operations import handover, outcomes, upgrade_result
from k8s_containerized_driver.operations.outcomes import Outcome
from k8s_containerized_driver.rendering import records
from k8s_containerized_driver.spec.cluster import DEFAULT_TIMEOUT_MINUTES
from k8s_containerized_driver.status import failures

LOG = log.getLogger(__name__)


def poll(context: Context, cluster: Cluster) -> None:
    heat = Heat(magnum_api.session(context))
    groups = cluster.nodegroups
    seen = _fingerprint(cluster, groups)
    try:
        overall, by_group = _observe(context, heat, cluster, groups)
    except DriverError as error:
        LOG.warning("Could not poll cluster %s: %s", cluster.uuid, error)
        timeout = datetime.timedelta(minutes=cluster.create_timeout or DEFAULT_TIMEOUT_MINUTES)
        if _age(cluster, *groups) < timeout + ABANDONED:
            return
        overall = Outcome(cluster.status.replace("IN_PROGRESS", "FAILED"), str(error))
        by_group = {group.uuid: overall for group in groups if group.status.endswith("PROGRESS")}
    if not _is_current(context, cluster, seen):
        return
    if overall.status == "DELETE_COMPLETE":
        magnum_api.forget_secrets(context, cluster)
    for group in groups:
        if group.uuid in by_group:
            _save_group(cluster, group, by_group[group.uuid])
    if (overall.status, overall.reason) != (cluster.status, cluster.status_reason):
        if overall.status != cluster.status:
            cluster.status = overall.status
        cluster.status_reason = overall.reason
    cluster.save()


def catch_up(context: Context, cluster: Cluster) -> None:
    """Magnum stops polling once it has failed a cluster, even for a request that was refused
    while another was running. That other's groups still get their result.
    """
    groups = cluster.nodegroups
    running = [group for group in groups if group.status.endswith("IN_PROGRESS")]
    if cluster.status != "UPDATE_FAILED" or not running:
        return
    seen = _fingerprint(cluster, groups)
    try:
        _, by_group = _observe(context, Heat(magnum_api.session(context)), cluster, groups)
    except DriverError as error:
        LOG.warning("Could not poll cluster %s: %s", cluster.uuid, error)
        return
    if _is_current(context, cluster, seen):
        for group in running:
            _save_group(cluster, group, by_group[group.uuid])


def _is_current(context: Context, cluster: Cluster, seen: object) -> bool:
    """Heat was slow to answer, perhaps, and a newer request has moved the cluster on."""
    current = magnum_api.stored(context, cluster)
    return current is not None and _fingerprint(current, current.nodegroups) == seen


def _observe(
    context: Context, heat: Heat, cluster: Cluster, groups: Sequence[NodeGroup]
) -> tuple[Outcome, dict[str, Outcome]]:
    stacks = Stacks.of(heat, cluster)
    # Magnum lets a request that was under way overwrite DELETE_IN_PROGRESS.
    main = stacks.main or (heat.get(cluster.stack_id) if cluster.stack_id else None)
    overwritten = cluster.status == "UPDATE_IN_PROGRESS" and main and main.action == "DELETE"
    if cluster.status == "DELETE_IN_PROGRESS" or (overwritten and stacks.main):
        return _of_delete(heat, Cloud(magnum_api.session(context)), cluster, stacks), {}
    if len(groups) < 2:
        # Magnum has not made the default groups yet.
        stalled = _age(cluster) > handover.PATIENCE
        return Outcome("CREATE_FAILED", outcomes.DROPPED) if stalled else Outcome(
            cluster.status
        ), {}

    upgrade = heat.get(stacks.upgrade.id) if stacks.upgrade else None
    covered = records.read(records.Upgraded, upgrade.parameters).group_labels if upgrade else {}
    by_group = {
        group.uuid: outcomes.of_group(
            heat, group, stacks.of_group(group), upgrade if group.uuid in covered else None
        )
        for group in groups
    }
    if upgrade and not upgrade.is_busy:
        upgrade_result.record(context, heat, cluster, upgrade)
    if main and not cluster.stack_id:
        cluster.stack_id = main.id
    for group in groups:
        if (stack := stacks.of_group(group)) and not group.stack_id:
            group.stack_id = stack.id
    unborn = main is not None and (main.action, main.state) == ("CREATE", "FAILED")
    action = "CREATE" if unborn else cluster.status.partition("_")[0]
    return _overall(cluster, action, groups, by_group), by_group


def _overall(
    cluster: Cluster, action: str, groups: Sequence[NodeGroup], by_group: dict[str, Outcome]
) -> Outcome:
    found = [(group, by_group[group.uuid]) for group in groups]
    if running := [outcome for _, outcome in found if outcome.is_running]:
        shown = next((outcome for outcome in running if outcome.reason), None)
        if not shown:
            return Outcome(cluster.status, cluster.status_reason if action == "CREATE" else None)
        return Outcome(cluster.status, f"{shown.reason} {shown.warnings}".strip())
    failed = [
        outcome.reason if group.is_default else f"Node group {group.name}: {outcome.reason}"
        for group, outcome in found
        if outcome.status.endswith("FAILED")
    ]
    # A complete group of workers has a reason if a request was refused without failing it.
    workers = (each for group, each in found if group.role != "master")
    notes = [each.reason for each in workers if each.status.endswith("COMPLETE")]
    warnings = [each.warnings for _, each in found]
    sentences = filter(None, dict.fromkeys([*failed[:3], *notes, *warnings]))
    return Outcome(f"{action}_{'FAILED' if failed else 'COMPLETE'}", " ".join(sentences) or None)


def _of_delete(heat: Heat, cloud: Cloud, cluster: Cluster, stacks: Stacks) -> Outcome:
    if not stacks.by_name:
        return Outcome("DELETE_COMPLETE")
    age = _age(*cluster.nodegroups or [cluster])
    listed = stacks.main
    main = heat.get(listed.id) if listed and listed.action == "DELETE" else None
    if main and main.state != "COMPLETE" and main.has_ended:
        # A failure from before this request is no answer to it.
        is_answer = now() - main.since < age + datetime.timedelta(seconds=2)
        if is_answer or age > handover.PATIENCE:
            blockers = failures.blockers(heat, cloud, main, cluster.project_id)
            return Outcome("DELETE_FAILED", f"{failures.explain(heat, main)} {blockers}".strip())
    idle = not any(each.action == "DELETE" and each.is_busy for each in stacks.by_name.values())
    last = max(each.since for each in stacks.by_name.values())
    if idle and min(age, now() - last) > handover.PATIENCE:
        return Outcome("DELETE_FAILED", outcomes.DROPPED)
    return Outcome("DELETE_IN_PROGRESS")


def _save_group(cluster: Cluster, group: NodeGroup, outcome: Outcome) -> None:
    if outcome.status == "DELETE_COMPLETE":
        group.destroy()
        return
    # Assigning even the same value would write it, over a notice that has just been renewed.
    if (outcome.status, outcome.reason) != (group.status, group.status_reason):
        group.status, group.status_reason = outcome.status, outcome.reason
    if outcome.count is not None:
        group.node_count = outcome.count
    if outcome.members is not None:
        group.node_addresses = [n.shown_address for n in outcome.members if n.shown_address]
    if outcome.members and group.role == "master" and not cluster.coe_version:
        cluster.coe_version = outcome.members[0].kube_version
    if re.fullmatch(r"https://[\d.]+:\d+", outcome.api_address or ""):
        cluster.api_address = outcome.api_address
    if group.obj_what_changed():
        group.save()


def _fingerprint(cluster: Cluster, groups: Sequence[NodeGroup]) -> object:
    """A notice's time is left out: it changes all the while that a request waits."""
    of_groups = {
        (group.uuid, group.status, group.node_count, handover.is_waiting(group)) for group in groups
    }
    return cluster.status, cluster.stack_id, of_groups


def _age(*rows: Cluster | NodeGroup) -> datetime.timedelta:
    since: datetime.datetime = max(each.updated_at or each.created_at for each in rows)
    return now() - since
