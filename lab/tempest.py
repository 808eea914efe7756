"""tools/tempest: runs magnum-tempest-plugin, as it is published."""

import configparser
import shutil
import subprocess
import sys
from pathlib import Path

from lab import accounts, catalog, layout, services, state
from lab.build import python
from lab.build.cache import build_once
from lab.machines import syscalls as linux
from lab.processes import LabError, say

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
    command = (venv / "bin/tempest", "run", "--serial", "--config-file=tempest.conf")
    # It keeps a list of workspaces in the home.
    environment = services.environment() | {"HOME": str(WORKSPACE), "PYTHON": f"{venv}/bin/python"}
    say(f"One test sleeps for ten minutes. The log is {layout.LOGS}/tempest.log.")
    return subprocess.call([*command, "--regex", regex], cwd=WORKSPACE, env=environment)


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
        # Or tempest would look after its projects' networks, with calls that the stand-in lacks.
        "service_available": {"magnum": True, "neutron": False},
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
    """The plugin wants kubectl at devstack's path, and writes to /tmp. The host gets neither."""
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
