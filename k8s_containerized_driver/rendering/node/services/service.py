"""The description of a service. Its text is an Atomic template: the node fills in ${NAME}."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from k8s_containerized_driver.rendering import assets
from k8s_containerized_driver.rendering.node.services import user_flags
from k8s_containerized_driver.spec.cluster import API_PROXY_PORT, ClusterSpec

# Template variables. The node reads their values from node.json or from the host.
NODE_NAME = "${NODE_NAME}"
NODE_IP = "${NODE_IP}"
# A master's floating IP, or NODE_IP if it has none.
PUBLIC_IP = "${PUBLIC_IP}"
API_ADDRESS = "${API_ADDRESS}"
PROVIDER_ID = "${PROVIDER_ID}"
RESOLV_CONF = "${RESOLV_CONF}"
# Only kubelet has this: the node label for its zone, or nothing if that is unknown.
ZONE_LABEL = "${ZONE_LABEL}"

# The ciphers of TLS 1.2 that have forward secrecy and authenticated encryption.
STRONG_CIPHERS = tuple(
    f"TLS_ECDHE_{key}_WITH_{cipher}"
    for key in ("ECDSA", "RSA")
    for cipher in ("AES_128_GCM_SHA256", "AES_256_GCM_SHA384", "CHACHA20_POLY1305")
)

KUBELET_PKI = "/var/lib/kubelet/pki"
KUBELET_IDENTITY = f"{KUBELET_PKI}/kubelet-client-current.pem"
API_PROXY = f"https://127.0.0.1:{API_PROXY_PORT}"


@dataclass(frozen=True)
class Mount:
    source: str
    writable: bool = False
    # If set, the source is created at each boot when it is missing.
    create: str | None = None  # "directory" or "file"


@dataclass(frozen=True)
class Certificate:
    """A certificate that a master issues. Its file holds the key too, so both renew at once."""

    path: str
    authority: str
    subject: str
    usage: str
    names: tuple[str, ...] = ()
    days: int = 365


@dataclass(frozen=True)
class Service:
    name: str
    image: str  # a name in spec.images
    # Fragments start, stop and upgrade the services of a tier together, in the role's order.
    tier: Literal["etcd", "api", "controllers", "node", "pod-network"]
    command: tuple[str, ...]
    # These go in /etc/kubernetes/NAME, the only part of /etc/kubernetes that the service sees.
    files: Mapping[str, str] = field(default_factory=dict)
    certificates: tuple[Certificate, ...] = ()
    mounts: tuple[Mount, ...] = ()
    environment: tuple[str, ...] = ()
    capabilities: tuple[str, ...] = ()
    privileged: bool = False
    user: int = 0
    requires: tuple[str, ...] = ()
    # Commands that the unit runs on the host before each start.
    before_start: tuple[str, ...] = ()
    stop_seconds: int = 10
    # The port of a controller's /healthz, which an upgrade waits for.
    health_port: int | None = None


XTABLES_LOCK = Mount("/run/xtables.lock", writable=True, create="file")
# flannel and kube-proxy act as the node, and so a worker needs no second identity.
NODE_IDENTITY = Mount(KUBELET_PKI, create="directory")


def directory(service: str) -> str:
    return f"/etc/kubernetes/{service}"


def master_addresses(spec: ClusterSpec) -> list[str]:
    return [f"${{MASTER_{position}}}" for position in range(len(spec.master_indexes))]


def local_api(spec: ClusterSpec) -> str:
    return f"https://127.0.0.1:{spec.api_port}"


def flags(settings: Mapping[str, object], extra: Iterable[str] = ()) -> tuple[str, ...]:
    """Return a service's arguments. `extra` holds the words of its *_options label."""
    return user_flags.merged({name: _spelled(value) for name, value in settings.items()}, extra)


def _spelled(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def kubeconfig(home: str, server: str, identity: str | None) -> str:
    cluster = {"server": server, "certificate-authority": f"{home}/ca.crt"}
    user = {"client-certificate": identity, "client-key": identity} if identity else {}
    return assets.to_json(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "default", "cluster": cluster}],
            "users": [{"name": "default", "user": user}],
            "contexts": [{"name": "default", "context": {"cluster": "default", "user": "default"}}],
            "current-context": "default",
        }
    )
