"""A server that is a QEMU virtual machine, with a kernel of its own and an emulated processor."""

import contextlib
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence

from lab.build import debian, vm_image
from lab.machines import disk
from lab.machines.machine import SHUTDOWN_SECONDS, Machine
from lab.machines.record import Record
from lab.network import fabric
from lab.processes import LabError, run

ROOT_SIZE = "12G"
VOLUME_BYTES = 1 << 30
# The serial number of a blank disk that every virtual machine has.
SPARE_DISK = "spare"
KERNEL_ARGUMENTS = (
    "root=/dev/vda rw console=ttyS0 quiet net.ifnames=0 ds=nocloud"
    # These arguments save time under emulation.
    " mitigations=off tsc=reliable norandmaps"
)
# Without -nodefaults, QEMU would add a network card with a route out.
HARDWARE = (
    "-nodefaults -no-user-config -display none -machine q35 -smp 2 -m 3072"
    " -accel tcg,tb-size=1024 -cpu qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt,+aes,+pclmulqdq,+rdrand"
    " -device virtio-rng-pci -monitor stdio -serial chardev:console"
)


class VirtualMachine(Machine):
    def create_disks(self, volumes: list[str], image: str) -> None:
        vm_image.build()
        directory, tree = self.record.directory, self.record.directory / "tree"
        run("cp", "--archive", "--link", vm_image.TREE, tree)
        disk.seed_cloud_init(self.record, tree / "var/lib")
        run("mke2fs", "-q", "-t", "ext4", "-d", tree, directory / "root.raw", ROOT_SIZE)
        shutil.rmtree(tree)
        for path in (vm_image.KERNEL, vm_image.INITRD):
            os.link(path, directory / path.name)
        # virtio keeps 20 characters of a volume's ID.
        for serial in (SPARE_DISK, *(volume[:20] for volume in volumes)):
            with (directory / f"{serial}.disk").open("wb") as blank:
                blank.truncate(VOLUME_BYTES)

    def power_on(self) -> None:
        if self.is_on:
            return
        # Remove the tap device that remains after a guest powers itself off.
        fabric.unplug(self.record.nic)
        fabric.add_tap(self.record.nic)
        network = f"--net={fabric.NAMESPACES / self.record.nic.namespace}"
        with self.record.console_log.open("ab") as log:
            self._launcher = subprocess.Popen(
                ["nsenter", network, "chroot", debian.PROGRAMS_TREE, *self._qemu_command()],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=log,
            )
        self.record.pid_file.write_text(str(self._launcher.pid))
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._launcher.wait(2)
            raise LabError(f"QEMU did not start; see {self.record.console_log}")

    def power_off(self) -> None:
        if self._launcher and self.is_on:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._launcher.communicate(b"system_powerdown\n", SHUTDOWN_SECONDS)
        self.cut_power()

    def cut_power(self) -> None:
        if self._launcher:
            self._launcher.kill()
            self._launcher.wait()
        self.record.pid_file.unlink(missing_ok=True)
        fabric.unplug(self.record.nic)

    def _qemu_command(self) -> list[str]:
        """Return QEMU's command line, with paths as seen inside the programs' chroot."""
        nic, home = self.record.nic, f"/srv/servers/{self.record.id}"
        command = [
            *("qemu-system-x86_64", *HARDWARE.split(), "-uuid", self.record.id),
            *("-kernel", f"{home}/{vm_image.KERNEL.name}", "-append", KERNEL_ARGUMENTS),
            *("-initrd", f"{home}/{vm_image.INITRD.name}"),
            "-chardev",
            f"file,id=console,append=on,path=/srv/logs/{self.record.console_log.name}",
            *("-netdev", f"tap,id=nic,ifname={nic.tap},script=no,downscript=no,vhost=off"),
            *("-device", f"virtio-net-pci,netdev=nic,mac={nic.mac},romfile="),
        ]
        disks = [self.record.directory / "root.raw", *sorted(self.record.directory.glob("*.disk"))]
        for number, path in enumerate(disks):
            drive = f"file={home}/{path.name},format=raw,if=none,id=d{number},cache=unsafe"
            command += ["-drive", drive]
            command += ["-device", f"virtio-blk-pci,drive=d{number},serial={path.stem}"]
        return command


def ssh_command(record: Record, command: Sequence[str]) -> list[str]:
    """Return a command line to run in the namespace of the server's network."""
    options = ("BatchMode=yes", "IdentitiesOnly=yes", "LogLevel=ERROR", "ConnectTimeout=60")
    trusting = ("StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null")
    return [
        *("ssh", "-F", "none", "-i", str(vm_image.SSH_KEY), "-t" if sys.stdin.isatty() else "-T"),
        *(f"-o{option}" for option in (*options, *trusting)),
        f"root@{record.nic.address.partition('/')[0]}",
        shlex.join(command),
    ]
