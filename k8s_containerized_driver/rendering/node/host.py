"""The files that a node's host gets, outside any container."""

from __future__ import annotations

from k8s_containerized_driver.rendering import assets
from k8s_containerized_driver.rendering.node import gpus, registries
from k8s_containerized_driver.rendering.node.roles import WORKER, Role
from k8s_containerized_driver.spec import images
from k8s_containerized_driver.spec.cluster import DNS_DOMAIN, ClusterSpec

UNITS = "/etc/systemd/system"
# The host path of each file in templates/host. A file that is not listed goes to UNITS.
PLACES = {
    "modules.conf": "/etc/modules-load.d/k8s-containerized.conf",
    "sysctl.conf": "/etc/sysctl.d/90-k8s-containerized.conf",
    "flannel.link": "/etc/systemd/network/10-flannel.link",
    "no-unattended-upgrades.conf": "/etc/apt/apt.conf.d/90k8s-containerized",
    "containerd-proxy.conf": f"{UNITS}/containerd.service.d/proxy.conf",
    "containerd-limits.conf": f"{UNITS}/containerd.service.d/limits.conf",
    "kubelet-blocks-metadata.conf": f"{UNITS}/kubelet.service.d/metadata.conf",
    "limits.conf": "/etc/sysctl.d/30-k8s-containerized-limits.conf",
    "needrestart.conf": "/etc/needrestart/conf.d/k8s-containerized.conf",
    "etcd-has-data.conf": f"{UNITS}/etcd.service.d/has-data.conf",
}
# This file is loaded after the image's own and limits.conf, and before sysctl.conf.
TENANTS_SYSCTLS = "/etc/sysctl.d/89-k8s-containerized-labels.conf"
NEVER_BY_PROXY = ("localhost", "127.0.0.1", "::1", "169.254.169.254", ".svc", f".{DNS_DOMAIN}")


def files(spec: ClusterSpec, role: Role) -> dict[str, str]:
    has_gpus = spec.labels.nvidia_gpu_enabled and role is WORKER
    found = {
        PLACES.get(name, f"{UNITS}/{name}"): assets.text(f"host/{name}") for name in role.host_files
    }
    # A JSON string is a TOML string too.
    found["/etc/containerd/config.toml"] = assets.render(
        "host/containerd.toml.j2",
        pause_image=images.references(spec.labels)["pause"],
        registries=registries.DIRECTORY,
        nvidia_runtime=gpus.RUNTIME if has_gpus else None,
    )
    if sysctls := spec.labels.node_sysctls:
        found[TENANTS_SYSCTLS] = "".join(f"{name} = {value}\n" for name, value in sysctls)
    return found | registries.host_files(spec) | (gpus.host_files(spec) if has_gpus else {})


def proxy_variables(spec: ClusterSpec) -> str:
    """Return NAME=VALUE lines in lower and upper case. The node adds the cluster's addresses."""
    if not (proxy := spec.site.proxy):
        return ""
    ranges = (
        spec.node_range,
        spec.labels.flannel_network_cidr,
        spec.labels.service_cluster_ip_range,
    )
    direct = (*proxy.exceptions, *NEVER_BY_PROXY, *map(str, ranges))
    variables = {**proxy.urls, "no_proxy": ",".join(dict.fromkeys(direct))}
    return "".join(f"{name}={text}\n{name.upper()}={text}\n" for name, text in variables.items())
