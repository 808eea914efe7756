"""The lab's long-running processes."""

import os
import signal
import socket
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from lab import layout, options, tls
from lab.build.debian import PROGRAMS_TREE
from lab.processes import LabError, last_lines, wait_for


@dataclass(frozen=True)
class Service:
    name: str
    command: tuple[str, ...]
    # A URL, or the path of a socket.
    address: str

    @property
    def log(self) -> Path:
        return layout.LOGS / f"{self.name}.log"

    @property
    def pid_file(self) -> Path:
        return layout.RUN / f"{self.name}.pid"

    def answers(self) -> bool:
        url = urlsplit(self.address)
        with socket.socket(socket.AF_INET if url.port else socket.AF_UNIX) as probe:
            probe.settimeout(5)
            return probe.connect_ex((url.hostname, url.port) if url.port else url.path) == 0

    def start(self) -> None:
        if self.answers():
            return
        with self.log.open("ab") as log:
            process = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.pid_file.write_text(str(process.pid))

        def started() -> bool:
            if process.poll() is not None:
                output = last_lines(self.log.read_text(errors="replace"))
                raise LabError(f"{self.name} did not start. The end of {self.log}:\n{output}")
            return self.answers()

        wait_for(f"{self.name} to answer; see {self.log}", started, 180)

    def kill(self) -> None:
        """Kill the service. Call this inside the lab's PID namespace, where its PID is valid."""
        if self.answers():
            os.kill(int(self.pid_file.read_text()), signal.SIGKILL)
            wait_for(f"{self.name} to end", lambda: not self.answers(), 30)

    def pause(self) -> None:
        """Suspend the service, so that it accepts connections but never answers."""
        os.kill(int(self.pid_file.read_text()), signal.SIGSTOP)

    def resume(self) -> None:
        os.kill(int(self.pid_file.read_text()), signal.SIGCONT)


def environment() -> dict[str, str]:
    """Return the caller's environment, without the variables for another cloud, proxy or CA."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("OS_") and not name.lower().endswith(("_proxy", "_ca_bundle"))
    }


def _openstack(name: str, url: str, venv: Path = layout.VENV) -> Service:
    module = "lab.real.serving" if name in layout.REAL else "lab.serving"
    _, *arguments = layout.module_command(module, name, str(layout.config_of(name)))
    return Service(name, (str(venv / "bin/python"), *arguments), url)


def _debian(name: str, url: str, *command: str) -> Service:
    return Service(name, ("chroot", str(PROGRAMS_TREE), *command, f"/srv/etc/{name}.conf"), url)


# The lab's directories that are mounted in the Debian programs' chroot.
CHROOT_MOUNTS = {
    "srv/mariadb": layout.DATABASE,
    "srv/registry": layout.REGISTRY_STORE,
    "srv/spare-registry": layout.RUN / "spare-registry",
    "srv/etc": layout.CONFIGS,
    # For QEMU.
    "srv/servers": layout.SERVERS,
    "srv/logs": layout.LOGS,
    "dev/net": Path("/dev/net"),
}
MARIADB = Service(
    "mariadb",
    (
        *("chroot", str(PROGRAMS_TREE), "/usr/sbin/mariadbd", "--no-defaults", "--user=root"),
        *("--datadir=/srv/mariadb", "--socket=/srv/mariadb/socket"),
        *("--skip-networking", "--skip-grant-tables", "--max-connections=600"),
        *("--innodb-flush-log-at-trx-commit=0", "--debug-no-sync"),
        *("--character-set-server=utf8mb3", "--innodb-snapshot-isolation=OFF"),
    ),
    str(layout.DATABASE / "socket"),
)
REGISTRY, SPARE_REGISTRY = (
    _debian(name, f"http://{address}", "/usr/bin/docker-registry", "serve")
    for name, address in (("registry", layout.REGISTRY), ("spare-registry", layout.SPARE_REGISTRY))
)
PRIVATE_REGISTRY = _debian(
    "private-registry", f"http://{layout.PRIVATE_REGISTRY}", "/usr/bin/docker-registry", "serve"
)
PROXY = _debian("proxy", f"http://{layout.PROXY}", "/usr/bin/tinyproxy", "-d", "-c")
TLS = _debian("tls", tls.front(layout.KEYSTONE), "/usr/sbin/haproxy", "-db", "-f")
KEYSTONE = _openstack("keystone", layout.KEYSTONE)
HEAT = _openstack("heat", layout.HEAT)
MAGNUM = _openstack("magnum", layout.MAGNUM, layout.MAGNUM_VENV)
STANDINS = Service("stand-ins", tuple(layout.module_command("lab.standins.app")), layout.STANDINS)
REAL = {name: _openstack(name, url) for name, url in layout.REAL.items()}
# Nova's back end and the stand-ins keep their servers in memory, so they cannot start again.
RESTARTABLE = {service.name: service for service in (REGISTRY, TLS, KEYSTONE, HEAT, MAGNUM)}
ACTIONS = ("kill", "start", "pause", "resume")


def expected() -> list[Service]:
    always = [MARIADB, REGISTRY, SPARE_REGISTRY, PRIVATE_REGISTRY, PROXY]
    always += [KEYSTONE, HEAT, MAGNUM, STANDINS]
    return always + [REAL[name] for name in options.current().real_services]


if __name__ == "__main__":
    getattr(RESTARTABLE[sys.argv[1]], sys.argv[2])()
