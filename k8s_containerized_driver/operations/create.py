"""Creating a cluster: one stack, made with the user's token."""

from __future__ import annotations

from oslo_log import log

from k8s_containerized_driver.clients import magnum_api
from k8s_containerized_driver.clients.cloud import Cloud
from k8s_containerized_driver.clients.heat import Heat
from k8s_containerized_driver.clients.magnum_api import Cluster, Context
from k8s_containerized_driver.clock import now
from k8s_containerized_driver.errors import DriverError, Refused
from k8s_containerized_driver.operations.support import describe, logins, networks, quotas, trusts
from k8s_containerized_driver.rendering.stacks import cluster_stack
from k8s_containerized_driver.spec import label_parsing, upgrade_rules
from k8s_containerized_driver.spec.cluster import ClusterSpec
from k8s_containerized_driver.spec.labels import Labels

LOG = log.getLogger(__name__)


def create_cluster(context: Context, cluster: Cluster, timeout_minutes: int | None) -> None:
    session = magnum_api.session(context)
    heat, cloud, name = Heat(session), Cloud(session), logins.new_name(cluster.uuid)
    try:
        trusts.check(cloud)
        spec = describe.new_cluster(cloud, cluster, timeout_minutes)
        definition = describe.definition(spec)
        networks.check(cloud, spec)
        spec = quotas.fit_cluster(cloud, spec)
        authorities = magnum_api.authorities(context, cluster)
        _pin_labels(cluster, spec.labels)
        _set_autoscalers_limit(cluster, spec)
        with logins.revoked_on_failure(cluster, context.user_id, name):
            made = logins.make(cloud, spec.labels, name)
            stack = cluster_stack.render(spec, definition, authorities, now(), made)
            stack_id = heat.create(stack, cluster.uuid)
    except DriverError as error:
        # Magnum fails only the cluster, and its groups would stay in progress for ever.
        for group in cluster.nodegroups:
            group.status, group.status_reason = "CREATE_FAILED", str(error)
            group.save()
        raise
    LOG.info("Cluster %s has the stack %s", cluster.uuid, stack_id)

    cluster.stack_id = stack_id
    cluster.status_reason = " ".join(spec.warnings) or None
    try:
        cluster.save()
    finally:
        # A delete that came while there was no stack yet has found nothing to delete.
        if magnum_api.is_being_deleted(context, cluster):
            heat.delete(stack_id)
            if logins.are_needed(spec.labels):
                logins.revoke(cluster, [context.user_id])


def _pin_labels(cluster: Cluster, effective: Labels) -> None:
    parent, kube_tag = cluster.cluster_template.labels or {}, effective.kube_tag
    cluster.labels = label_parsing.pinned(cluster.labels or {}, parent, kube_tag)
    cluster.save()
    for group in cluster.nodegroups:
        group.labels, group.version = cluster.labels, kube_tag[: magnum_api.VERSION_LENGTH]
        if group.role == "master":
            group.labels = upgrade_rules.masters_labels(cluster.labels, effective)
        group.save()


def _set_autoscalers_limit(cluster: Cluster, spec: ClusterSpec) -> None:
    """It leaves alone a group that has none."""
    if not spec.labels.auto_scaling_enabled:
        return
    group, most = cluster.default_ng_worker, spec.labels.max_node_count or spec.workers.count + 1
    if most < max(spec.workers.count, spec.labels.min_node_count):
        raise Refused(f"The label max_node_count is {most}, below the node count or its minimum.")
    group.max_node_count = most
    group.save()
