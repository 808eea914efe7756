"""flanneld, which joins the nodes' pod ranges into one network."""

from __future__ import annotations

from k8s_containerized_driver.rendering import assets
from k8s_containerized_driver.rendering.node.services import service as s
from k8s_containerized_driver.spec.cluster import ClusterSpec

HOME = s.directory("flannel")
VXLAN_PORT = 8472


def describe(spec: ClusterSpec) -> s.Service:
    network = {
        "Network": spec.labels.flannel_network_cidr,
        "SubnetLen": spec.labels.flannel_network_subnetlen,
        "Backend": {"Type": spec.labels.flannel_backend},
    }
    settings = {
        # The interface is chosen by address, so that flannel never picks a second NIC.
        "iface": s.NODE_IP,
        "kubeconfig-file": f"{HOME}/kubeconfig",
        "net-config-path": f"{HOME}/net-conf.json",
    }
    return s.Service(
        name="flannel",
        image="flannel",
        tier="pod-network",
        command=("/opt/bin/flanneld", "--kube-subnet-mgr", "--ip-masq", *s.flags(settings)),
        environment=(f"NODE_NAME={s.NODE_NAME}",),
        files={
            "kubeconfig": s.kubeconfig(HOME, s.API_PROXY, s.KUBELET_IDENTITY),
            "net-conf.json": assets.to_json(network),
        },
        mounts=(
            s.NODE_IDENTITY,
            s.XTABLES_LOCK,
            s.Mount("/run/flannel", writable=True, create="directory"),
        ),
        capabilities=("NET_ADMIN", "NET_RAW"),
        requires=("api-proxy.service",),
    )
