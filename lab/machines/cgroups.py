"""Control groups for servers. They are all below the lab's cgroup, and no parent is changed."""

import contextlib
import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from lab import layout

MOUNT = Path("/sys/fs/cgroup")
RECORD = layout.RUN / "cgroups.json"
KUBELET_CONTROLLERS = {"cpu", "cpuset", "memory", "pids"}
# The files that a server owns. The host's root keeps the limits, so a server cannot raise them.
DELEGATED_FILES = (
    *("cgroup.procs", "tasks", "cgroup.threads"),
    *("cgroup.subtree_control", "cgroup.clone_children"),
)


@dataclass(frozen=True)
class Hierarchy:
    mount_name: str  # under /sys/fs/cgroup; empty on a cgroup v2 host
    controllers: str  # as mount(2) takes them; empty for cgroup v2
    directory: str


def is_v2() -> bool:
    return (MOUNT / "cgroup.controllers").exists()


def host_needs() -> list[str]:
    if is_v2():
        if not Path("/run/systemd/system").exists() or not shutil.which("systemd-run"):
            return ["systemd, to delegate a cgroup to the lab on a cgroup v2 host"]
        present = set((MOUNT / "cgroup.controllers").read_text().split())
    else:
        present = {name for each in _own() for name in each.controllers.split(",")}
    return [f"the cgroup controller {name}" for name in sorted(KUBELET_CONTROLLERS - present)]


def delegation_command() -> list[str]:
    """Return the command prefix that gives the lab a delegated cgroup."""
    return ["systemd-run", "--quiet", "--scope", "--property=Delegate=yes"] if is_v2() else []


def parse(own_cgroups: str, mounts: str) -> list[Hierarchy]:
    """Match the lines of /proc/self/cgroup with those of /proc/self/mounts."""
    found = []
    for line in own_cgroups.splitlines():
        _, controllers, path = line.split(":", 2)
        for _, point, kind, options, *_ in map(str.split, mounts.splitlines()):
            wanted = "cgroup" if controllers else "cgroup2"
            has_them = not controllers or set(controllers.split(",")) <= set(options.split(","))
            if kind == wanted and has_them and Path(point).is_relative_to(MOUNT):
                name = point.removeprefix(str(MOUNT)).lstrip("/")
                found.append(Hierarchy(name, controllers, point + path.rstrip("/")))
                break
    return found


def _own() -> list[Hierarchy]:
    return parse(Path("/proc/self/cgroup").read_text(), Path("/proc/self/mounts").read_text())


def create_for_lab(name: str) -> None:
    own = _own()
    labs = [Hierarchy(h.mount_name, h.controllers, f"{h.directory}/{name}") for h in own]
    # Record the cgroups before creating them, so that `down` finds them even after a failure.
    RECORD.write_text(json.dumps([vars(hierarchy) for hierarchy in labs]))
    if is_v2():
        # A cgroup that enables controllers for its children may not contain processes itself.
        scope = Path(own[0].directory)
        (scope / "services").mkdir()
        for pid in (scope / "cgroup.procs").read_text().split():
            with contextlib.suppress(ProcessLookupError):
                (scope / "services/cgroup.procs").write_text(pid)
        _enable_controllers(scope)
    for hierarchy in labs:
        _make(Path(hierarchy.directory))
        if is_v2():
            _enable_controllers(Path(hierarchy.directory))


def of_lab() -> list[Hierarchy]:
    records = json.loads(RECORD.read_text()) if RECORD.exists() else []
    return [Hierarchy(**record) for record in records]


def create_for_server(server_id: str, owner: int) -> None:
    for hierarchy in of_lab():
        directory = Path(hierarchy.directory, server_id)
        _make(directory)
        for path in (directory, *(directory / name for name in DELEGATED_FILES)):
            if path.exists():
                os.chown(path, owner, owner)


def join(server_id: str) -> None:
    for hierarchy in of_lab():
        directory = Path(hierarchy.directory, server_id)
        # Once the server's systemd has created child cgroups, only a leaf accepts a process.
        if (directory / "init.scope").exists():
            directory /= "init.scope"
        (directory / "cgroup.procs").write_text("0")


def freeze(server_id: str, frozen: bool) -> None:
    """Stop or resume all of a server's processes. The kernel still accepts connections."""
    name = "cgroup.freeze" if is_v2() else "freezer.state"
    values = ("0", "1") if is_v2() else ("THAWED", "FROZEN")
    for hierarchy in of_lab():
        if (switch := Path(hierarchy.directory, server_id, name)).exists():
            switch.write_text(values[frozen])


def remove(server_id: str = "") -> bool:
    """Remove a server's cgroups, or all of the lab's. Return False if a process is left."""
    trees = [Path(hierarchy.directory, server_id) for hierarchy in of_lab()]
    for tree in trees:
        for directory, _, _ in os.walk(tree, topdown=False):
            with contextlib.suppress(OSError):
                os.rmdir(directory)
    return not any(tree.exists() for tree in trees)


def _make(directory: Path) -> None:
    directory.mkdir(exist_ok=True)
    if not is_v2() and (directory / "cpuset.cpus").exists():
        # A new cpuset has no CPUs or memory nodes, and accepts no process until it gets some.
        for name in ("cpuset.cpus", "cpuset.mems"):
            (directory / name).write_text((directory.parent / name).read_text())
        (directory / "cgroup.clone_children").write_text("1")


def _enable_controllers(directory: Path) -> None:
    available = (directory / "cgroup.controllers").read_text().split()
    (directory / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in available))
