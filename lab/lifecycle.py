"""Bringing the lab up, and taking it down."""

import fcntl
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from lab import host, layout, services, state
from lab.build import debian, driver, images, magnum, programs, python, upstream_images
from lab.machines import cgroups, record
from lab.options import Options
from lab.processes import LabError, run, say, wait_for


def up(options: Options) -> None:
    with _lab_lock():
        if state.supervisor_pid() and state.READY.exists():
            say("The lab is already up.")
            running = set(state.SETTINGS.read_text().splitlines())
            for line in sorted(set(wanted_settings(options)) - running):
                say(f"Run `tools/lab down` first to get this setting: {line}")
            return
        _clean_up()
        host.install_packages(host.FOR_THE_LAB)
        host.check()
        magnum_venv = _build(options)
        try:
            _prepare(options, magnum_venv)
            _start()
        except BaseException:
            _clean_up()
            raise
    say("\n".join(["The lab is up.", *wanted_settings(options)]))


def wanted_settings(options: Options) -> list[str]:
    if options.upstream_images is None:
        origin = f"built here, with flannel {programs.flanneld()[1]}"
    else:
        origin = f"the defaults, from {options.upstream_images or 'their public registries'}"
    return [
        f"magnum: {magnum.RELEASES[options.magnum].version}",
        _driver_setting(driver.source_fingerprint()),
        f"real services: {', '.join(['keystone', 'heat', 'magnum', *options.real_services])}",
        f"servers: {'stand-ins that answer at once' if options.instant else 'booted'}",
        f"endpoints: {'behind TLS from a private CA' if options.tls else 'plain HTTP'}",
        f"container images: {origin}",
    ]


def _driver_setting(fingerprint: str) -> str:
    return f"driver: built from source {fingerprint[:12]}"


def change_driver(revision: str | None) -> None:
    """Install a revision's driver, or the checkout's, in the running lab, and restart Magnum."""
    with _lab_lock():
        # This refuses a lab that is down, before anything is installed.
        state.running_supervisor()
        venv = layout.MAGNUM_VENV.resolve()
        # Tests call this from inside the lab, which has no route out.
        os.environ["UV_OFFLINE"] = "1"
        found = (
            driver.install(venv) if revision is None else driver.install_revision(venv, revision)
        )
        settings = re.sub("(?m)^driver: .*", _driver_setting(found), state.SETTINGS.read_text())
        state.SETTINGS.write_text(settings)
        for action in ("kill", "start"):
            run(*layout.module_command("lab.cli", "service", "magnum", action))
    say(f"Magnum now runs the driver of {revision or 'the checkout'}.")


def down() -> None:
    with _lab_lock():
        _clean_up()
    say("The lab is down.")


@contextmanager
def _lab_lock() -> Iterator[None]:
    with (layout.HOME / "lab.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _build(options: Options) -> Path:
    """Build or download everything that the lab needs, and return Magnum's virtualenv."""

    def fetch_programs() -> None:
        # Run these in sequence, because they share conda's and Go's caches.
        programs.kubernetes(images.KUBE_TAG)
        programs.containerd_2_runtime()
        if options.upstream_images is None:
            images.fetch_programs()

    def install_packages() -> Path:
        if options.real_services:
            python.install_real_services()
        return magnum.environment(options.magnum)

    builds = (debian.build_node_tree, debian.build_programs_tree, fetch_programs)
    with ThreadPoolExecutor() as pool:
        venv = pool.submit(install_packages)
        for task in [pool.submit(build) for build in builds]:
            task.result()
    if options.upstream_images is not None:
        upstream_images.save(venv.result(), options.upstream_images)
    return venv.result()


def _prepare(options: Options, magnum_venv: Path) -> None:
    shutil.rmtree(layout.LOGS, ignore_errors=True)
    layout.LOGS.mkdir()
    layout.SERVERS.mkdir(parents=True)
    layout.MAGNUM_VENV.symlink_to(magnum_venv)
    layout.CLIENTS.mkdir()
    for program in (
        layout.VENV / "bin/openstack",
        magnum_venv / "bin/k8s-containerized",
        programs.kubernetes(images.KUBE_TAG) / "kubectl",
    ):
        (layout.CLIENTS / program.name).symlink_to(program)
    options.save()
    state.SETTINGS.write_text("\n".join(wanted_settings(options)) + "\n")


def _start() -> None:
    command = [
        *cgroups.delegation_command(),
        *("unshare", "--net", "--mount", "--pid", "--fork", "--kill-child"),
        *layout.module_command("lab.supervisor"),
    ]
    log = layout.LOGS / "supervisor.log"
    with log.open("w") as output, log.open() as reports:
        supervisor = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd="/",
            env=services.environment(),
            start_new_session=True,
        )
        while True:
            ready, ended = state.READY.exists(), supervisor.poll() is not None
            sys.stderr.write(reports.read())
            if ended:
                raise LabError(f"The lab did not start. Its logs are in {layout.LOGS}.")
            if ready:
                return
            time.sleep(0.2)


def _clean_up() -> None:
    """Remove the lab's processes, cgroups and files, even after a crash."""
    # Mounts and namespaces disappear with the processes that hold them.
    for server in record.everyone():
        # On cgroup v1, not even SIGKILL ends a frozen process.
        cgroups.freeze(server.id, False)
    if pid := state.supervisor_pid():
        os.kill(pid, signal.SIGKILL)
        wait_for("the lab's processes to end", lambda: not state.supervisor_pid(), 120)
    wait_for("the lab's cgroups to empty", cgroups.remove, 60)
    if layout.RUN.exists():
        shutil.rmtree(layout.RUN)
