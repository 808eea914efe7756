"""The kubelet service: privileged, and in the host's mount namespace."""

from __future__ import annotations

from k8s_containerized_driver.rendering import assets
from k8s_containerized_driver.rendering.node.services import service as s
from k8s_containerized_driver.rendering.node.services.user_flags import with_taints
from k8s_containerized_driver.spec.cluster import DNS_DOMAIN, ClusterSpec, Group
from k8s_containerized_driver.spec.labels_and_taints import OWN_PREFIX, value_for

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
    config = {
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
    node_labels = {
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
    return s.Service(
        name="kubelet",
        image="kubelet",
        tier="node",
        command=(*COMMAND, *s.flags(settings, options)),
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
