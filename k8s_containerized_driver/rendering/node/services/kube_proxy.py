"""The kube-proxy service. It has no config file, which would override kubeproxy_options."""

from __future__ import annotations

from k8s_containerized_driver.rendering.node.services import service as s
from k8s_containerized_driver.spec.cluster import ClusterSpec

HOME = s.directory("kube-proxy")


def describe(spec: ClusterSpec) -> s.Service:
    settings = {
        "kubeconfig": f"{HOME}/kubeconfig",
        "hostname-override": s.NODE_NAME,
        "cluster-cidr": spec.labels.flannel_network_cidr,
        "proxy-mode": "iptables",
        # These flags keep kube-proxy from writing sysctls, which configure-host sets.
        "conntrack-max-per-core": 0,
        "conntrack-tcp-timeout-established": "0s",
        "conntrack-tcp-timeout-close-wait": "0s",
        "iptables-localhost-nodeports": False,
    }
    return s.Service(
        name="kube-proxy",
        image="kube-proxy",
        tier="pod-network",
        command=("/usr/local/bin/kube-proxy", *s.flags(settings, spec.labels.kubeproxy_options)),
        files={"kubeconfig": s.kubeconfig(HOME, s.API_PROXY, s.KUBELET_IDENTITY)},
        mounts=(s.NODE_IDENTITY, s.XTABLES_LOCK),
        capabilities=("NET_ADMIN", "NET_RAW"),
        requires=("api-proxy.service",),
    )
