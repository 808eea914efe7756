"""tools/tempest: runs magnum-tempest-plugin, as it is published."""

import configparser
import contextlib
import logging
import re
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

from keystoneclient.v3 import client
from werkzeug.exceptions import NotFound
from werkzeug.middleware.http_proxy import ProxyMiddleware
from werkzeug.serving import make_server

from lab import accounts, catalog, layout, services, state
from lab.build import python
from lab.build.cache import build_once
from lab.machines import syscalls as linux
from lab.processes import LabError, run, say

PLUGIN = "magnum-tempest-plugin==2.12.0"
CLUSTER_TESTS = r"magnum_tempest_plugin\.tests\.api\.v1\.test_cluster\."
WORKSPACE = layout.RUN / "tempest"
KUBECTL = Path("/opt/stack/bin/kubectl")


def main(regex: str = CLUSTER_TESTS) -> int:
    venv = build_once(
        "tempest",
        "Installing tempest",
        [PLUGIN],
        lambda directory: python.create(directory, Path(sys.executable), PLUGIN),
    )
    state.enter_network()
    shutil.rmtree(WORKSPACE, ignore_errors=True)
    WORKSPACE.mkdir()
    _configure(WORKSPACE / "tempest.conf")
    _provide_paths()
    command: list[str | Path] = [venv / "bin/tempest", "run", "--config-file=tempest.conf"]
    # tempest writes its list of workspaces to the home directory.
    environment = services.environment() | {"HOME": str(WORKSPACE), "PYTHON": f"{venv}/bin/python"}
    run(venv / "bin/stestr", "init", cwd=WORKSPACE)
    listing = run(*command, "--list-tests", "--regex", regex, cwd=WORKSPACE, env=environment)
    tests = re.findall(r"(?m)^magnum_tempest_plugin[\w.]+", listing)
    say(f"One test sleeps for ten minutes. The log is {layout.LOGS}/tempest.log.")
    failed = 0
    # Run each test separately, because the plugin deletes a class's user after its first test.
    for test in tests:
        with _newer_microversion() if test.endswith("_zero_nodes") else contextlib.nullcontext():
            alone = [*command, "--serial", "--regex", rf"^{re.escape(test)}\b"]
            failed += bool(subprocess.call(alone, cwd=WORKSPACE, env=environment))
    print(f"{len(tests) - failed} passed, {failed} failed")
    return int(bool(failed or not tests))


@contextlib.contextmanager
def _newer_microversion() -> Iterator[None]:
    """Add a microversion header. The plugin sends none, so Magnum would refuse zero nodes."""
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    rule = {"target": layout.MAGNUM, "headers": {"OpenStack-API-Version": "container-infra 1.10"}}
    proxy = make_server(layout.CLOUD_ADDRESS, 0, ProxyMiddleware(NotFound(), {"/v1/": rule}))
    threading.Thread(target=proxy.serve_forever, daemon=True).start()
    keystone = client.Client(session=accounts.session(accounts.ADMIN), interface="public")
    magnum = keystone.services.find(type="container-infra")
    (listed,) = keystone.endpoints.list(magnum, interface="public", region_id=layout.REGION)
    keystone.endpoints.update(listed, url=f"http://{layout.CLOUD_ADDRESS}:{proxy.port}/v1")
    try:
        yield
    finally:
        keystone.endpoints.update(listed, url=listed.url)
        proxy.shutdown()


def _configure(path: Path) -> None:
    admin = accounts.ADMIN.login()
    sections: dict[str, dict[str, object]] = {
        "DEFAULT": {"log_dir": layout.LOGS, "log_file": "tempest.log"},
        "oslo_concurrency": {"lock_path": WORKSPACE},
        "auth": {
            **{f"admin_{name}": admin[name] for name in ("username", "password", "project_name")},
            "admin_domain_name": admin["user_domain_name"],
            "create_isolated_networks": False,
        },
        "identity": {
            "uri_v3": admin["auth_url"],
            "region": layout.REGION,
            "v3_endpoint_type": "public",
            "ca_certificates_file": catalog.ca_file() or "",
        },
        "service_available": {"magnum": True, "neutron": True},
        "magnum": {
            "image_id": "node",
            "flavor_id": "m1.small",
            "master_flavor_id": "m1.small",
            "nic_id": "public",
            "network_driver": "flannel",
            "dns_nameserver": layout.CLOUD_ADDRESS,
        },
    }
    parser = configparser.RawConfigParser()
    parser.read_dict(sections)
    with path.open("w") as file:
        parser.write(file)


def _provide_paths() -> None:
    """Overlay /opt and /tmp, where the plugin needs kubectl and writes, to spare the host."""
    linux.unshare(linux.CLONE_NEWNS)
    linux.mount("none", "/", flags=linux.MS_REC | linux.MS_PRIVATE)
    for top in ("opt", "tmp"):
        if layout.HOME.is_relative_to(f"/{top}"):
            raise LabError(f"tools/tempest needs LAB_HOME to be outside /{top}.")
        upper, work = WORKSPACE / top, WORKSPACE / f"{top}.work"
        upper.mkdir()
        work.mkdir()
        options = f"lowerdir=/{top},upperdir={upper},workdir={work}"
        linux.mount("overlay", f"/{top}", "overlay", options=options)
    KUBECTL.parent.mkdir(parents=True, exist_ok=True)
    KUBECTL.unlink(missing_ok=True)
    KUBECTL.symlink_to(layout.CLIENTS / "kubectl")


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:2]))
    except LabError as error:
        say(str(error))
        sys.exit(1)
