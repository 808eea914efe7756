"""Builds the image `node-vm`: the node image, plus a kernel and a cloud image's usual packages."""

import shutil
import threading
from pathlib import Path

from lab import layout
from lab.build import containerd_2, debian
from lab.build.cache import build_once, stamp_of
from lab.processes import run

DIRECTORY = layout.BUILT / "vm"
TREE = DIRECTORY / "rootfs"
KERNEL, INITRD = DIRECTORY / "vmlinuz", DIRECTORY / "initrd"
# `tools/lab node` logs in as root with this key.
SSH_KEY = DIRECTORY / "ssh-key"
CHANGES = layout.SOURCE / "vm_image"
CLOUD_CONFIG = "etc/cloud/cloud.cfg.d/90-lab.cfg"
MASKED_UNITS = (*debian.MAINTENANCE_TIMERS, "getty.target", "e2scrub_reap.service")
# Keep only these profiles. The other hundred are for desktop programs, and take minutes to compile
# under emulation.
APPARMOR_PROFILES = ("runc", "unprivileged_userns")

_building = threading.Lock()


def build() -> None:
    """Build the image from the packages that `up` downloaded. The first VM's boot calls this."""
    changes = sorted(path for path in CHANGES.rglob("*") if path.is_file())
    inputs: list[str | Path] = [Path(__file__), *changes, debian.NODE_SOURCES]
    inputs += map(stamp_of, ("node", "containerd", "cni-plugins", "runc"))
    with _building:
        build_once("vm", "Building the virtual machines' image", inputs, lambda _: _build())


def _build() -> None:
    run("cp", "--archive", "--reflink=auto", debian.NODE_TREE, TREE)
    shutil.copytree(debian.VM_DOWNLOADS, TREE / "tmp/packages")
    # The kernel has ext4 built in, but not the driver of the disk.
    script = """
        mount -t proc proc /proc
        export DEBIAN_FRONTEND=noninteractive TMPDIR=/tmp
        apt-get install --yes --no-install-recommends /tmp/packages/*.deb
        rm -r /tmp/packages /boot/initrd.img-*
        mktirfs -m no -M no --include-modules=virtio_blk -o /boot/initrd $(ls /usr/lib/modules)
        systemctl enable systemd-networkd
    """
    run(*debian.ISOLATED, "chroot", TREE, "sh", "-ec", script)
    next(TREE.glob("boot/vmlinuz-*")).rename(KERNEL)
    (TREE / "boot/initrd").rename(INITRD)

    shutil.copytree(CHANGES, TREE, copy_function=shutil.copyfile, dirs_exist_ok=True)
    shutil.copyfile(layout.SOURCE / "node_image" / CLOUD_CONFIG, TREE / CLOUD_CONFIG)
    containerd_2.install(TREE)
    for unit in MASKED_UNITS:
        (TREE / "etc/systemd/system" / unit).symlink_to("/dev/null")
    (TREE / "usr/lib/systemd/system-generators/systemd-ssh-generator").unlink()
    for profile in (TREE / "etc/apparmor.d").iterdir():
        if profile.is_file() and profile.name not in APPARMOR_PROFILES:
            profile.unlink()
    (TREE / "etc/machine-id").write_text("")
    (TREE / "etc/resolv.conf").unlink(missing_ok=True)
    (TREE / "etc/resolv.conf").symlink_to("../run/systemd/resolve/stub-resolv.conf")
    (TREE / "etc/apt/sources.list").write_text(debian.NODE_SOURCES)

    for key in (SSH_KEY, TREE / "etc/ssh/lab-host-key"):
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    shutil.copyfile(SSH_KEY.with_suffix(".pub"), TREE / "etc/ssh/lab-authorized-keys")
