"""The pod networks, by their value of the label pod_network."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from k8s_containerized_driver.rendering.node.services import flannel, network_policy
from k8s_containerized_driver.rendering.node.services.service import Service
from k8s_containerized_driver.spec.cluster import ClusterSpec
from k8s_containerized_driver.spec.node_values import Ports


@dataclass(frozen=True)
class PodNetwork:
    services: tuple[Callable[[ClusterSpec], Service], ...] = ()
    # The ports to open between the nodes.
    ports: tuple[Ports, ...] = ()
    # The step that connects pods to the network, once its services run.
    step: str = ""


ALL = {
    "flannel": PodNetwork(
        (flannel.describe,),
        (Ports("udp", flannel.VXLAN_PORT, flannel.VXLAN_PORT),),
        "connect-flannel",
    ),
    # The tenant installs a CNI plugin, and opens its ports with the label node_open_ports.
    "none": PodNetwork(),
}


def of(spec: ClusterSpec) -> PodNetwork:
    return ALL[spec.labels.pod_network]


def services(spec: ClusterSpec) -> list[Service]:
    policies = [network_policy.describe] if spec.labels.network_policy_enabled else []
    return [describe(spec) for describe in (*of(spec).services, *policies)]
