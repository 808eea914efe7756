"""PID 1 of the lab. It starts the cloud. When it exits, the kernel kills the lab's processes."""

import os
import secrets
import signal
import sys
from concurrent.futures import Future, ThreadPoolExecutor

from cryptography.fernet import Fernet

from lab import accounts, catalog, configs, databases, layout, options, seed, services, state, tls
from lab.build import image_contents, images, oci, upstream_images
from lab.build.debian import PROGRAMS_TREE
from lab.machines import cgroups
from lab.machines import syscalls as linux
from lab.network import fabric
from lab.processes import LabError, progress, say
from lab.real import seed as real_seed


def main() -> None:
    state.record_supervisor()
    _prepare_namespaces()
    with progress("Starting the cloud"):
        services.MARIADB.start()
        if options.current().tls:
            services.TLS.start()
        _start_services()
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
    # A private /run keeps the networks' namespaces out of the host's /run/netns.
    linux.mount("tmpfs", "/run", "tmpfs", options="mode=755")
    fabric.create_public(closed_ports=tls.plain_ports() if options.current().tls else [])
    configs.write_all()
    for inside, directory in services.CHROOT_MOUNTS.items():
        directory.mkdir(exist_ok=True)
        (PROGRAMS_TREE / inside).mkdir(exist_ok=True)
        linux.mount(directory, PROGRAMS_TREE / inside, flags=linux.MS_BIND)


def _start_services() -> None:
    tasks: dict[str, Future[None]] = {}

    def start(service: services.Service) -> None:
        databases.create(service.name)
        if service.name == "nova":
            # Nova's compute hosts register with Placement when they start.
            for needed in ("keystone", "placement"):
                tasks[needed].result()
        service.start()
        if fill := real_seed.BY_SERVICE.get(service.name):
            tasks["keystone"].result()
            fill()

    real = [services.REAL[name] for name in options.current().real_services]
    with ThreadPoolExecutor(len(real) + 5) as pool:
        tasks["keystone"] = pool.submit(_start_keystone)
        for service in (services.HEAT, services.MAGNUM, *real):
            tasks[service.name] = pool.submit(start, service)
        others = map(pool.submit, (services.STANDINS.start, _start_registries))
        for task in [*tasks.values(), *others]:
            task.result()
        list(pool.map(seed.cluster_templates, (accounts.MEMBER, accounts.LARGE)))


def _start_keystone() -> None:
    databases.create("keystone")
    for keys in ("fernet", "credential"):
        # Write the keys directly, because keystone-manage takes seconds to load.
        (layout.CONFIGS / keys).mkdir(mode=0o700)
        (layout.CONFIGS / keys / "0").write_bytes(Fernet.generate_key())
    urls = [f"--bootstrap-{kind}-url={catalog.keystone(kind)}" for kind in catalog.INTERFACES]
    account = [f"--bootstrap-password={layout.PASSWORD}", f"--bootstrap-region-id={layout.REGION}"]
    databases.manage("keystone", "keystone-manage", "bootstrap", *account, *urls)
    services.KEYSTONE.start()
    seed.identities()


def _start_registries() -> None:
    registries = (services.REGISTRY, services.SPARE_REGISTRY, services.PRIVATE_REGISTRY)
    for service in (*registries, services.PROXY):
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
