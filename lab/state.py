"""Finding out whether the lab is running, and entering its network namespace."""

import os
from pathlib import Path

from lab import layout
from lab.machines import syscalls as linux
from lab.processes import LabError

SUPERVISOR = layout.RUN / "supervisor"
READY = layout.RUN / "ready"
# One line for each choice that `up` made, as `status` shows them.
SETTINGS = layout.RUN / "settings"


def _identity(pid: int) -> str | None:
    """Return a process identifier that survives PID reuse, or None if the process has ended."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return None
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    status, start_time = fields[0], fields[19]
    return None if status == "Z" else f"{pid} {start_time} {boot}"


def record_supervisor() -> None:
    """Record the supervisor's host PID. Call this while /proc is still the host's."""
    SUPERVISOR.write_text(str(_identity(int(os.readlink("/proc/self")))))


def supervisor_pid() -> int | None:
    recorded = SUPERVISOR.read_text() if SUPERVISOR.exists() else ""
    pid = int(recorded.partition(" ")[0] or 0)
    return pid if _identity(pid) == recorded else None


def running_supervisor() -> int:
    pid = supervisor_pid()
    if not pid or not READY.exists():
        raise LabError("The lab is down. Start it with: tools/lab up")
    return pid


def enter_network() -> int:
    """Move this thread into the lab's network, and return the supervisor's process ID."""
    pid = running_supervisor()
    linux.join_network(Path(f"/proc/{pid}/ns/net"))
    return pid
