"""The status poll: observe, decide, and write the result to Magnum's rows."""

from __future__ import annotations

import contextlib
import re
import threading
from collections.abc import Iterator
from typing import Any

from oslo_log import log

from k8s_containerized_driver import clock
from k8s_containerized_driver.clients import magnum_api
from k8s_containerized_driver.clients.magnum_api import Cluster, Context, NodeGroup
from k8s_containerized_driver.coordination import store
from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.spec import labels_and_taints, releases
from k8s_containerized_driver.spec.record import GroupRecord
from k8s_containerized_driver.status.decide import Decision, Status, decide
from k8s_containerized_driver.status.observation import GroupSeen, Observation
from k8s_containerized_driver.status.observe import observe

LOG = log.getLogger(__name__)
# After a write that Heat never confirmed, the status is checked again for this long.
LATE_WRITE_SECONDS = 900

_polling: set[str] = set()
_polling_lock = threading.Lock()


def poll(context: Context, cluster: Cluster) -> None:
    """Update the status. Magnum then reads `cluster`, and removes it if it is DELETE_COMPLETE."""
    if status := _update(context, cluster.uuid):
        if status.name == "DELETE_COMPLETE":
            magnum_api.forget_secrets(context, cluster)
        cluster.status, cluster.status_reason = status.name, status.reason


def poll_if_unsettled(context: Context, cluster: Cluster) -> None:
    """Poll a cluster that Magnum has stopped polling before all its requests were reported."""
    if cluster.status.endswith("IN_PROGRESS"):
        return
    with store.transaction(cluster.uuid) as stored:
        shown = [each for each in stored.queue.requests if not each.synchronous]
    now = clock.now().timestamp()
    has_news = any(not r.reported or r.may_land_late(now, LATE_WRITE_SECONDS) for r in shown)
    groups = [] if cluster.status in ("CREATE_FAILED", "DELETE_FAILED") else cluster.nodegroups
    if has_news or any(map(_has_unqueued_request, groups)):
        _update(context, cluster.uuid)


def _has_unqueued_request(group: NodeGroup) -> bool:
    """A conductor can die after Magnum has saved a status or a count, and before it is queued."""
    has_new_count = group.node_count != len(group.node_addresses or ())
    return bool(
        group.status.endswith("IN_PROGRESS")
        or (group.status.endswith("COMPLETE") and has_new_count)
    )


def _update(context: Context, cluster_uuid: str) -> Status | None:
    """Return the status that was written, or None if this poll wrote nothing."""
    with _only_poll_of(cluster_uuid) as is_only:
        if not is_only:
            return None
        with store.transaction(cluster_uuid) as before:
            if not before.cluster:
                return None
            groups, now, version = before.cluster.nodegroups, clock.now(), _version(before)
        seen = observe(context, before.cluster, groups, before.queue, now)
        if seen.error:
            LOG.warning("Cluster %s: could not read its status. %s", cluster_uuid, seen.error)
            if not seen.status.endswith("IN_PROGRESS"):
                return None
        decision = decide(seen)
        with store.transaction(cluster_uuid) as stored:
            # A request that came or ended meanwhile makes the observation stale.
            if not stored.cluster or _version(stored) != version:
                return None
            _write(stored, stored.cluster, seen, decision)
        return decision.cluster


@contextlib.contextmanager
def _only_poll_of(cluster_uuid: str) -> Iterator[bool]:
    """Yield whether no other poll of the cluster runs. Magnum starts one every 10 seconds."""
    with _polling_lock:
        is_only = cluster_uuid not in _polling
        _polling.add(cluster_uuid)
    try:
        yield is_only
    finally:
        if is_only:
            _polling.discard(cluster_uuid)


def _version(stored: store.Transaction) -> object:
    cluster: Any = stored.cluster
    groups = {(each.uuid, each.status, each.node_count) for each in cluster.nodegroups}
    return stored.queue.serial, cluster.status, groups


def _write(
    stored: store.Transaction, cluster: Cluster, seen: Observation, decision: Decision
) -> None:
    status, rows = decision.cluster, {each.uuid: each for each in cluster.nodegroups}
    if status.state != "IN_PROGRESS" and status.name != cluster.status:
        LOG.info("Cluster %s is %s. %s", cluster.uuid, status.name, status.reason or "")
    if status.name == "DELETE_COMPLETE":
        # If Magnum stops before it has removed the cluster, the next poll must find it again.
        stored.forget, status = True, Status("DELETE", "IN_PROGRESS")
    for group in seen.groups:
        if own := decision.groups.get(group.uuid):
            if own.name == "DELETE_COMPLETE":
                LOG.info("Cluster %s: the node group %s is deleted.", cluster.uuid, group.name)
                rows.pop(group.uuid).destroy()
            else:
                _write_group(cluster, rows[group.uuid], group, own)
    _assign(cluster, status=status.name, status_reason=status.reason)
    if seen.main:
        _assign(cluster, stack_id=seen.main.id)
    cluster.save()
    if status.state != "IN_PROGRESS":
        stored.queue = stored.queue.reported(set(rows))


def _write_group(cluster: Cluster, row: NodeGroup, group: GroupSeen, status: Status) -> None:
    """Write the group's status and, with a result, what its record says. Never write labels."""
    _assign(row, status=status.name, status_reason=status.reason)
    if group.stack:
        _assign(row, stack_id=group.open_stack_id or group.stack.id)
    if (record := group.record) and not row.version:
        row.version = record.settings.kube_tag[: magnum_api.VERSION_LENGTH]
    if record and group.addresses is not None and status.state != "IN_PROGRESS":
        settings = record.settings
        _assign(
            row, node_count=record.count, version=settings.kube_tag[: magnum_api.VERSION_LENGTH]
        )
        if group.addresses or status.state == "COMPLETE":
            _assign(row, node_addresses=list(group.addresses))
        # The autoscaler reads this to size a group that is empty.
        _assign(row, flavor_id=record.flavor)
        if record.role == "master":
            _write_masters(cluster, group, settings.template, settings.kube_tag)
        else:
            _restore_labels_and_taints(row, record)
            # OpenTofu would replace a further node group whose image_id had changed.
            if record.is_default:
                _assign(row, image_id=settings.image)
    if row.obj_what_changed():
        row.save()


def _restore_labels_and_taints(row: NodeGroup, record: GroupRecord) -> None:
    """Reset the row's node labels and taints to the record's. A failed update changes the row."""
    shown, recorded = magnum_api.labels_and_taints(row), record.as_spec()
    with contextlib.suppress(Refused):
        labels = labels_and_taints.labels(shown.get("node_labels"))
        if (labels, labels_and_taints.taints(shown.get("node_taints"))) == (
            recorded.node_labels,
            recorded.node_taints,
        ):
            return
    _assign(row, **{name: getattr(record, name) for name in shown})


def _write_masters(cluster: Cluster, group: GroupSeen, template: str, kube_tag: str) -> None:
    if re.fullmatch(r"https://[\d.]+:\d+", group.api_address or ""):
        _assign(cluster, api_address=group.api_address)
    # Also after a failed upgrade: no later upgrade may go below what some master runs.
    if group.masters_versions:
        versions = [*group.masters_versions, cluster.coe_version or "", kube_tag]
        _assign(cluster, coe_version=max(versions, key=releases.numbers))
    # Nothing kept the new template from being deleted while the upgrade ran.
    if template != cluster.cluster_template_id and magnum_api.template(template):
        cluster.cluster_template_id = template


def _assign(row: Cluster | NodeGroup, **fields: object) -> None:
    """Set the fields that differ. Saving even an equal value would change the row's updated_at."""
    for name, value in fields.items():
        if row[name] != value:
            row[name] = value
