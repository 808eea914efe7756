"""Magnum: what its API does before it calls the real conductor, and its periodic jobs."""

from __future__ import annotations

import contextlib
import functools
import uuid
from unittest import mock

from magnum import objects
from magnum.common import context as contexts
from magnum.common import exception
from magnum.conductor.handlers import cluster_conductor, nodegroup_conductor
from magnum.service import periodic
from oslo_service import loopingcall

from tests.model.history import MASTERS, VERSIONS, WORKERS, Kind
from tests.model.invariants import LABELS
from tests.model.simulation.seams import DISTRO, PROJECT, USER

TIMEOUT_MINUTES = 10
HAS_NODE_LABELS = "node_labels" in objects.NodeGroup.fields


def user():
    return contexts.make_context(project_id=PROJECT, user_id=USER, is_admin=False)


def create_templates():
    """Return each version's cluster template's UUID."""
    made = {version: str(uuid.uuid4()) for version in VERSIONS}
    for version, template_uuid in made.items():
        objects.ClusterTemplate(
            user(),
            uuid=template_uuid,
            name=version,
            project_id=PROJECT,
            user_id=USER,
            coe="kubernetes",
            server_type="vm",
            cluster_distro=DISTRO,
            image_id="image",
            external_network_id="public",
            network_driver="flannel",
            labels={"kube_tag": version},
        ).create()
    return made


def accept(request, cluster_uuid, templates):
    """Return the conductor's call for a request, or None if the API would answer with an error.

    The call has the objects as the API read them, so they are stale by the time that it runs.
    """
    with contextlib.suppress(exception.ClusterNotFound, exception.NodeGroupNotFound):
        return _accept(user(), request, cluster_uuid, templates)
    return None


def _accept(context, request, cluster_uuid, templates):
    clusters, groups = cluster_conductor.Handler(), nodegroup_conductor.Handler()
    kind, count = request.kind, request.count

    def call(handler, *arguments):
        return functools.partial(handler, context, *arguments)

    if kind is Kind.CREATE:
        cluster = _new_cluster(context, cluster_uuid, templates[VERSIONS[0]])
        return call(clusters.cluster_create, cluster, 1, count, TIMEOUT_MINUTES)
    cluster = objects.Cluster.get_by_uuid(context, cluster_uuid)
    if kind is Kind.DELETE:
        return call(clusters.cluster_delete, cluster_uuid)
    if kind is Kind.GROUP_CREATE:
        group = _new_group(context, cluster, request)
        return call(groups.nodegroup_create, cluster, group) if cluster.api_address else None
    group = objects.NodeGroup.get(context, cluster_uuid, request.group)
    if kind is Kind.UPDATE:
        health = cluster.health_status, cluster.health_status_reason
        return call(clusters.cluster_update, cluster, count, *health)
    if kind is Kind.RESIZE:
        return call(clusters.cluster_resize, cluster, count, list(request.entries), group)
    if kind is Kind.GROUP_DELETE:
        return call(groups.nodegroup_delete, cluster, group)
    if kind is Kind.GROUP_UPDATE:
        for name, value in request.patch.items():
            group[name] = value
        return call(groups.nodegroup_update, cluster, group)
    template = objects.ClusterTemplate.get_by_uuid(context, templates[request.version])
    if request.group not in (MASTERS, WORKERS) and template.uuid != cluster.cluster_template_id:
        return None
    return call(clusters.cluster_upgrade, cluster, template, 1, group)


def _new_cluster(context, cluster_uuid, template_uuid):
    return objects.Cluster(
        context,
        uuid=cluster_uuid,
        name="model",
        project_id=PROJECT,
        user_id=USER,
        cluster_template_id=template_uuid,
        labels=dict(LABELS),
        flavor_id="small",
        master_flavor_id="small",
        create_timeout=TIMEOUT_MINUTES,
        floating_ip_enabled=True,
        master_lb_enabled=False,
    )


def _new_group(context, cluster, request):
    return objects.NodeGroup(
        context,
        uuid=str(uuid.uuid4()),
        name=request.group,
        cluster_id=cluster.uuid,
        project_id=PROJECT,
        role="worker",
        node_count=request.count,
        min_node_count=0,
        image_id="image",
        flavor_id=cluster.flavor_id,
        labels=dict(cluster.labels),
        is_default=False,
    )


def status_jobs():
    context = contexts.make_admin_context(all_tenants=True)
    statuses = [f"{action}_IN_PROGRESS" for action in ("CREATE", "UPDATE", "DELETE")]
    clusters = objects.Cluster.list(context, filters={"status": statuses})
    return [_once(periodic.ClusterUpdateJob(context, each).update_status) for each in clusters]


def health_jobs():
    context = contexts.make_admin_context(all_tenants=True)
    clusters = [
        each for each in objects.Cluster.list(context) if each.status in _checked_statuses()
    ]
    jobs = [periodic.ClusterHealthUpdateJob(context, each) for each in clusters]
    return [_once(each.update_health_status) for each in jobs]


@functools.cache
def _checked_statuses():
    """Return the statuses for which this release of Magnum runs the health job."""
    with mock.patch.object(objects.Cluster, "list", return_value=[]) as listing:
        periodic.MagnumPeriodicTasks.sync_cluster_health_status(None, None)
    return listing.call_args.kwargs["filters"]["status"]


def _once(job):
    def run():
        with contextlib.suppress(loopingcall.LoopingCallDone):
            job()

    return run
