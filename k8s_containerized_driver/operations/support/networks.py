"""Checks of a cluster's networks against Neutron, for faults that Heat would find only later."""

from __future__ import annotations

from k8s_containerized_driver.clients.cloud import Cloud
from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.spec.cluster import ClusterSpec


def check(cloud: Cloud, spec: ClusterSpec) -> None:
    """Check the networks of a new cluster."""
    check_port_security(cloud, spec)
    if spec.network.existing or not spec.network.external_id:
        return
    for external in cloud.neutron.ranges(spec.network.external_id):
        if external.overlaps(spec.node_range):
            raise Refused(
                f"The ranges of fixed_subnet_cidr ({spec.node_range}) and of the external network "
                f"({external}) overlap, so no router can join them. "
                "Set the label fixed_subnet_cidr to another range."
            )


def check_port_security(cloud: Cloud, spec: ClusterSpec) -> None:
    existing = spec.network.existing
    if existing and cloud.neutron.has_port_security_off(existing.network_id):
        raise Refused(
            f"The network {existing.network_id} has port security turned off, so Neutron would "
            "refuse the nodes' security groups. Use another network, or have its owner run "
            f"`openstack network set --enable-port-security {existing.network_id}`."
        )
