"""The etcd service. Its peers' addresses come from ports that exist before the servers."""

from __future__ import annotations

from k8s_containerized_driver.rendering.node.services import service as s
from k8s_containerized_driver.spec.cluster import ClusterSpec

HOME = s.directory("etcd")
AUTHORITY = f"{HOME}/etcd-ca.crt"
DATA = "/var/lib/etcd"
CLIENT_PORT = 2379
PEER_PORT = 2380
LOCAL_URL = f"https://127.0.0.1:{CLIENT_PORT}"


def describe(spec: ClusterSpec) -> s.Service:
    peers = zip(spec.master_names, s.master_addresses(spec))
    certificate = f"{HOME}/member.pem"
    settings: dict[str, object] = {
        "name": s.NODE_NAME,
        # A subdirectory, because a volume's root holds lost+found and cannot be renamed.
        "data-dir": f"{DATA}/data",
        "listen-client-urls": f"{LOCAL_URL},https://{s.NODE_IP}:{CLIENT_PORT}",
        "advertise-client-urls": f"https://{s.NODE_IP}:{CLIENT_PORT}",
        "listen-peer-urls": f"https://{s.NODE_IP}:{PEER_PORT}",
        "initial-advertise-peer-urls": f"https://{s.NODE_IP}:{PEER_PORT}",
        "initial-cluster": ",".join(f"{name}=https://{ip}:{PEER_PORT}" for name, ip in peers),
        "initial-cluster-token": spec.uuid,
        "snapshot-count": 10000,
    }
    for side in ("", "peer-"):
        settings[f"{side}cert-file"] = settings[f"{side}key-file"] = certificate
        settings[f"{side}trusted-ca-file"] = AUTHORITY
        settings[f"{side}client-cert-auth"] = True
    addresses = ("IP:127.0.0.1", f"IP:{s.NODE_IP}")
    return s.Service(
        name="etcd",
        image="etcd",
        tier="etcd",
        command=("/usr/local/bin/etcd", *s.flags(settings)),
        certificates=(
            s.Certificate(
                certificate, "etcd", "/CN=etcd:member", "serverAuth,clientAuth", addresses
            ),
        ),
        mounts=(s.Mount(DATA, writable=True, create="directory"),),
        requires=("k8s-containerized-etcd-volume.service",),
        stop_seconds=20,
    )
