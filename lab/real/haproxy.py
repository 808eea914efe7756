"""A load balancer's data plane: a real haproxy, on a port of the tenant's network."""

import subprocess
from pathlib import Path
from typing import Any

from lab import layout
from lab.build.debian import PROGRAMS_TREE
from lab.machines.record import Nic
from lab.network import fabric
from lab.processes import run, wait_for

BALANCE = {"ROUND_ROBIN": "roundrobin", "LEAST_CONNECTIONS": "leastconn", "SOURCE_IP": "source"}


class Haproxy:
    def __init__(self, nic: Nic) -> None:
        self._nic = nic
        self._process: subprocess.Popen[bytes] | None = None
        self._holder = subprocess.Popen(["unshare", "--net", "sleep", "infinity"])
        namespace = Path(f"/proc/{self._holder.pid}/ns/net")
        own = Path("/proc/self/ns/net").readlink()
        wait_for("haproxy's namespace", lambda: namespace.readlink() != own, 10)
        self._inside = ("nsenter", f"--net={namespace}")
        fabric.plug(nic, self._holder.pid)
        setup = f"address add {nic.address} dev eth0\nlink set eth0 up\n"
        setup += f"route add default via {nic.gateway}\n"
        run(*self._inside, "ip", "-batch", "-", input=setup)

    def serve(self, listeners: list[Any]) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
        if listeners:
            name = f"{self._nic.tap}.cfg"
            sections = ["global\n maxconn 1000", *map(_section, listeners), ""]
            (layout.CONFIGS / name).write_text("\n".join(sections))
            command = ("chroot", PROGRAMS_TREE, "/usr/sbin/haproxy", "-db", "-f")
            self._process = subprocess.Popen([*self._inside, *command, f"/srv/etc/{name}"])

    def remove(self) -> None:
        self.serve([])
        fabric.unplug(self._nic)
        self._holder.kill()
        self._holder.wait()


def _section(listener: Any) -> str:
    pool = listener.default_pool
    lines = [
        f"listen {listener.id}",
        f"bind :{listener.protocol_port}",
        "mode tcp",
        "option redispatch",
        f"balance {BALANCE[pool.lb_algorithm]}",
        "timeout connect 5000",
        f"timeout client {listener.timeout_client_data}",
        f"timeout server {listener.timeout_member_data}",
    ]
    if monitor := pool.health_monitor:
        thresholds = f"fall {monitor.fall_threshold} rise {monitor.rise_threshold}"
        lines.append(f"default-server check inter {monitor.delay}s {thresholds}")
    members = (each for each in pool.members if each.provisioning_status != "PENDING_DELETE")
    lines += [f"server {m.id} {m.ip_address}:{m.protocol_port}" for m in members]
    return "\n ".join(lines)
