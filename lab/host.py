"""What the lab needs of the machine that it runs on."""

import os
import platform
import re
import shutil
from pathlib import Path

from lab import layout
from lab.machines import cgroups
from lab.processes import LabError, progress, run, say

# None of these packages starts a service. Daemons come from the lab's own Debian tree.
FOR_FRAGMENTS = {"curl": "curl", "jq": "jq", "openssl": "openssl", "git": "git"}
FOR_THE_LAB = FOR_FRAGMENTS | {
    "mmdebstrap": "mmdebstrap",
    "/usr/share/keyrings/debian-archive-keyring.gpg": "debian-archive-keyring",
    "ip": "iproute2",
    "nft": "nftables",
    "nsenter": "util-linux",
    "skopeo": "skopeo",
    # A part of flanneld is in C.
    "gcc": "gcc",
    "/usr/include/stdio.h": "libc6-dev",
    "mke2fs": "e2fsprogs",
    "ssh": "openssh-client",
}
FREE_GIB = 15
# Each node's systemd, containerd and kubelet use about twenty inotify instances.
INOTIFY_INSTANCES = 256


def install_packages(package_of: dict[str, str]) -> None:
    missing = sorted(
        package
        for need, package in package_of.items()
        if not (Path(need).exists() if need.startswith("/") else shutil.which(need))
    )
    if not missing:
        return
    if not shutil.which("apt-get") or os.geteuid():
        raise LabError(f"Install these packages first: {' '.join(missing)}")
    with progress(f"Installing {', '.join(missing)}"):
        run("apt-get", "update")
        # A keyring that is present may still be too old for the nodes' Debian release.
        install = ["apt-get", "install", "--yes", "--no-install-recommends"]
        quietly = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        run(*install, "debian-archive-keyring", *missing, env=quietly)


def check() -> None:
    """Raise an error that lists every requirement that this machine does not meet."""
    needs = _kernel_needs() + cgroups.host_needs()
    if shutil.disk_usage(layout.HOME).free < FREE_GIB << 30:
        needs.append(f"{FREE_GIB} GiB free under {layout.HOME} (LAB_HOME moves it)")
    if run("stat", "--file-system", "--format=%T", layout.HOME).strip() in ("overlayfs", "nfs"):
        needs.append(f"{layout.HOME} on ext4, XFS or Btrfs (LAB_HOME moves it)")
    if needs:
        raise LabError("\n  - ".join(["The lab cannot run here. It needs:", *needs]))
    instances = int(Path("/proc/sys/fs/inotify/max_user_instances").read_text())
    if instances < INOTIFY_INSTANCES:
        say(
            f"Note: fs.inotify.max_user_instances is {instances}. "
            f"Raise it to {INOTIFY_INSTANCES} or more to boot more than three nodes."
        )


def _kernel_needs() -> list[str]:
    needs = []
    if platform.machine() != "x86_64":
        needs.append(f"an x86-64 processor; this is {platform.machine()}")
    if [int(part) for part in re.findall(r"\d+", platform.release())[:2]] < [5, 19]:
        needs.append(f"Linux 5.19 or later, for ID-mapped overlays; this is {platform.release()}")
    if not Path("/proc/sys/net/bridge").exists():
        needs.append("bridge filtering, for security groups: modprobe br_netfilter")
    probes = {
        "the right to make user, mount, PID and network namespaces": "true",
        "bridges: modprobe bridge": "ip link add probe type bridge",
        "veth pairs: modprobe veth": "ip link add probe type veth peer name peer",
        "VXLAN: modprobe vxlan": "ip link add probe type vxlan id 1 dstport 8472",
        "nftables for bridges: modprobe nf_tables": "nft add table bridge probe",
    }
    isolated = ["unshare", "--map-root-user", "--mount", "--pid", "--net", "--fork"]
    for need, probe in probes.items():
        try:
            run(*isolated, *probe.split())
        except LabError:
            needs.append(need)
            if probe == "true":
                break
    return needs
