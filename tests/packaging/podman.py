"""A podman for tests, and an image with Magnum in it, laid out as Kolla's are.

podman runs in mount, PID and network namespaces of its own, and without cgroups. When they end,
nothing of it is left but the scratch directory.
"""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from lab import host
from lab.build.debian import RELEASE
from tests.functional import harness as h

UV = (Path(sys.executable).parent / "uv", "--quiet")
IMAGE = "localhost/magnum"
VENV = "/var/lib/kolla/venv"
# A release of the driver that the service cannot start with.
FATAL_VERSION = "6.6.6"

CONTAINERS_CONF = """
[containers]
cgroups = "disabled"
netns = "host"
default_sysctls = []
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
log_driver = "k8s-file"
[engine]
cgroup_manager = "cgroupfs"
events_logger = "none"
runtime = "crun"
[network]
network_backend = "cni"
"""
# crun refuses a host that mounts both cgroup versions, even when it is to use neither.
HOLD_NAMESPACES = """
for directory in /run /dev/shm /var/lib /var/tmp; do mount -t tmpfs tmpfs "$directory"; done
! mountpoint -q /sys/fs/cgroup/unified || umount /sys/fs/cgroup/unified
for hierarchy in $(findmnt -nlo TARGET -t cgroup,cgroup2); do
    mount -o remount,bind,ro "$hierarchy"
done
ip link set lo up
echo ready
read -r
"""
START = f"""#!/bin/sh
python3 -c 'import importlib.metadata as m; print(m.version("k8s-containerized-driver"))' \\
    >/tmp/started-with 2>/dev/null
test "$1 $(cat /tmp/started-with)" != "magnum-conductor {FATAL_VERSION}" && exec "$@"
"""
MAGNUM_CONF = """
[DEFAULT]
transport_url = fake://
[api]
host = 127.0.0.1
workers = 1
[conductor]
workers = 1
[database]
connection = sqlite://
"""


def write_script(path, text):
    path.write_text(text)
    path.chmod(0o755)


def find_podman(scratch):
    if found := shutil.which("podman"):
        return found
    # Unpacked and not installed, because the package enables and starts systemd units.
    apt = {"env": os.environ | {"DEBIAN_FRONTEND": "noninteractive"}, "cwd": scratch}
    h.run("apt-get", "update", **apt)
    h.run("apt-get", "download", "podman", **apt)
    (package,) = scratch.glob("podman_*.deb")
    needs = h.run("dpkg-deb", "--field", package, "Depends")
    h.run("apt-get", "satisfy", "--yes", "--no-install-recommends", needs, **apt)
    h.run("dpkg-deb", "--extract", package, scratch / "podman")
    return scratch / "podman/usr/bin/podman"


def start(scratch, add_cleanup):
    """Writes scratch/bin/podman."""
    needs = {"crun": "crun", "mmdebstrap": "mmdebstrap", "ip": "iproute2", "nsenter": "util-linux"}
    host.install_packages(needs)
    program = find_podman(scratch)
    unshare = ("unshare", "--mount", "--pid", "--net", "--fork", "--kill-child", "--mount-proc")
    holder = subprocess.Popen(
        [*unshare, "bash", "-ec", HOLD_NAMESPACES], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    add_cleanup(holder.communicate)
    assert holder.stdout.readline() == b"ready\n", "podman's namespaces could not be made"
    (first,) = Path(f"/proc/{holder.pid}/task/{holder.pid}/children").read_text().split()
    (scratch / "containers.conf").write_text(CONTAINERS_CONF)
    command = (
        *("nsenter", f"--target={first}", "--mount", "--pid", "--net"),
        *("env", f"CONTAINERS_CONF={scratch}/containers.conf", str(program)),
        *(f"--root={scratch}/storage", f"--runroot={scratch}/run", "--storage-driver=overlay"),
    )
    (scratch / "bin").mkdir()
    write_script(scratch / "bin/podman", f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')


def build_image(scratch):
    """Returns the image's version of Python. It has Magnum 23, and so no python-heatclient."""
    tree = scratch / "tree"
    h.run(
        *("unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"),
        *("mmdebstrap", "--mode=root", "--variant=essential", "--include=python3-venv"),
        "--dpkgopt=force-unsafe-io",
        f'--customize-hook=chroot "$1" python3 -m venv --system-site-packages {VENV}',
        '--customize-hook=echo "magnum:x:42428:42428::/tmp:/bin/sh" >>"$1/etc/passwd"',
        *(RELEASE, tree, *os.environ.get("LAB_DEBIAN_MIRROR", "").split()),
        timeout=900,
    )
    venv = tree / VENV.lstrip("/")
    (packages,) = venv.glob("lib/python3.*/site-packages")
    python = packages.parent.name.removeprefix("python")
    h.run(
        *(*UV, "pip", "install", "--python", sys.executable, "--python-version", python),
        *("--link-mode=copy", "--target", packages, "magnum==23.0.0", "setuptools"),
    )
    for script in (packages / "bin").glob("magnum-*"):
        body = script.read_text().partition("\n")[2]
        write_script(venv / "bin" / script.name, f"#!{VENV}/bin/python3\n{body}")
    (tree / "etc/magnum").mkdir()
    (tree / "etc/magnum/magnum.conf").write_text(MAGNUM_CONF)
    shutil.copy(next(packages.glob("**/api-paste.ini")), tree / "etc/magnum")
    write_script(tree / "start", START)
    # Its user cannot write bytecode, and would compile Magnum at every start.
    h.run("chroot", tree, f"{VENV}/bin/python3", "-m", "magnum.cmd.conductor", "--version")
    h.run("tar", "-C", tree, "-cf", scratch / "image.tar", ".")
    settings = ("--change=USER=magnum", f"--change=ENV=PATH={VENV}/bin:/usr/sbin:/usr/bin")
    h.run(scratch / "bin/podman", "import", *settings, scratch / "image.tar", IMAGE)
    return python
