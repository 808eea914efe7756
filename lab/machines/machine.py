"""Powering a server on and off."""

import contextlib
import os
import signal
import subprocess

from lab import layout
from lab.machines import cgroups, disk
from lab.machines.record import Record
from lab.network import fabric
from lab.processes import LabError, wait_for

SYSTEMD_POWER_OFF = signal.SIGRTMIN + 4
SHUTDOWN_SECONDS = 60  # as long as Nova waits for a guest


class Machine:
    def __init__(self, record: Record) -> None:
        self.record = record
        self._launcher: subprocess.Popen[bytes] | None = None

    @property
    def is_on(self) -> bool:
        return self._launcher is not None and self._launcher.poll() is None

    def create_disks(self, volumes: list[str], image: str) -> None:
        disk.create(self.record, volumes, image)

    def power_on(self) -> None:
        if self.is_on:
            return
        with self.record.console_log.open("ab") as log:
            command = layout.module_command("lab.machines.launcher", self.record.id)
            self._launcher = subprocess.Popen(command, stdout=log, stderr=log)
        wait_for("the server to start", lambda: self.record.init_pid() or not self.is_on, 60)
        if not self.is_on:
            raise LabError(f"The server did not start; see {self.record.console_log}")

    def power_off(self) -> None:
        with contextlib.suppress(LabError):
            self._stop(SYSTEMD_POWER_OFF)
        self.cut_power()

    def cut_power(self) -> None:
        # Unplug the link first, or the kernel would close each connection cleanly.
        fabric.unplug(self.record.nic)
        cgroups.freeze(self.record.id, False)
        self._stop(signal.SIGKILL)

    def _stop(self, signal_number: int) -> None:
        signalled = set()

        def stopped() -> bool:
            # A rebooting server gets a new init process, which needs the signal too.
            pid = self.record.init_pid()
            if pid and pid not in signalled:
                signalled.add(pid)
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal_number)
            return not self.is_on

        wait_for("the server to stop", stopped, SHUTDOWN_SECONDS)
