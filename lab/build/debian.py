"""The Debian trees: the nodes' image, and the programs that the lab runs or packs."""

import hashlib
import os
import re
from pathlib import Path

from lab import layout
from lab.build.cache import build_once
from lab.processes import run

# Pinned, because the systemd of later releases cannot run on a cgroup v1 host.
RELEASE = "trixie"
NODE_TREE = layout.BUILT / "node" / "rootfs"
MIRROR = layout.BUILT / "node" / "mirror"
VM_DOWNLOADS = layout.BUILT / "node" / "vm-packages"
PROGRAMS_TREE = layout.BUILT / "programs" / "rootfs"
TESTING_TREE = layout.BUILT / "testing" / "rootfs"
LOADER = "/usr/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2"
NODE_SOURCES = f"deb [trusted=yes] {layout.DEBIAN_MIRROR} ./\n"
MAINTENANCE_TIMERS = (
    *("apt-daily.timer", "apt-daily-upgrade.timer", "dpkg-db-backup.timer", "fstrim.timer"),
)
# Builds run in their own namespaces, so an interrupted build leaves no process or mount behind.
ISOLATED = ("unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc")

CLOUD_IMAGE_PACKAGES = (
    *("systemd", "systemd-sysv", "dbus", "cloud-init", "sudo"),
    *("ca-certificates", "curl", "openssl", "iproute2", "procps", "e2fsprogs"),
)
# Packages that Debian's cloud image lacks. The image `node-bare` boots without them.
RUNTIME_PACKAGES = ("containerd", "runc", "containernetworking-plugins", "iptables", "jq")
VM_PACKAGES = (
    *("linux-image-cloud-amd64", "tiny-initramfs", "udev", "kmod"),
    *("apparmor", "systemd-resolved", "openssh-server"),
)
PROGRAM_PACKAGES = (
    *("mariadb-server-core", "mariadb-client", "docker-registry", "haproxy", "tinyproxy-bin"),
    *("qemu-system-x86", "busybox-static", "catatonit", "mount", "iptables", "nftables"),
    "ipset",
)
# The next Debian release has etcd and haproxy versions that are closer to the driver's defaults.
TESTING_RELEASE = "forky"
TESTING_PACKAGES = ("etcd-server", "etcd-client", "haproxy")


def build_node_tree() -> None:
    packages = (*CLOUD_IMAGE_PACKAGES, *RUNTIME_PACKAGES, "ignition")

    def build(directory: Path) -> None:
        download = (
            "mkdir /mirror /vm-packages && cd /mirror"
            f" && apt-get download {' '.join(RUNTIME_PACKAGES)}"
            " && apt-get install --yes --download-only --no-install-recommends"
            f" -o Dir::Cache::archives=/vm-packages {' '.join(VM_PACKAGES)}"
        )
        _bootstrap(NODE_TREE, packages, f"--customize-hook=chroot \"$1\" sh -c '{download}'")
        for downloads in (MIRROR, VM_DOWNLOADS):
            (NODE_TREE / downloads.name).rename(downloads)
        (MIRROR / "Packages").write_text("\n".join(map(_index_entry, MIRROR.glob("*.deb"))))

    build_once("node", "Building the Debian node image", [RELEASE, *packages, *VM_PACKAGES], build)


def build_programs_tree() -> None:
    build_once(
        "programs",
        "Fetching MariaDB, QEMU, haproxy, a proxy and a registry from Debian",
        [RELEASE, *PROGRAM_PACKAGES],
        lambda _: _bootstrap(PROGRAMS_TREE, PROGRAM_PACKAGES),
    )


def build_testing_tree() -> None:
    # The index of a testing release expires after a week, and a caching mirror may keep it longer.
    # Its signature is still checked.
    options = ("--variant=extract", '--aptopt=Acquire::Check-Valid-Until "false"')
    build_once(
        "testing",
        f"Fetching etcd and haproxy from Debian {TESTING_RELEASE}",
        [TESTING_RELEASE, *TESTING_PACKAGES],
        lambda _: _bootstrap(TESTING_TREE, TESTING_PACKAGES, *options, release=TESTING_RELEASE),
    )


def testing_version(*command: str) -> str:
    """Return the version that a program of the testing tree prints."""
    return str(re.findall(r"\d+\.\d+\.\d+", run("chroot", TESTING_TREE, LOADER, *command))[0])


def _bootstrap(
    tree: Path, packages: tuple[str, ...], *options: str, release: str = RELEASE
) -> None:
    run(
        *ISOLATED,
        *("mmdebstrap", "--mode=root", "--variant=apt", f"--include={','.join(packages)}"),
        "--dpkgopt=path-exclude=/usr/share/doc/*",
        "--dpkgopt=path-exclude=/usr/share/locale/*",
        "--dpkgopt=force-unsafe-io",
        *options,
        release,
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
