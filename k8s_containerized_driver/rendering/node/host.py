"""The files that a node's host gets, outside any container."""

from __future__ import annotations

import json

from k8s_containerized_driver.rendering import assets
from k8s_containerized_driver.rendering.node.roles import Role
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
REGISTRIES = "/etc/containerd/certs.d"
NEVER_BY_PROXY = ("localhost", "127.0.0.1", "::1", "169.254.169.254", ".svc", f".{DNS_DOMAIN}")


def files(spec: ClusterSpec, role: Role) -> dict[str, str]:
    found = {
        PLACES.get(name, f"{UNITS}/{name}"): assets.text(f"host/{name}") for name in role.host_files
    }
    # A JSON string is a TOML string too.
    found["/etc/containerd/config.toml"] = assets.render(
        "host/containerd.toml.j2",
        pause_image=images.references(spec.labels)["pause"],
        registries=REGISTRIES,
    )
    for registry in spec.site.insecure_registries:
        found[f"{REGISTRIES}/{registry}/hosts.toml"] = _insecure(registry)
    return found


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


def _insecure(registry: str) -> str:
    """Return the hosts.toml that allows a registry plain HTTP or unverified TLS.

    If the registry has a port, containerd tries TLS first and then HTTP by itself. A second host
    entry would also work, but its error would hide the "not found" of a missing image.
    """
    both = f"server = {json.dumps('http://' + registry)}\nskip_verify = true\n\n[host]\n"
    on_443 = f"[host.{json.dumps('https://' + registry)}]\nskip_verify = true\n"
    return both if ":" in registry else both + on_443
