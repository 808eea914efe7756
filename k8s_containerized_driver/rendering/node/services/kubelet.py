"""The kubelet service: privileged, and in the host's mount namespace."""

from __future__ import annotations

import json
from typing import Any

from k8s_containerized_driver.rendering import assets
from k8s_containerized_driver.rendering.node import gpus
from k8s_containerized_driver.rendering.node.services import service as s
from k8s_containerized_driver.rendering.node.services.user_flags import with_taints
from k8s_containerized_driver.spec.cluster import DNS_DOMAIN, ClusterSpec, Group
from k8s_containerized_driver.spec.labels_and_taints import OWN_PREFIX, value_for
from k8s_containerized_driver.spec.quotas import Flavor

HOME = s.directory("kubelet")
JOIN_CERTIFICATE = f"{HOME}/join.pem"
MASTER_TAINT = {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}

CAPABILITIES = (
    *("CHOWN", "DAC_OVERRIDE", "DAC_READ_SEARCH", "FOWNER", "FSETID", "IPC_LOCK", "KILL", "MKNOD"),
    *("NET_ADMIN", "NET_BIND_SERVICE", "NET_RAW", "SETFCAP", "SETGID", "SETPCAP", "SETUID"),
    *("SYS_ADMIN", "SYS_CHROOT", "SYS_PTRACE", "SYS_RESOURCE", "SYSLOG"),
    *("LINUX_IMMUTABLE", "SYS_MODULE", "SYS_NICE", "SYS_RAWIO"),
)
# kubelet checks a hostPath, and mounts a subPath or a local volume, where it runs. So the container
# starts the checkout's kubelet among the host's mounts, where it also finds mount, blkid and mkfs.
ENTER_HOST = 'exec nsenter -t 1 -m -- "$$0$$(readlink -f /usr/local/bin/kubelet)" "$$@"'
COMMAND = ("/bin/sh", "-c", ENTER_HOST, "${DESTDIR}/rootfs")
# For a group whose flavor has been deleted.
SMALLEST_FLAVOR = Flavor(cores=1, ram=2048)


def describe_master(spec: ClusterSpec) -> s.Service:
    subject = f"/O=system:nodes/CN=system:node:{s.NODE_NAME}"
    join = s.Certificate(JOIN_CERTIFICATE, "kubernetes", subject, "clientAuth")
    return _describe(spec, spec.masters, "master", [MASTER_TAINT], (join,))


def describe_worker(spec: ClusterSpec) -> s.Service:
    taints = [taint.as_object() for taint in spec.workers.node_taints]
    return _describe(spec, spec.workers, spec.workers.role, taints, ())


def _describe(
    spec: ClusterSpec,
    group: Group,
    role: str,
    taints: list[dict[str, str]],
    certificates: tuple[s.Certificate, ...],
) -> s.Service:
    config: dict[str, Any] = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {"x509": {"clientCAFile": f"{HOME}/ca.crt"}},
        "cgroupDriver": "systemd",
        "clusterDNS": [spec.dns_address],
        "clusterDomain": DNS_DOMAIN,
        "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
        # From 1.35 on, kubelet would refuse a host that it can still run on.
        "failCgroupV1": False,
        "failSwapOn": False,
        "providerID": s.PROVIDER_ID,
        "registerWithTaints": taints,
        "resolvConf": s.RESOLV_CONF,
        "rotateCertificates": True,
        "serverTLSBootstrap": True,
        "volumePluginDir": "/var/lib/kubelet/volumeplugins",
    }
    is_for_production = spec.labels.production_defaults_enabled
    flavor = spec.looked_up.flavors.get(group.flavor, SMALLEST_FLAVOR)
    config |= _production_defaults(flavor, role) if is_for_production else {}
    if spec.labels.nvidia_gpu_enabled and role != "master":
        config["staticPodPath"] = gpus.STATIC_PODS
    # In a tenant's value a dollar sign is plain text.
    for name, value in json.loads((spec.labels.kubelet_config or "{}").replace("$", "$$")).items():
        config[name] = config.get(name, {}) | value if isinstance(value, dict) else value
    node_labels = {
        **(_placement_labels(spec, flavor) if is_for_production else {}),
        f"{OWN_PREFIX}role": value_for(role),
        f"{OWN_PREFIX}nodegroup": value_for(group.name),
        **group.node_labels,
    }
    settings = {
        "config": f"{HOME}/config.json",
        "bootstrap-kubeconfig": f"{HOME}/join.kubeconfig",
        "kubeconfig": "/var/lib/kubelet/kubeconfig",
        "cert-dir": s.KUBELET_PKI,
        "hostname-override": s.NODE_NAME,
        "node-ip": s.NODE_IP,
        "node-labels": ",".join(f"{key}={value}" for key, value in node_labels.items()),
    }
    options = with_taints(spec.labels.kubelet_options, taints, group is spec.masters)
    # kubelet merges this with the later --node-labels.
    zone = [f"--node-labels={s.ZONE_LABEL}"] if is_for_production else []
    return s.Service(
        name="kubelet",
        image="kubelet",
        tier="node",
        command=(*COMMAND, *zone, *s.flags(settings, options)),
        files={
            "config.json": assets.to_json(config),
            "join.kubeconfig": s.kubeconfig(HOME, s.API_PROXY, JOIN_CERTIFICATE),
        },
        certificates=certificates,
        mounts=(s.Mount("/proc", writable=True),),
        capabilities=CAPABILITIES,
        privileged=True,
        requires=("containerd.service", "api-proxy.service", "k8s-containerized-metadata.service"),
    )


def _production_defaults(flavor: Flavor, role: str) -> dict[str, object]:
    memory, cpu = min(384 + flavor.ram // 20, 4096), min(60 + 20 * flavor.cores, 500)
    if role == "master":
        # The control plane does not run in pods, so the scheduler does not count it.
        memory, cpu = flavor.ram // 2, 250 * flavor.cores
    return {
        "systemReserved": {"cpu": f"{cpu}m", "memory": f"{memory}Mi"},
        # A threshold that is left out would be 0, so these repeat kubelet's defaults for the disks.
        "evictionHard": {
            "memory.available": f"{min(100 + flavor.ram // 100, 1024)}Mi",
            "nodefs.available": "10%",
            "nodefs.inodesFree": "5%",
            "imagefs.available": "15%",
            "imagefs.inodesFree": "5%",
        },
        # Nova cuts the power after 60 seconds, and unattended-upgrades limits logind's delay to 30.
        "shutdownGracePeriod": "30s",
        "shutdownGracePeriodCriticalPods": "10s",
        "podPidsLimit": 16384,
        "tlsCipherSuites": s.STRONG_CIPHERS,
    }


def _placement_labels(spec: ClusterSpec, flavor: Flavor) -> dict[str, str]:
    found = {
        "node.kubernetes.io/instance-type": flavor.name,
        "topology.kubernetes.io/region": spec.looked_up.region,
    }
    return {key: value_for(text) for key, text in found.items() if text}
