"""Commands for a running lab: run as a cloud user, enter a server, or control its power."""

import os
from typing import NoReturn

from lab import accounts, catalog, layout, options, services, state
from lab.machines import cgroups, record, virtual_machine
from lab.network import fabric
from lab.processes import LabError, wait_for

NAMESPACES = ("user", "cgroup", "ipc", "uts", "net", "pid", "mnt")
NODE_ENVIRONMENT = ("PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin", "HOME=/root")
POWER = {
    "on": ("os-start", "ACTIVE"),
    "off": ("os-stop", "SHUTOFF"),
    "cut": ("os-stop", "SHUTOFF"),
}
FREEZER = {"freeze": True, "thaw": False}


def status() -> str:
    state.enter_network()
    if silent := [service.name for service in services.expected() if not service.answers()]:
        raise LabError(f"The lab is broken: no answer from {', '.join(silent)}. See {layout.LOGS}.")
    return f"The lab is up.\n{state.SETTINGS.read_text()}logs: {layout.LOGS}"


def as_member(command: list[str]) -> NoReturn:
    state.enter_network()
    login = accounts.MEMBER.login() | {"region_name": layout.REGION}
    environment = services.environment() | {f"OS_{k.upper()}": v for k, v in login.items()}
    environment["LAB_REGISTRY"] = catalog.registry()
    # For `k8s-containerized check`.
    for name in ("magnum", "heat"):
        environment[f"{name.upper()}_CONFIG_FILE"] = str(layout.config_of(name))
    # `openstack coe cluster config` fails without SHELL, and a CI job has no login shell.
    environment.setdefault("SHELL", "/bin/sh")
    if ca_file := catalog.ca_file():
        environment["OS_CACERT"] = ca_file
    environment["PATH"] = f"{layout.CLIENTS}:{environment.get('PATH', os.defpath)}"
    try:
        os.execvpe(command[0], command, environment)
    except OSError as error:
        raise LabError(f"Cannot run {command[0]}: {error.strerror}") from None


def on_server(name: str, command: list[str]) -> NoReturn:
    supervisor = state.enter_network()
    server = record.find(name)
    if not (init := server.init_pid()):
        raise LabError(f"{server.name} is off, or its image does not boot.")
    terminal = f"TERM={os.environ.get('TERM', 'dumb')}"
    clean = ["/usr/bin/env", "-i", terminal, *NODE_ENVIRONMENT]
    if server.is_virtual_machine:
        network = f"--net=/proc/{supervisor}/root{fabric.NAMESPACES / server.nic.namespace}"
        ssh = virtual_machine.ssh_command(server, [*clean, *command])
        os.execvp("nsenter", ["nsenter", network, *ssh])
    cgroups.join(server.id)
    handles = f"/proc/{supervisor}/root/proc/{init}/ns"
    options = [f"--{'mount' if kind == 'mnt' else kind}={handles}/{kind}" for kind in NAMESPACES]
    os.execvp("nsenter", ["nsenter", *options, *clean, *command])


def power(name: str, switch: str) -> None:
    """Power a server on or off, or freeze or thaw it, and wait until that is done."""
    state.enter_network()
    if switch in FREEZER:
        if (server := record.find(name)).is_virtual_machine or not server.init_pid():
            raise LabError(f"{name} is off, or is a virtual machine, which cannot be frozen.")
        cgroups.freeze(server.id, FREEZER[switch])
        return
    if options.current().instant:
        raise LabError("The servers of a lab with --instant have no power switch.")
    admin, found = accounts.session(accounts.ADMIN), record.find(name)
    url = f"{catalog.api('nova')}/servers/{found.id}"
    action, wanted = POWER[switch]

    def settled() -> str | None:
        server = admin.get(url).json()["server"]
        if server["status"] == "ERROR":
            raise LabError(f"{name} has failed: {server['fault']['message']}")
        return None if server["OS-EXT-STS:task_state"] else str(server["status"])

    wait_for(f"{name} to finish what it is doing", settled, 150)
    if switch == "on" and found.console_log.exists() and not found.init_pid():
        # Nova takes up to a minute to notice that a server has switched itself off.
        power(name, "off")
    if switch == "cut":
        found.power_cut.touch()
    if settled() != wanted:
        admin.post(f"{url}/action", json={action: None})
        wait_for(f"{name} to be {wanted}", lambda: settled() == wanted, 150)
    found.power_cut.unlink(missing_ok=True)


def control_service(name: str, action: str) -> NoReturn:
    inside = ["nsenter", f"--target={state.enter_network()}", "--mount", "--pid"]
    command = layout.module_command("lab.services", name, action)
    os.execvpe("nsenter", [*inside, *command], services.environment())
