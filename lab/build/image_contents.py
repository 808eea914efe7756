"""What is in the lab's container images.

Each image has the paths, links, entry point and user of the upstream image that it replaces, and
has a shell only if that image has one. These details come from each project's Dockerfile.
"""

import re
import struct
import subprocess
from pathlib import Path

from lab import layout
from lab.build import programs
from lab.build.debian import LOADER, NODE_TREE, PROGRAMS_TREE, TESTING_TREE
from lab.build.oci import Files, Image, Link, Program
from lab.processes import run

LIBRARIES = "/usr/lib/x86_64-linux-gnu"
# cap_net_bind_service=ep
NET_BIND_SERVICE = struct.pack("<5I", 0x02000001, 1 << 10, 0, 0, 0)
IPTABLES_COMMANDS = [
    family + suffix for family in ("iptables", "ip6tables") for suffix in ("", "-save", "-restore")
]
WRAPPER = "/usr/sbin/iptables-wrapper"
WRAPPER_SCRIPT = layout.SOURCE / "standins/iptables-wrapper.sh"
SLEEPER = "#!/bin/sh\ntrap exit TERM\nsleep infinity &\nwait\n"


def control_plane(name: str, tag: str) -> Image:
    """Return a distroless image, plus the C library that conda-forge's binaries need."""
    capabilities = NET_BIND_SERVICE if name == "kube-apiserver" else b""
    program = {f"/usr/local/bin/{name}": Program(programs.kubernetes(tag) / name, capabilities)}
    return Image([_go_runner(tag), program], ["/go-runner"])


def kubectl(tag: str) -> Image:
    program = {"/usr/local/bin/kubectl": Program(programs.kubernetes(tag) / "kubectl")}
    return Image([_go_runner(tag), program], ["kubectl"])


def kube_proxy(tag: str) -> Image:
    base = _iptables(WRAPPER)
    base |= {WRAPPER: Program(WRAPPER_SCRIPT), "/usr/bin/sh": Link("/bin/dash")}
    base |= _debian("/usr/bin/dash", "/usr/bin/ln", "/usr/sbin/nft")
    program = {"/usr/local/bin/kube-proxy": Program(programs.kubernetes(tag) / "kube-proxy")}
    return Image([_go_runner(tag), base, program], [], ["/bin/sh"])


def kubelet(tag: str) -> Image:
    """Return a Debian-like image with util-linux and iptables, but without bash or mkfs."""
    tools = ("dash", "mount", "nsenter", "readlink", "umount")
    base = _libc() | _debian("/usr/sbin/blkid", *(f"/usr/bin/{name}" for name in tools))
    base |= _iptables("/etc/alternatives/iptables") | _accounts()
    base["/etc/alternatives/iptables"] = Link("/usr/sbin/xtables-nft-multi")
    base |= {"/usr/bin/sh": Link("dash"), "/var/run": Link("/run")}
    path = "/usr/local/bin/kubelet"
    return Image([base, {path: Program(programs.kubernetes(tag) / "kubelet")}], [path])


def etcd() -> Image:
    names = ("etcd", "etcdctl", "etcdutl")
    files = _debian(*(f"/usr/bin/{name}" for name in names), tree=TESTING_TREE)
    moved = {f"/usr/local/bin/{name}": files.pop(f"/usr/bin/{name}") for name in names}
    layers = [files | _accounts(), moved]
    return Image(layers, [], ["/usr/local/bin/etcd"], directory="/var/lib/etcd")


def haproxy() -> Image:
    files = _debian("/usr/sbin/haproxy", tree=TESTING_TREE)
    files["/usr/local/sbin/haproxy"] = files.pop("/usr/sbin/haproxy")
    files["/usr/local/bin/docker-entrypoint.sh"] = '#!/bin/sh\nexec "$@"\n'
    return Image(
        [_alpine() | _accounts(haproxy=99), files],
        ["docker-entrypoint.sh"],
        ["haproxy", "-f", "/usr/local/etc/haproxy/haproxy.cfg"],
        user="haproxy",
        directory="/var/lib/haproxy",
    )


def flannel() -> Image:
    tools = _iptables(WRAPPER) | {WRAPPER: Program(programs.iptables_wrapper())}
    program = {"/opt/bin/flanneld": Program(programs.flanneld()[0])}
    return Image([_alpine(), tools, program], ["/opt/bin/flanneld"])


def kube_router() -> Image:
    tools = _iptables(WRAPPER) | {WRAPPER: Program(programs.iptables_wrapper())}
    path = "/usr/local/bin/kube-router"
    program = {path: Program(programs.kube_router())}
    return Image([_alpine(), tools, _debian("/usr/sbin/ipset"), program], [path], directory="/root")


def metrics_server() -> Image:
    program = {"/metrics-server": Program(programs.metrics_server())}
    return Image([_accounts(), program], ["/metrics-server"], user="65534")


def coredns() -> Image:
    program = {"/coredns": Program(programs.coredns(), NET_BIND_SERVICE)}
    return Image([_accounts(nonroot=65532), program], ["/coredns"], user="nonroot:nonroot")


def pause() -> Image:
    """Return a pause image that runs catatonit, podman's equivalent. No package has pause."""
    program = {"/pause": Program(PROGRAMS_TREE / "usr/bin/catatonit")}
    return Image([program], ["/pause", "-P"], user="65535:65535")


def cni_plugins() -> Image:
    names = ("bridge", "host-local", "loopback", "portmap")
    plugins = {f"/opt/cni/bin/{name}": Program(NODE_TREE / "usr/lib/cni" / name) for name in names}
    return Image([busybox_files(), plugins], ["./install-cnis.sh"])


def sleeper(path: str) -> Image:
    """Return a stand-in image for an add-on, whose program only sleeps."""
    return Image([busybox_files(), {path: SLEEPER}], [path])


def busybox(more: Files | None = None) -> Image:
    return Image([busybox_files() | (more or {})], [], ["/bin/sh"])


def busybox_files(directory: str = "/bin") -> Files:
    program = PROGRAMS_TREE / "usr/bin/busybox"
    applets = subprocess.check_output([program, "--list"], text=True).split()
    files: Files = {f"{directory}/{applet}": Link("/bin/busybox") for applet in applets}
    return files | _accounts() | {f"{directory}/busybox": Program(program), "/tmp/.keep": ""}


def _alpine() -> Files:
    return busybox_files("/usr/bin") | {"/bin": Link("usr/bin"), "/var/run": Link("../run")}


def _accounts(**more: int) -> Files:
    ids = {"root": 0, "nobody": 65534} | more
    return {
        "/etc/passwd": "".join(f"{name}:x:{n}:{n}::/:/sbin/nologin\n" for name, n in ids.items()),
        "/etc/group": "".join(f"{name}:x:{n}:\n" for name, n in ids.items()),
    }


def _go_runner(tag: str) -> Files:
    runner = Program(programs.kubernetes(tag) / "kube-log-runner")
    return _libc() | _accounts(nonroot=65532) | {"/go-runner": runner}


def _libc() -> Files:
    return _debian(f"{LIBRARIES}/libresolv.so.2", f"{LIBRARIES}/libpthread.so.0")


def _iptables(target: str) -> Files:
    """Return both iptables back ends, with each command an absolute link to `target`."""
    extensions = (PROGRAMS_TREE / LIBRARIES.lstrip("/") / "xtables").iterdir()
    files = _debian("/usr/sbin/xtables-nft-multi", "/usr/sbin/xtables-legacy-multi")
    libraries = [f"{LIBRARIES}/libm.so.6", *(f"{LIBRARIES}/xtables/{x.name}" for x in extensions)]
    files |= _as_is(PROGRAMS_TREE, *libraries)
    return files | {f"/usr/sbin/{command}": Link(target) for command in IPTABLES_COMMANDS}


def _debian(*paths: str, tree: Path = PROGRAMS_TREE) -> Files:
    """Return these programs, with the shared libraries that they load."""
    listing = "".join(run("chroot", tree, LOADER, "--list", path) for path in paths)
    libraries = [f"{LIBRARIES}/{name}" for name in re.findall(r"/\S*/(\S+) \(0x", listing)]
    links: Files = {f"/{name}": Link(f"usr/{name}") for name in ("bin", "sbin", "lib")}
    links["/lib64"] = Link(LIBRARIES.lstrip("/"))
    return links | _as_is(tree, *paths, *libraries)


def _as_is(tree: Path, *paths: str) -> Files:
    return {path: Program(tree / path.lstrip("/")) for path in paths}
