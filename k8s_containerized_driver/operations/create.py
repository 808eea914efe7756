"""Creating a cluster: one stack, made with the user's token."""

from __future__ import annotations

import datetime

from oslo_log import log

from k8s_containerized_driver import conf, magnum_api
from k8s_containerized_driver.errors import DriverError
from k8s_containerized_driver.magnum_api import Cluster, Context
from k8s_containerized_driver.operations import describe
from k8s_containerized_driver.operations.cloud import Cloud
from k8s_containerized_driver.operations.heat import Heat
from k8s_containerized_driver.rendering import cluster_stack, definitions

LOG = log.getLogger(__name__)


def create_cluster(context: Context, cluster: Cluster, timeout_minutes: int | None) -> None:
    session = magnum_api.session(context)
    heat = Heat(session)
    try:
        spec = describe.new_cluster(Cloud(session), cluster, timeout_minutes)
        definition = definitions.for_distro(spec.os_distro, conf.options().cloud_init_distros)
        authorities = magnum_api.authorities(context, cluster)
        now = datetime.datetime.now(datetime.timezone.utc)
        stack_id = heat.create(
            cluster_stack.render(spec, definition, authorities, now), cluster.uuid
        )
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
        current = magnum_api.stored(context, cluster)
        if current is None or current.status.startswith("DELETE"):
            heat.delete(stack_id)
