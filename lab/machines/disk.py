"""A server's disk: an overlay on the node image, with seed data for cloud-init or Ignition."""

import json
import os
import shutil
from pathlib import Path

from lab import layout
from lab.build import containerd_2, debian, images, programs
from lab.machines.record import Record

VOLUME_BYTES = 64 << 20
MASKED_UNITS = (
    "systemd-modules-load.service",
    *debian.MAINTENANCE_TIMERS,
    *("console-getty.service", "getty-static.service", "getty@tty1.service"),
    *("sys-kernel-config.mount", "sys-kernel-debug.mount", "sys-kernel-tracing.mount"),
)


def create(record: Record, volumes: list[str], image: str) -> None:
    upper, var_lib = record.directory / "upper", record.directory / "var-lib"
    shutil.copytree(layout.SOURCE / "node_image", upper, copy_function=shutil.copyfile)
    if image == "node-coreos":
        changes = layout.SOURCE / "coreos_image"
        shutil.copytree(changes, upper, copy_function=shutil.copyfile, dirs_exist_ok=True)
        _seed_ignition(record, upper)
    for path in (upper, *upper.rglob("*")):
        path.chmod(0o755 if path.is_dir() or path.read_text().startswith("#!") else 0o644)
    for unit in MASKED_UNITS:
        (upper / "etc/systemd/system" / unit).symlink_to("/dev/null")
    # Ignition enables units through presets, which systemd applies only if there is no machine ID.
    machine_id = "uninitialized" if image == "node-coreos" else record.id.replace("-", "")
    _write(upper / "etc/machine-id", machine_id + "\n")
    # No DNS server listens at this address, so lookups fail and never leave the lab.
    _write(upper / "etc/resolv.conf", f"nameserver {layout.CLOUD_ADDRESS}\n")
    _write(upper / "etc/apt/sources.list", debian.NODE_SOURCES)
    if image == "node-bare":
        _write(upper / "etc/lab-purge", "\n".join(debian.RUNTIME_PACKAGES))
    if image == "node-containerd2":
        containerd_2.install(upper)
    if image == "node-kubeadm":
        directory = upper / "usr/local/bin"
        directory.mkdir(parents=True, exist_ok=True)
        for name in ("kubeadm", "kubectl", "kubelet"):
            shutil.copy(programs.kubernetes(images.KUBE_TAG) / name, directory)
        shutil.copyfile(programs.flanneld()[0], directory / "flanneld")
        (directory / "flanneld").chmod(0o755)

    # containerd's overlays cannot live on an overlay. All of /var/lib is one mount, so that
    # mounts propagate between its directories as they do on a real disk.
    shutil.copytree(debian.NODE_TREE / "var/lib", var_lib, symlinks=True)
    seed_cloud_init(record, var_lib)

    for volume in volumes:
        # The lab has no block devices. lab/node_image's mount command explains this stand-in.
        # The node with index 1 gets SCSI device names and the others virtio, to test both.
        scsi = record.name.endswith("-1")
        name = f"scsi-0QEMU_QEMU_HARDDISK_{volume}" if scsi else f"virtio-{volume[:20]}"
        (var_lib / "lab-volumes" / f"{name}.files").mkdir(parents=True)
        with (var_lib / "lab-volumes" / name).open("wb") as device:
            device.truncate(VOLUME_BYTES)
        link = f"L /dev/disk/by-id/{name} - - - - /var/lib/lab-volumes/{name}\n"
        _write(upper / f"etc/tmpfiles.d/{name}.conf", link)

    for name in ("lower", "work", "root"):
        (record.directory / name).mkdir()
    for tree in (upper, var_lib, record.directory / "work"):
        for path in (tree, *tree.rglob("*")):
            os.lchown(path, record.first_uid, record.first_uid)


def seed_cloud_init(record: Record, var_lib: Path) -> None:
    """Write a NoCloud seed, so that cloud-init never calls a metadata service."""
    seed = var_lib / "cloud/seed/nocloud"
    # Add Nova's default domain, so that no code can assume that the hostname is the server's name.
    identity = {"instance-id": record.id, "local-hostname": f"{record.name[:53]}.novalocal"}
    identity["availability_zone"] = record.zone
    interface = {
        "addresses": [record.nic.address],
        "mtu": record.nic.mtu,
        "routes": [{"to": "0.0.0.0/0", "via": record.nic.gateway}],
        "nameservers": {"addresses": [layout.CLOUD_ADDRESS]},
    }
    _write(seed / "meta-data", json.dumps(identity))
    _write(seed / "network-config", json.dumps({"version": 2, "ethernets": {"eth0": interface}}))
    shutil.copyfile(record.user_data, seed / "user-data")
    seed.chmod(0o700)


def _seed_ignition(record: Record, upper: Path) -> None:
    """Write Ignition's config as a file, so that Ignition never calls a metadata service."""
    _write(upper / "lab/config.ign", record.user_data.read_text())
    _write(upper / "lab/product_uuid", record.id + "\n")
    nic = record.nic
    _write(
        upper / "etc/systemd/network/10-lab.network",
        f"[Match]\nName=eth0\n[Network]\nAddress={nic.address}\nGateway={nic.gateway}\n",
    )


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
