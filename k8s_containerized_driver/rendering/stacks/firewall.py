"""The security groups, with one ingress rule for each purpose. Egress is not restricted."""

from __future__ import annotations

from k8s_containerized_driver.rendering.node import pod_networks
from k8s_containerized_driver.rendering.node.services import etcd, flannel
from k8s_containerized_driver.spec import node_ports
from k8s_containerized_driver.spec.cluster import ClusterSpec
from k8s_containerized_driver.spec.node_values import Ports

ANYWHERE = {"remote_ip_prefix": "0.0.0.0/0"}
# Without a remote_group_id, Heat uses the security group that contains the rule.
OWN_GROUP = {"remote_mode": "remote_group_id"}
NODES = {**OWN_GROUP, "remote_group_id": {"get_resource": "secgroup_nodes"}}
KUBELET_PORT = 10250
# The ports of a worker's own services, in ascending order. A NodePort range never opens them.
HOST_PORTS = {
    "tcp": (range(22, 23), range(10248, 10261)),
    "udp": (range(flannel.VXLAN_PORT, flannel.VXLAN_PORT + 1),),
}

Rule = dict[str, object]


def groups(spec: ClusterSpec) -> dict[str, list[Rule]]:
    """Return each security group's rules. A node is in `nodes`, and in `masters` or `workers`."""
    kubelet = Ports("tcp", KUBELET_PORT, KUBELET_PORT)
    between = dict.fromkeys((*pod_networks.of(spec).ports, kubelet, *spec.labels.node_open_ports))
    nodes = [_rule(*ports, **OWN_GROUP) for ports in between]
    if spec.ssh_keys:
        nodes.append(_rule("tcp", 22, **ANYWHERE))
    allowed = list(spec.labels.master_lb_allowed_cidrs)
    if spec.load_balancer and allowed:
        # An amphora, or OVN's health monitor, calls from an address on the nodes' subnet.
        allowed.append(spec.node_range)
    # Neutron refuses a rule that the group has already.
    sources = [{"remote_ip_prefix": str(cidr)} for cidr in dict.fromkeys(allowed)]
    masters = [
        _rule("tcp", etcd.CLIENT_PORT, etcd.PEER_PORT, **OWN_GROUP),
        _rule("tcp", spec.api_port, **NODES),
        *(_rule("tcp", spec.api_port, **remote) for remote in sources or [ANYWHERE]),
    ]
    workers = [
        _rule(protocol, ports[0], ports[-1], **ANYWHERE)
        for protocol, closed in HOST_PORTS.items()
        for ports in _without(node_ports.of(spec.labels), closed)
    ]
    return {"nodes": nodes, "masters": masters, "workers": workers}


def _without(ports: range, gaps: tuple[range, ...]) -> list[range]:
    starts = (ports.start, *(max(gap.stop, ports.start) for gap in gaps))
    stops = (*(min(gap.start, ports.stop) for gap in gaps), ports.stop)
    return [range(start, stop) for start, stop in zip(starts, stops) if start < stop]


def _rule(protocol: str, *ports: int, **remote: object) -> Rule:
    return {"protocol": protocol, "port_range_min": ports[0], "port_range_max": ports[-1], **remote}
