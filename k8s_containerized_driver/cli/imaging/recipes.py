"""The images that can be built. To add one, add a Recipe with its name from spec.images."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from k8s_containerized_driver.cli.imaging import layers, standalone
from k8s_containerized_driver.rendering import assets
from k8s_containerized_driver.rendering.node.services import (
    api_proxy,
    kube_apiserver,
    kube_controller_manager,
    kube_proxy,
    kube_scheduler,
    kubelet,
)
from k8s_containerized_driver.spec import images

NO_BASE = "scratch"
SIDECAR = "/usr/local/bin/service-proxy"
# The Kubernetes project's base images.
BASES = f"{images.KUBERNETES_REGISTRY}build-image/"
STATIC_BASE = f"{BASES}go-runner:v2.4.0-go1.25.6-bookworm.0"
IPTABLES_BASE = f"{BASES}distroless-iptables:v0.8.7"
# Of these base images, only this one has nsenter.
DEBIAN_BASE = f"{BASES}debian-base:bookworm-v1.0.6"


@dataclass(frozen=True)
class Source:
    """An option of `images build` that names a directory or tarball of binaries."""

    option: str
    help: str


KUBERNETES = Source("binaries", "a directory of Kubernetes binaries, or the server tarball")
CNI = Source("cni-plugins", "a directory of CNI plugins, or their release's tarball")


@dataclass(frozen=True)
class Recipe:
    name: str
    # None if the image needs no binaries.
    source: Source | None
    programs: tuple[str, ...]
    # Takes the binaries' local paths, and returns the files that the image adds to its base.
    content: Callable[[Mapping[str, Path]], layers.Content]
    base: str = NO_BASE
    # The commands that the service runs, which the base image must provide.
    needs: tuple[str, ...] = ()
    # None if the image only delivers binaries to the host, and never runs.
    entrypoint: str | None = None
    # The user that a pod's image runs as. None for a system container.
    pod_user: str | None = None


def _service(name: str, describe: standalone.Describe, base: str, *needs: str) -> Recipe:
    entrypoint = f"/usr/local/bin/{name}"

    def content(programs: Mapping[str, Path]) -> layers.Content:
        return {entrypoint: programs[name], **standalone.files(describe)}

    return Recipe(name, KUBERNETES, (name,), content, base, needs, entrypoint)


def _cni_plugins(programs: Mapping[str, Path]) -> layers.Content:
    manifest = assets.to_json({"version": "1.0", "noContainerService": True})
    places = ("/opt/cni/bin", "/exports/hostfs/opt/cni/bin")
    plugins = {f"{place}/{name}": path for place in places for name, path in programs.items()}
    return {"/exports/manifest.json": manifest, **plugins}


RECIPES = {
    recipe.name: recipe
    for recipe in (
        _service("kube-apiserver", kube_apiserver.describe, STATIC_BASE),
        _service("kube-controller-manager", kube_controller_manager.describe, STATIC_BASE),
        _service("kube-scheduler", kube_scheduler.describe, STATIC_BASE),
        _service("kube-proxy", kube_proxy.describe, IPTABLES_BASE, "iptables", "iptables-restore"),
        _service("kubelet", kubelet.describe_worker, DEBIAN_BASE, "nsenter", "readlink", "sh"),
        Recipe(
            images.CNI_PLUGINS, CNI, ("bridge", "host-local", "loopback", "portmap"), _cni_plugins
        ),
        # The base image is the nodes' haproxy image, which the labels select.
        Recipe(
            images.SERVICE_PROXY,
            None,
            (),
            lambda _: {SIDECAR: assets.fragment("sidecar/service-proxy")},
            needs=("haproxy", "sh"),
            entrypoint=SIDECAR,
            pod_user=str(api_proxy.HAPROXY_USER),
        ),
    )
}
