"""What the add-ons need of the cloud and of the cluster, when they are turned on."""

from __future__ import annotations

import contextlib
import re

from k8s_containerized_driver.clients.cinder import CINDER_TYPES
from k8s_containerized_driver.clients.cloud import Cloud
from k8s_containerized_driver.clients.magnum_api import NodeGroup
from k8s_containerized_driver.errors import DriverError, Refused
from k8s_containerized_driver.spec import images, octavia_providers, releases
from k8s_containerized_driver.spec.cluster import ClusterSpec
from k8s_containerized_driver.spec.labels import Labels

# Earlier releases of Cinder CSI look for Cinder only under the type volumev3.
FINDS_BLOCK_STORAGE = "v1.34.1"


def check_cloud(cloud: Cloud, labels: Labels) -> tuple[str, ...]:
    """Refuse an add-on that the cloud cannot serve. Return the warnings."""
    if labels.cinder_csi_enabled:
        if not any(map(cloud.has_service, CINDER_TYPES)):
            raise Refused("The label cinder_csi_enabled is true, but the cloud has no Cinder.")
        version = releases.numbers(images.with_tags(labels).cinder_csi_plugin_tag or "")
        if () < version < releases.numbers(FINDS_BLOCK_STORAGE) and not cloud.lists_type(
            "volumev3"
        ):
            raise Refused(
                "This release of Cinder CSI needs the service type volumev3, which the catalog "
                f"lacks. Set the label cinder_csi_plugin_tag={FINDS_BLOCK_STORAGE}."
            )
    if labels.keystone_auth_enabled and re.match(r"1\.|2\.[0-8]\b", labels.haproxy_tag):
        raise Refused(
            "The label keystone_auth_enabled needs a newer haproxy. "
            f"Set haproxy_tag to 3.0 or later; it is {labels.haproxy_tag}."
        )
    if labels.cloud_provider_enabled and not cloud.has_service("load-balancer"):
        return ("The cloud has no Octavia, so Services of type LoadBalancer stay pending.",)
    return ()


def with_provider(cloud: Cloud, labels: Labels) -> Labels:
    """Check the labels against Octavia's providers, which the caller may not be allowed to see."""
    offered: list[str] = []
    with contextlib.suppress(DriverError):
        offered = cloud.octavia.providers()
    return octavia_providers.resolve(labels, offered)


def check_config_drives(cloud: Cloud, server_ids: list[str]) -> None:
    if lacking := cloud.nova.without_config_drive(server_ids):
        raise Refused(
            "Cinder CSI needs a config drive on every server, so first upgrade with the label "
            "production_defaults_enabled=true, and then replace these servers with a resize that "
            f"names them in --nodes-to-remove: {', '.join(lacking[:10])}."
        )


def set_autoscalers_limit(workers: NodeGroup, spec: ClusterSpec) -> None:
    """Set max_node_count. The autoscaler ignores a node group without one."""
    workers.max_node_count = autoscalers_limit(spec)
    workers.save()


def autoscalers_limit(spec: ClusterSpec) -> int:
    most = spec.labels.max_node_count or spec.workers.count + 1
    if most < max(spec.workers.count, spec.labels.min_node_count):
        raise Refused(f"The label max_node_count is {most}, below the node count or its minimum.")
    return most
