"""kube-router's firewall, which enforces NetworkPolicies with iptables and ipset."""

from __future__ import annotations

from k8s_containerized_driver.rendering.node.services import service as s
from k8s_containerized_driver.spec import images, node_ports
from k8s_containerized_driver.spec.cluster import ClusterSpec

NAME = "network-policy"
HOME = s.directory(NAME)


def describe(spec: ClusterSpec) -> s.Service:
    ports = node_ports.of(spec.labels)
    settings = {
        # flannel and kube-proxy do these jobs.
        "run-router": False,
        "run-service-proxy": False,
        # With true, the router would ask a metadata service whether this is Amazon's cloud.
        "disable-source-dest-check": False,
        "health-port": 0,
        "kubeconfig": f"{HOME}/kubeconfig",
        "hostname-override": s.NODE_NAME,
        "service-cluster-ip-range": spec.labels.service_cluster_ip_range,
        # kube-router refuses a range of one port.
        "service-node-port-range": f"{ports[0] - (len(ports) == 1)}-{ports[-1]}",
    }
    return s.Service(
        name=NAME,
        image=images.KUBE_ROUTER,
        tier="pod-network",
        command=("/usr/local/bin/kube-router", *s.flags(settings)),
        files={"kubeconfig": s.kubeconfig(HOME, s.API_PROXY, s.KUBELET_IDENTITY)},
        mounts=(s.NODE_IDENTITY, s.XTABLES_LOCK),
        capabilities=("NET_ADMIN", "NET_RAW"),
        requires=("api-proxy.service",),
        before_start=(_refuse_services_without_endpoints(spec),),
    )


def _refuse_services_without_endpoints(spec: ClusterSpec) -> str:
    """Return a command that adds a rule to kube-router's chain, which keeps the rules it finds.

    That chain accepts a pod's packets before kube-proxy can reject them. The connection would hang
    for two minutes, even if an endpoint appeared. A packet that has an endpoint no longer has a
    Service's address here.
    """
    chain, services = "KUBE-ROUTER-FORWARD", spec.labels.service_cluster_ip_range
    rule = f"{chain} -d {services} -m conntrack --ctstate NEW -j REJECT"
    add = f"iptables -w -N {chain}; iptables -w -I {rule}"
    return f"sh -c 'iptables -w -C {rule} 2>/dev/null || {{ {add}; }}'"
