"""Deleting the load balancers that Kubernetes made, whose ports would hold the network."""

from __future__ import annotations

import re
import time

from k8s_containerized_driver import magnum_api
from k8s_containerized_driver.errors import DriverError
from k8s_containerized_driver.magnum_api import Cluster
from k8s_containerized_driver.operations.cloud import Cloud, Document

SERVICE, PATH = "load-balancer", "lbaas/loadbalancers"
POLL_SECONDS = 2


def of_cluster(cloud: Cloud, cluster: Cluster) -> list[Document]:
    if not cloud.has_service(SERVICE):
        return []
    return [
        each
        for each in cloud.listed(SERVICE, PATH, {"project_id": cluster.project_id})
        if _is_marked(each, "Kubernetes", cluster) and each["provisioning_status"] != "DELETED"
    ]


def delete(cloud: Cloud, cluster: Cluster) -> None:
    deadline = time.monotonic() + magnum_api.CONF.cluster.pre_delete_lb_timeout
    while left := of_cluster(cloud, cluster):
        for balancer in left:
            # Octavia refuses one that is in the middle of a change.
            if not balancer["provisioning_status"].startswith("PENDING"):
                _delete_floating_ips(cloud, cluster, balancer)
                cloud.delete(SERVICE, f"{PATH}/{balancer['id']}", {"cascade": "true"})
        if time.monotonic() > deadline:
            raise DriverError(
                f"Octavia has not deleted the load balancer {left[0]['id']} of this cluster's, "
                f"which is {left[0]['provisioning_status']}. Ask again when it has gone."
            )
        time.sleep(POLL_SECONDS)


def _delete_floating_ips(cloud: Cloud, cluster: Cluster, balancer: Document) -> None:
    """One that the tenant brought has no mark, and stays."""
    if port := balancer.get("vip_port_id"):
        for each in cloud.listed("network", "floatingips", {"port_id": port}):
            if _is_marked(each, "Floating IP for Kubernetes", cluster):
                cloud.delete("network", f"floatingips/{each['id']}")


def _is_marked(record: Document, start: str, cluster: Cluster) -> bool:
    """As the cloud controller describes it. An admin is shown other projects' too."""
    pattern = f"{start} .+ from cluster {cluster.uuid}(, .*)?"
    mine = record["project_id"] == cluster.project_id
    return mine and bool(re.fullmatch(pattern, record.get("description") or ""))
