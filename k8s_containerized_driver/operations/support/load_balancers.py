"""Deleting the load balancers that Kubernetes made, whose ports block the network's delete."""

from __future__ import annotations

import re

from k8s_containerized_driver import clock
from k8s_containerized_driver.clients import magnum_api
from k8s_containerized_driver.clients.cloud import Cloud
from k8s_containerized_driver.clients.magnum_api import Cluster
from k8s_containerized_driver.clients.neutron import FloatingIp
from k8s_containerized_driver.clients.octavia import SERVICE, LoadBalancer
from k8s_containerized_driver.errors import DriverError

POLL_SECONDS = 2


def of_cluster(cloud: Cloud, cluster: Cluster) -> list[LoadBalancer]:
    if not cloud.has_service(SERVICE):
        return []
    found = cloud.octavia.load_balancers(cluster.project_id)
    return [each for each in found if _is_the_clusters(each, "Kubernetes", cluster)]


def delete(cloud: Cloud, cluster: Cluster) -> None:
    deadline = clock.now().timestamp() + magnum_api.CONF.cluster.pre_delete_lb_timeout
    while left := of_cluster(cloud, cluster):
        for balancer in left:
            # Octavia refuses one that is in the middle of a change.
            if not balancer.provisioning_status.startswith("PENDING"):
                _delete_floating_ips(cloud, cluster, balancer)
                cloud.octavia.delete(balancer.id)
        if clock.now().timestamp() > deadline:
            raise DriverError(
                f"Octavia has not deleted the load balancer {left[0].id} of this cluster, "
                f"which is {left[0].provisioning_status}. Ask again when it has gone."
            )
        clock.sleep(POLL_SECONDS)


def _delete_floating_ips(cloud: Cloud, cluster: Cluster, balancer: LoadBalancer) -> None:
    """Delete the floating IPs that the cloud controller made. The tenant's own stay."""
    if port := balancer.vip_port_id:
        for each in cloud.neutron.floating_ips(port):
            if _is_the_clusters(each, "Floating IP for Kubernetes", cluster):
                cloud.neutron.delete_floating_ip(each.id)


def _is_the_clusters(record: LoadBalancer | FloatingIp, start: str, cluster: Cluster) -> bool:
    """Return whether this cluster's cloud controller made it, by its description and project."""
    pattern = f"{start} .+ from cluster {cluster.uuid}(, .*)?"
    same_project = record.project_id == cluster.project_id
    return same_project and bool(re.fullmatch(pattern, record.description))
