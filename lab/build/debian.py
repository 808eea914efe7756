"""Two Debian trees: the nodes' image, and the programs that the lab runs or packs."""

import hashlib
import os
from pathlib import Path

from lab import layout
from lab.build.cache import build_once
from lab.processes import run

# Pinned, because the systemd of later releases cannot run on a cgroup v1 host.
RELEASE = "trixie"
NODE_TREE = layout.BUILT / "node" / "rootfs"
MIRROR = layout.BUILT / "node" / "mirror"
PROGRAMS_TREE = layout.BUILT / "programs" / "rootfs"

CLOUD_IMAGE_PACKAGES = (
    *("systemd", "systemd-sysv", "dbus", "cloud-init", "sudo"),
    *("ca-certificates", "curl", "openssl", "iproute2", "procps", "e2fsprogs"),
)
# What Debian's own cloud image lacks. The image `node-bare` boots without them.
RUNTIME_PACKAGES = ("containerd", "runc", "containernetworking-plugins", "iptables", "jq")
PROGRAM_PACKAGES = (
    *("mariadb-server-core", "docker-registry", "etcd-server", "etcd-client", "haproxy"),
    *("busybox-static", "mount", "iptables", "nftables", "iproute2", "curl", "jq", "tinyproxy-bin"),
)


def build_node_tree() -> None:
    packages = (*CLOUD_IMAGE_PACKAGES, *RUNTIME_PACKAGES, "ignition")

    def build(directory: Path) -> None:
        download = f"mkdir /mirror && cd /mirror && apt-get download {' '.join(RUNTIME_PACKAGES)}"
        _bootstrap(NODE_TREE, packages, f"--customize-hook=chroot \"$1\" sh -c '{download}'")
        (NODE_TREE / "mirror").rename(MIRROR)
        (MIRROR / "Packages").write_text("\n".join(map(_index_entry, MIRROR.glob("*.deb"))))

    build_once("node", "Building the Debian node image", [RELEASE, *packages], build)


def build_programs_tree() -> None:
    build_once(
        "programs",
        "Fetching MariaDB, etcd, haproxy, a proxy and a registry from Debian",
        [RELEASE, *PROGRAM_PACKAGES],
        lambda _: _bootstrap(PROGRAMS_TREE, PROGRAM_PACKAGES),
    )


def _bootstrap(tree: Path, packages: tuple[str, ...], *options: str) -> None:
    run(
        # An interrupted build takes its processes and its mounts of /dev and /proc with it.
        *("unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"),
        *("mmdebstrap", "--mode=root", "--variant=apt", f"--include={','.join(packages)}"),
        "--dpkgopt=path-exclude=/usr/share/doc/*",
        "--dpkgopt=path-exclude=/usr/share/locale/*",
        "--dpkgopt=force-unsafe-io",
        *options,
        RELEASE,
        tree,
        *os.environ.get("LAB_DEBIAN_MIRROR", "").split(),
    )


def _index_entry(package: Path) -> str:
    content = package.read_bytes()
    return (
        run("dpkg-deb", "--field", package)
        + f"Filename: ./{package.name}\nSize: {len(content)}\n"
        + f"SHA256: {hashlib.sha256(content).hexdigest()}\n"
    )
