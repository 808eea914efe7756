"""What is behind a stand-in load balancer: a real haproxy, on a port of the tenant's network."""

import subprocess
from pathlib import Path

from lab import layout
from lab.build.debian import PROGRAMS_TREE
from lab.machines.record import Nic
from lab.network import fabric
from lab.processes import run, wait_for
from lab.standins.api import Document

BALANCE = {"ROUND_ROBIN": "roundrobin", "LEAST_CONNECTIONS": "leastconn", "SOURCE_IP": "source"}


class Amphora:
    def __init__(self, nic: Nic) -> None:
        self._nic = nic
        self._haproxy: subprocess.Popen[bytes] | None = None
        self._holder = subprocess.Popen(["unshare", "--net", "sleep", "infinity"])
        namespace = Path(f"/proc/{self._holder.pid}/ns/net")
        own = Path("/proc/self/ns/net").readlink()
        wait_for("the amphora's namespace", lambda: namespace.readlink() != own, 10)
        self._inside = ("nsenter", f"--net={namespace}")
        fabric.plug(nic, self._holder.pid)
        setup = f"address add {nic.address} dev eth0\nlink set eth0 up\n"
        run(
            *self._inside,
            "ip",
            "-batch",
            "-",
            input=f"{setup}route add default via {nic.gateway}\n",
        )

    def serve(self, sections: list[str]) -> None:
        self._stop()
        if not sections:
            return
        name = f"{self._nic.tap}.cfg"
        (layout.CONFIGS / name).write_text("\n".join(["global\n maxconn 1000", *sections, ""]))
        haproxy = (
            "chroot",
            str(PROGRAMS_TREE),
            "/usr/sbin/haproxy",
            "-db",
            "-f",
            f"/srv/etc/{name}",
        )
        self._haproxy = subprocess.Popen([*self._inside, *haproxy])

    def remove(self) -> None:
        self._stop()
        fabric.unplug(self._nic)
        self._holder.kill()
        self._holder.wait()

    def _stop(self) -> None:
        if self._haproxy:
            self._haproxy.kill()
            self._haproxy.wait()


def section(
    listener: Document, pool: Document, monitor: Document | None, members: list[Document]
) -> str:
    lines = [
        f"listen {listener['id']}",
        f"bind :{listener['protocol_port']}",
        "mode tcp",
        "option redispatch",
        f"balance {BALANCE[pool['lb_algorithm']]}",
        "timeout connect 5000",
        f"timeout client {listener['timeout_client_data']}",
        f"timeout server {listener['timeout_member_data']}",
    ]
    if monitor:
        lines.append(
            f"default-server check inter {monitor['delay']}s fall 3 rise {monitor['max_retries']}"
        )
    lines += [f"server {m['id']} {m['address']}:{m['protocol_port']}" for m in members]
    return "\n ".join(lines)
