"""Boots one server, and keeps running until the server powers off.

A server has a user namespace of its own. Without one, a privileged container on it could
write the host's sysctls, which kubelet tries to do.
"""

import os
import pty
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable
from pathlib import Path

from lab.build import debian
from lab.machines import cgroups, record
from lab.machines import syscalls as linux
from lab.network import fabric
from lab.processes import wait_for

UIDS = 65536
REBOOT = 100
DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
# kubelet requires these values, and does not write them if they are already set.
FAKE_SYSCTLS = {"vm/overcommit_memory": "1", "kernel/panic": "10", "kernel/panic_on_oops": "1"}
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"


def boot(server: record.Record) -> int:
    """Run the server until it stops, and return REBOOT if it asked to reboot."""
    linux.unshare(linux.CLONE_NEWNS)
    linux.mount("none", "/", flags=linux.MS_REC | linux.MS_PRIVATE)
    # The server's root user may not traverse the cache's path, so all paths below are relative.
    os.chdir(server.directory)
    cgroups.create_for_server(server.id, server.first_uid)
    pty_master, console = pty.openpty()
    os.fchown(console, server.first_uid, server.first_uid)
    ours, theirs = socket.socketpair()
    child = _fork(lambda: _isolate(server, theirs, os.ttyname(console)))
    theirs.close()

    ours.recv(1)
    for name in ("uid_map", "gid_map"):
        Path(f"/proc/{child}/{name}").write_text(f"0 {server.first_uid} {UIDS}")
    linux.mount_with_shifted_owners(debian.NODE_TREE, "lower", Path(f"/proc/{child}/ns/user"))
    linux.mount("overlay", "root", "overlay", options="lowerdir=lower,upperdir=upper,workdir=work")
    linux.mount("var-lib", "root/var/lib", flags=linux.MS_BIND)
    ours.send(b".")

    ours.recv(1)
    fabric.plug(server.nic, child)
    ours.send(b".")

    threading.Thread(
        target=_log_console, args=(pty_master, server.console_log), daemon=True
    ).start()
    server.pid_file.write_bytes(ours.recv(20))
    return _exit_code(child)


def _isolate(server: record.Record, launcher: socket.socket, console: str) -> int:
    def wait_for_launcher() -> None:
        launcher.send(b".")
        if not launcher.recv(1):
            raise EOFError("the launcher has gone")

    hierarchies = cgroups.of_lab()
    cgroups.join(server.id)
    linux.unshare(linux.CLONE_NEWUSER)
    wait_for_launcher()
    os.setgid(0)
    os.setgroups([])
    os.setuid(0)
    linux.unshare(
        linux.CLONE_NEWNS
        | linux.CLONE_NEWCGROUP
        | linux.CLONE_NEWUTS
        | linux.CLONE_NEWIPC
        | linux.CLONE_NEWPID
        | linux.CLONE_NEWNET
    )
    wait_for_launcher()
    init = _fork(lambda: _become_init(hierarchies, console))
    launcher.send(str(init).encode())
    # reboot(2) in a PID namespace ends the namespace's init with SIGHUP.
    return REBOOT if _exit_code(init) == -signal.SIGHUP else 0


def _become_init(hierarchies: list[cgroups.Hierarchy], console: str) -> int:
    linux.mount("root", "root", flags=linux.MS_BIND | linux.MS_REC)
    os.chdir("root")
    linux.mount("proc", "proc", "proc", linux.MS_RESTRICTED)
    # Only this mount is read-only. A read-only superblock would stop privileged containers from
    # mounting their own sysfs.
    linux.mount("sysfs", "sys", "sysfs", linux.MS_RESTRICTED)
    read_only = linux.MS_REMOUNT | linux.MS_BIND | linux.MS_RDONLY | linux.MS_RESTRICTED
    linux.mount("none", "sys", flags=read_only)
    _mount_cgroups(hierarchies)
    _mount_devices(console)
    for name, value in FAKE_SYSCTLS.items():
        fake = Path("dev/.sysctl-" + name.replace("/", "-"))
        fake.write_text(value + "\n")
        linux.mount(fake, f"proc/sys/{name}", flags=linux.MS_BIND)
    linux.make_current_directory_the_root()
    linux.mount("none", "/", flags=linux.MS_REC | linux.MS_SHARED)
    os.setsid()
    arguments = ["/lab/init" if Path("/lab/init").exists() else "/sbin/init"]
    if hierarchies[0].mount_name:
        arguments += ["systemd.unified_cgroup_hierarchy=0", "SYSTEMD_CGROUP_ENABLE_LEGACY_FORCE=1"]
    os.execve(arguments[0], arguments, {"container": "lab", "PATH": PATH, "TERM": "dumb"})


def _mount_cgroups(hierarchies: list[cgroups.Hierarchy]) -> None:
    top = Path("sys/fs/cgroup")
    if hierarchies[0].mount_name:
        linux.mount("tmpfs", top, "tmpfs", linux.MS_RESTRICTED, "mode=755")
    for hierarchy in hierarchies:
        (top / hierarchy.mount_name).mkdir(exist_ok=True)
        kind = "cgroup" if hierarchy.controllers else "cgroup2"
        target = top / hierarchy.mount_name
        linux.mount(kind, target, kind, linux.MS_RESTRICTED, hierarchy.controllers)


def _mount_devices(console: str) -> None:
    linux.mount("tmpfs", "dev", "tmpfs", options="mode=755")
    sources = {name: f"/dev/{name}" for name in DEVICES} | {"kmsg": "/dev/null", "console": console}
    for name, source in sources.items():
        Path("dev", name).touch()
        linux.mount(source, f"dev/{name}", flags=linux.MS_BIND)
    os.mkdir("dev/pts")
    linux.mount("devpts", "dev/pts", "devpts", options="newinstance,ptmxmode=0666,mode=620,gid=5")
    os.symlink("pts/ptmx", "dev/ptmx")


def _log_console(pty_master: int, log: Path) -> None:
    with log.open("ab", buffering=0) as output:
        while True:
            output.write(os.read(pty_master, 65536).replace(b"\r", b""))


def _fork(work: Callable[[], int]) -> int:
    if pid := os.fork():
        return pid
    code = 1
    try:
        code = work()
    except Exception:  # noqa: BLE001 - a child must never return into its parent's code
        traceback.print_exc()
    finally:
        os._exit(code)


def _exit_code(pid: int) -> int:
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def main(server_id: str) -> int:
    server = record.find(server_id)
    code = REBOOT
    while code == REBOOT:
        code = _exit_code(_fork(lambda: boot(server)))
        server.pid_file.unlink(missing_ok=True)
        fabric.unplug(server.nic)
        wait_for("the server's cgroups to empty", lambda: cgroups.remove(server.id), 30)
    return code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
