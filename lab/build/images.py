"""The images in the lab's registry: upstream's layout, with Debian's and conda-forge's binaries."""

import os
import re
import struct
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from lab import layout
from lab.build import conda, oci
from lab.build.cache import build_once, fingerprint, stamp_of
from lab.build.debian import NODE_TREE, PROGRAMS_TREE
from lab.build.oci import Link, Program
from lab.processes import LabError

KUBE_TAG = "v1.34.3"
PREVIOUS_KUBE_TAG = "v1.33.4"
COREDNS_TAG = "v1.8.4"
ETCD_TAG = "3.5.16"
HAPROXY_TAG = "3.0"
PAUSE_TAG = "busybox"
CNI_PLUGINS_TAG = "1.1.1"

# No package has these. Each stand-in is a script that sleeps, by the label of its tag and its path.
ADD_ON_STANDINS = {
    "openstack-cloud-controller-manager": ("cloud_provider_tag", "/bin"),
    "cinder-csi-plugin": ("cinder_csi_plugin_tag", "/bin"),
    "csi-attacher": ("csi_attacher_tag", ""),
    "csi-provisioner": ("csi_provisioner_tag", ""),
    "csi-resizer": ("csi_resizer_tag", ""),
    "csi-node-driver-registrar": ("csi_node_driver_registrar_tag", ""),
    "cluster-autoscaler": ("autoscaler_tag", ""),
    "k8s-keystone-auth": ("k8s_keystone_auth_tag", "/bin"),
    "metrics-server": ("metrics_server_tag", ""),
    "headlamp": ("headlamp_tag", ""),
}
SLEEPER = "#!/bin/sh\ntrap exit TERM\nsleep infinity &\nwait\n"

FLANNELD_STANDIN = layout.SOURCE / "standins" / "flanneld.sh"
# cap_net_bind_service=ep, which upstream's kube-apiserver carries.
NET_BIND_SERVICE = struct.pack("<5I", 0x02000001, 1 << 10, 0, 0, 0)
LIBRARIES = "/usr/lib/x86_64-linux-gnu"

Files = dict[str, Link | Program | str]


@dataclass(frozen=True)
class Image:
    reference: str
    entrypoint: str
    files: Callable[[], Files]


def real_flanneld() -> Path | None:
    given = os.environ.get("LAB_FLANNELD")
    if given and not Path(given).is_file():
        raise LabError(f"LAB_FLANNELD names {given}, which is not a file.")
    return Path(given).resolve() if given else None


def tag_labels() -> dict[str, str]:
    """The labels that choose the lab's images, which are tagged as what they are."""
    flanneld = real_flanneld()
    return {
        "cni_plugins_tag": CNI_PLUGINS_TAG,
        "coredns_tag": COREDNS_TAG,
        "etcd_tag": ETCD_TAG,
        "flannel_tag": f"real-{fingerprint([flanneld])[:8]}" if flanneld else "stand-in",
        "haproxy_tag": HAPROXY_TAG,
        "pause_tag": PAUSE_TAG,
        **{label: "stand-in" for label, _ in ADD_ON_STANDINS.values()},
    }


def kubernetes_bin(tag: str) -> Path:
    specs = [f"kubernetes-{part} =={tag[1:]}" for part in ("server", "client")]
    return conda.install(f"kubernetes-{tag}", *specs)


def fetch_binaries() -> None:
    kubernetes_bin(KUBE_TAG)
    kubernetes_bin(PREVIOUS_KUBE_TAG)
    _coredns()


def publish() -> None:
    """Fills the running registry, unless it holds these images from an earlier run."""

    def push_all(_: Path) -> None:
        with tempfile.NamedTemporaryFile(dir=layout.RUN) as layer:
            for image in _images():
                oci.pack(image.files(), Path(layer.name))
                oci.push(image.reference, Path(layer.name), image.entrypoint)

    inputs: list[str | Path] = [Path(__file__), Path(oci.__file__), FLANNELD_STANDIN]
    inputs += [stamp_of("programs"), *tag_labels().values()]
    inputs.append(str(layout.REGISTRY_STORE.stat().st_ino))
    build_once("images", "Building the container images", inputs, push_all)


def _images() -> Iterator[Image]:
    for tag in (KUBE_TAG, PREVIOUS_KUBE_TAG):
        for name in ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy"):
            yield Image(f"{name}:{tag}", "/go-runner", partial(kubernetes_files, name, tag))
        kubelet = partial(kubernetes_files, "kubelet", tag)
        yield Image(f"kubelet:{tag}", "/usr/local/bin/kubelet", kubelet)
    yield Image(f"etcd:{ETCD_TAG}", "/usr/local/bin/etcd", _etcd)
    yield Image(f"haproxy:{HAPROXY_TAG}", "/usr/local/sbin/haproxy", _haproxy)
    yield Image(f"flannel:{tag_labels()['flannel_tag']}", "/opt/bin/flanneld", _flannel)
    yield Image(f"coredns:{COREDNS_TAG}", "/coredns", _coredns)
    yield Image(f"pause:{PAUSE_TAG}", "/pause", _pause)
    yield Image(f"hardened-cni-plugins:{CNI_PLUGINS_TAG}", "/opt/cni/bin/bridge", _cni_plugins)
    yield Image("busybox:latest", "/bin/sh", busybox_files)
    for name, (_, directory) in ADD_ON_STANDINS.items():
        path = f"{directory}/{name}"
        yield Image(f"{name}:stand-in", path, partial(_sleeper, path))


def _sleeper(path: str) -> Files:
    return busybox_files() | {path: SLEEPER}


def kubernetes_files(name: str, tag: str) -> Files:
    binaries = kubernetes_bin(tag)
    capabilities = NET_BIND_SERVICE if name == "kube-apiserver" else b""
    files = _libc() | {f"/usr/local/bin/{name}": Program(binaries / name, capabilities)}
    if name == "kubelet":
        files |= _debian("/usr/bin/dash", "/usr/bin/mount", "/usr/bin/umount") | _iptables()
        return files | {"/usr/bin/sh": Link("dash"), "/var/run": Link("/run")}
    if name == "kube-proxy":
        files |= _debian("/usr/sbin/nft") | _iptables()
    return files | {"/go-runner": Program(binaries / "kube-log-runner")}


def busybox_files() -> Files:
    busybox = PROGRAMS_TREE / "usr/bin/busybox"
    applets = subprocess.check_output([busybox, "--list"], text=True).split()
    files: Files = {f"/bin/{applet}": Link("busybox") for applet in applets}
    accounts = "root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n"
    return files | {"/bin/busybox": Program(busybox), "/etc/passwd": accounts, "/tmp/.keep": ""}


def _pause() -> Files:
    # No package has upstream's pause. This does its job: hold the pod's namespaces.
    return busybox_files() | {"/pause": "#!/bin/sh\nexec sleep infinity\n"}


def _cni_plugins() -> Files:
    names = ("bridge", "host-local", "loopback", "portmap")
    return {f"/opt/cni/bin/{name}": Program(NODE_TREE / "usr/lib/cni" / name) for name in names}


def _coredns() -> Files:
    binaries = conda.install("coredns", f"coredns =={COREDNS_TAG[1:]}")
    return _libc() | {"/coredns": Program(binaries / "coredns", NET_BIND_SERVICE)}


def _libc() -> Files:
    """Unlike upstream's, conda-forge's binaries need a loader."""
    return _debian(f"{LIBRARIES}/libresolv.so.2", f"{LIBRARIES}/libpthread.so.0")


def _etcd() -> Files:
    names = ("etcd", "etcdctl", "etcdutl")
    files = _debian(*(f"/usr/bin/{name}" for name in names))
    moved = {f"/usr/local/bin/{name}": files.pop(f"/usr/bin/{name}") for name in names}
    return files | moved


def _haproxy() -> Files:
    files = _debian("/usr/sbin/haproxy", "/usr/bin/dash") | {"/usr/bin/sh": Link("dash")}
    files["/usr/local/sbin/haproxy"] = files.pop("/usr/sbin/haproxy")
    return files


def _flannel() -> Files:
    files = _iptables() | _debian("/usr/bin/dash")
    if flanneld := real_flanneld():
        return files | {"/opt/bin/flanneld": Program(flanneld)}
    tools = ("bash", "cat", "curl", "ip", "jq", "mv", "sleep")
    files |= _debian("/usr/sbin/bridge", *(f"/usr/bin/{tool}" for tool in tools))
    return files | {"/opt/bin/flanneld": Program(FLANNELD_STANDIN)}


def _iptables() -> Files:
    extensions = (PROGRAMS_TREE / LIBRARIES.lstrip("/") / "xtables").iterdir()
    files = _debian("/usr/sbin/xtables-nft-multi")
    files |= _as_is(*(f"{LIBRARIES}/xtables/{path.name}" for path in extensions))
    files |= _as_is(f"{LIBRARIES}/libm.so.6")
    for family in ("iptables", "ip6tables"):
        for suffix in ("", "-save", "-restore"):
            files[f"/usr/sbin/{family}{suffix}"] = Link("xtables-nft-multi")
    return files


def _debian(*programs: str) -> Files:
    """These programs, with the shared libraries that they load."""
    listing = subprocess.run(
        ["chroot", PROGRAMS_TREE, "ldd", *programs], capture_output=True, text=True, check=False
    ).stdout
    libraries = [f"{LIBRARIES}/{name}" for name in re.findall(r"/\S*/(\S+) \(0x", listing)]
    links: Files = {f"/{name}": Link(f"usr/{name}") for name in ("bin", "sbin", "lib")}
    links["/lib64"] = Link(LIBRARIES.lstrip("/"))
    return links | _as_is(*programs, *libraries)


def _as_is(*paths: str) -> Files:
    return {path: Program(PROGRAMS_TREE / path.lstrip("/")) for path in paths}
