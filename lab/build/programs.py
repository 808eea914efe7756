"""The released programs that the lab takes from conda-forge and from Go's module proxy."""

import os
from pathlib import Path

from k8s_containerized_driver.spec import releases
from k8s_containerized_driver.spec.labels import Labels
from lab.build import conda, go
from lab.build.cache import build_once, fingerprint
from lab.processes import LabError, say

COREDNS_VERSION = releases.of(releases.DEFAULT_TAG).coredns_tag
# Some module proxies do not serve the Tencent Cloud SDK that later releases of flannel import.
OLDER_FLANNEL_VERSION = "v0.27.4"
# Some module proxies serve no later release.
KUBE_ROUTER_VERSION = "v2.1.0"
# The commit that flannel's image is built with.
IPTABLES_WRAPPER_VERSION = "v0.0.0-20260420133543-bfef9e5087a1"
# Ubuntu 22.04 ships these two versions. `ctr images mount` fails in this version of containerd.
CONTAINERD_2_VERSION = "v2.2.1"
OLD_CNI_VERSION = "v0.9.1"
RUNC_VERSION = "1.4.1"


def kubernetes(tag: str) -> Path:
    specs = [f"kubernetes-{part} =={tag[1:]}" for part in ("server", "client")]
    return conda.install(f"kubernetes-{tag}", *specs)


def coredns() -> Path:
    return _from_go("CoreDNS", COREDNS_VERSION, "github.com/coredns/coredns") / "coredns"


def iptables_wrapper() -> Path:
    module = "github.com/kubernetes-sigs/iptables-wrappers"
    return _from_go("iptables-wrapper", IPTABLES_WRAPPER_VERSION, module) / "iptables-wrappers"


def kube_router() -> Path:
    package = "github.com/cloudnativelabs/kube-router/v2/cmd/kube-router"
    return _from_go("kube-router", KUBE_ROUTER_VERSION, package) / "kube-router"


def metrics_server() -> Path:
    package = "sigs.k8s.io/metrics-server/cmd/metrics-server"
    return _from_go("metrics-server", Labels().metrics_server_tag, package) / "metrics-server"


def flanneld() -> tuple[Path, str]:
    """Return the path of flanneld and the tag of its image."""
    if given := os.environ.get("LAB_FLANNELD"):
        if not Path(given).is_file():
            raise LabError(f"LAB_FLANNELD names {given}, which is not a file.")
        return Path(given).resolve(), f"real-{fingerprint([Path(given)])[:8]}"
    default = Labels().flannel_tag

    def build(directory: Path) -> None:
        module, version = "github.com/flannel-io/flannel", default
        try:
            go.install([module], version, directory, cgo=True)
        except LabError as error:
            if "403 Forbidden" not in str(error):
                raise
            version = OLDER_FLANNEL_VERSION
            say(f"The Go module proxy refuses a part of flannel {default}. Taking {version}.")
            go.install([module], version, directory, cgo=True)
        (directory / "version").write_text(version)

    inputs = [default, OLDER_FLANNEL_VERSION]
    directory = build_once("flannel", "Installing flannel with Go", inputs, build)
    return directory / "flannel", (directory / "version").read_text()


def containerd_2_runtime() -> dict[str, Path]:
    """Return containerd 2, a recent runc and old CNI plugins, by their paths on a node."""
    commands = ("containerd", "containerd-shim-runc-v2", "ctr")
    packages = [f"github.com/containerd/containerd/v2/cmd/{name}" for name in commands]
    containerd = _from_go("containerd", CONTAINERD_2_VERSION, *packages)
    plugins = ("main/bridge", "main/loopback", "ipam/host-local", "meta/portmap")
    packages = [f"github.com/containernetworking/plugins/plugins/{name}" for name in plugins]
    cni = _from_go("CNI-plugins", OLD_CNI_VERSION, *packages)
    return {
        **{f"usr/bin/{program.name}": program for program in containerd.iterdir()},
        **{f"usr/lib/cni/{program.name}": program for program in cni.iterdir()},
        "usr/sbin/runc": conda.install("runc", f"runc =={RUNC_VERSION}") / "runc",
    }


def _from_go(name: str, version: str, *packages: str) -> Path:
    return build_once(
        name.lower(),
        f"Installing {name} {version} with Go",
        [version, *packages],
        lambda directory: go.install(packages, version, directory),
    )
