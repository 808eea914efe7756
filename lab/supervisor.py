"""Process 1 of the lab. It starts the cloud; when it ends, the kernel ends all the rest."""

import os
import secrets
import signal
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import pymysql

from lab import catalog, configs, layout, options, seed, services, state, tls
from lab.build import image_contents, images, oci, upstream_images
from lab.build.debian import PROGRAMS_TREE
from lab.machines import cgroups
from lab.machines import syscalls as linux
from lab.network import fabric
from lab.processes import LabError, progress, run, say


def main() -> None:
    state.record_supervisor()
    _prepare_namespaces()
    with progress("Starting MariaDB, Keystone, Heat, Magnum and the registry"):
        services.MARIADB.start()
        if options.current().tls:
            services.TLS.start()
        with pymysql.connect(unix_socket=services.MARIADB.address, user="root") as database:
            for name in ("keystone", "heat", "magnum"):
                database.query(f"CREATE DATABASE {name}")
        tasks: list[Callable[[], object]] = [_start_keystone, _start_heat, _start_magnum]
        tasks += [services.STANDINS.start, _start_registries]
        with ThreadPoolExecutor(len(tasks)) as pool:
            for task in [pool.submit(task) for task in tasks]:
                task.result()
        seed.cluster_templates()
    state.READY.touch()
    while True:
        try:
            os.wait()
        except ChildProcessError:
            signal.pause()


def _prepare_namespaces() -> None:
    os.umask(0o022)
    cgroups.create_for_lab(f"k8s-containerized-lab-{secrets.token_hex(4)}")
    linux.mount("proc", "/proc", "proc", linux.MS_RESTRICTED)
    # A /run of its own keeps the networks' namespaces out of the host's /run/netns.
    linux.mount("tmpfs", "/run", "tmpfs", options="mode=755")
    fabric.create_public(closed_ports=tls.plain_ports() if options.current().tls else [])
    configs.write_all()
    for inside, directory in services.CHROOT_MOUNTS.items():
        directory.mkdir(exist_ok=True)
        (PROGRAMS_TREE / inside).mkdir(exist_ok=True)
        linux.mount(directory, PROGRAMS_TREE / inside, flags=linux.MS_BIND)


def _manage(program: str, service: str, *arguments: str) -> None:
    venv = layout.MAGNUM_VENV if service == "magnum" else layout.VENV
    run(venv / "bin" / program, "--config-file", configs.path(service), *arguments)


def _start_keystone() -> None:
    as_root = ("--keystone-user", "root", "--keystone-group", "root")
    _manage("keystone-manage", "keystone", "db_sync")
    _manage("keystone-manage", "keystone", "fernet_setup", *as_root)
    _manage("keystone-manage", "keystone", "credential_setup", *as_root)
    urls = [f"--bootstrap-{kind}-url={catalog.keystone(kind)}" for kind in catalog.INTERFACES]
    account = [f"--bootstrap-password={layout.PASSWORD}", f"--bootstrap-region-id={layout.REGION}"]
    _manage("keystone-manage", "keystone", "bootstrap", *account, *urls)
    services.KEYSTONE.start()
    seed.identities()


def _start_heat() -> None:
    _manage("heat-manage", "heat", "db_sync")
    services.HEAT.start()


def _start_magnum() -> None:
    _manage("magnum-db-manage", "magnum", "upgrade")
    services.MAGNUM.start()


def _start_registries() -> None:
    for service in (services.REGISTRY, services.SPARE_REGISTRY, services.PROXY):
        service.start()
    chosen = options.current()
    if chosen.instant:
        return
    oci.push(f"{layout.REGISTRY}/busybox:latest", image_contents.busybox())
    if chosen.upstream_images is None:
        images.publish()
    else:
        upstream_images.load(chosen.upstream_images)


if __name__ == "__main__":
    try:
        main()
    except LabError as error:
        say(str(error))
        sys.exit(1)
