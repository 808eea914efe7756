"""Every container image that a cluster pulls."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.spec import addons, releases
from k8s_containerized_driver.spec.labels import Labels

KUBERNETES_REGISTRY = "registry.k8s.io/"
CNI_PLUGINS = "hardened-cni-plugins"
KUBECTL = "kubectl"
KUBE_ROUTER = "kube-router"
NVIDIA_PLUGIN = "k8s-device-plugin"
SERVICE_PROXY = "service-proxy"


@dataclass(frozen=True)
class Image:
    """Under container_infra_prefix, an image keeps its name, its tag and its digest."""

    public_prefix: str
    name: str
    tag: str
    digest: str | None = None

    def reference(self, prefix: str | None = None) -> str:
        pin = f"@{self.digest}" if self.digest else ""
        return f"{prefix or self.public_prefix}{self.name}:{self.tag}{pin}"


def every(labels: Labels) -> list[Image]:
    """Return all images, including those of disabled add-ons and those only some hosts need."""
    release = releases.of(labels.kube_tag)
    public = {
        "kube-apiserver": (KUBERNETES_REGISTRY, labels.kube_tag),
        "kube-controller-manager": (KUBERNETES_REGISTRY, labels.kube_tag),
        "kube-scheduler": (KUBERNETES_REGISTRY, labels.kube_tag),
        "kube-proxy": (KUBERNETES_REGISTRY, labels.kube_tag),
        # Kubernetes publishes no kubelet image. This one follows every patch release.
        "kubelet": ("ghcr.io/siderolabs/", labels.kube_tag),
        # For root on a master. A site's own build of Kubernetes needs no kubectl of its own.
        KUBECTL: (KUBERNETES_REGISTRY, labels.kube_tag.partition("-")[0]),
        "etcd": (KUBERNETES_REGISTRY, etcd_tag(labels)),
        "coredns": (KUBERNETES_REGISTRY + "coredns/", labels.coredns_tag or release.coredns_tag),
        "pause": (KUBERNETES_REGISTRY, labels.pause_tag or release.pause_tag),
        "flannel": ("ghcr.io/flannel-io/", labels.flannel_tag),
        KUBE_ROUTER: ("docker.io/cloudnativelabs/", labels.kube_router_tag),
        NVIDIA_PLUGIN: ("nvcr.io/nvidia/", labels.nvidia_device_plugin_tag),
        "haproxy": ("docker.io/library/", labels.haproxy_tag),
        # For a host that has neither the plugins nor apt-get. Their makers publish no image.
        CNI_PLUGINS: ("docker.io/rancher/", _cni_plugins_tag(labels)),
    }
    for image in (image for add_on in addons.ALL for image in add_on.images):
        public[image.name] = (image.public_prefix, image.tag(labels))
    pins = dict(pin.split("@") for pin in labels.image_digests)
    if unknown := sorted({pinned.partition(":")[0] for pinned in pins} - set(public)):
        raise Refused(
            f"The label image_digests names {unknown[0]}, but the images are {', '.join(public)}."
        )
    return [_pinned(prefix, name, tag, pins) for name, (prefix, tag) in public.items()]


def with_tags(labels: Labels) -> Labels:
    """Return the labels with the tags that otherwise follow from kube_tag."""
    release = releases.of(labels.kube_tag)
    tags: dict[str, Any] = {i.tag_label: i.tag(labels) for each in addons.ALL for i in each.images}
    return dataclasses.replace(
        labels,
        etcd_tag=etcd_tag(labels),
        coredns_tag=labels.coredns_tag or release.coredns_tag,
        pause_tag=labels.pause_tag or release.pause_tag,
        **tags,
    )


def references(labels: Labels) -> dict[str, str]:
    """Return the reference that nodes pull for each image, by the image's name."""
    return {image.name: image.reference(labels.container_infra_prefix) for image in every(labels)}


def in_use(labels: Labels) -> dict[str, str]:
    """Return the references, without those of kubectl and of all that the labels turn off."""
    off = {i.name for each in addons.ALL if each not in addons.enabled(labels) for i in each.images}
    needed = {
        KUBECTL: False,
        KUBE_ROUTER: labels.network_policy_enabled,
        NVIDIA_PLUGIN: labels.nvidia_gpu_enabled,
        "flannel": labels.pod_network == "flannel",
    }
    off |= {name for name, is_needed in needed.items() if not is_needed}
    return {name: reference for name, reference in references(labels).items() if name not in off}


def cni_plugins_fallback(labels: Labels) -> str:
    """Return the image that a node tries if it cannot pull the CNI plugins image, or "".

    A mirror that was filled for the first release has only the former default.
    """
    image = next(each for each in every(labels) if each.name == CNI_PLUGINS)
    if not labels.container_infra_prefix or image.digest or image.tag != releases.CNI_PLUGINS_TAG:
        return ""
    return f"{labels.container_infra_prefix}{CNI_PLUGINS}:{releases.FORMER_CNI_PLUGINS_TAG}"


def service_proxy(labels: Labels) -> Image:
    """Return the sidecar image for tenants' pods. It is not public: `images build` makes it."""
    return Image("", SERVICE_PROXY, labels.haproxy_tag.partition("@")[0])


def etcd_tag(labels: Labels) -> str:
    former = releases.FORMER_ETCD_TAGS.get(releases.numbers(labels.kube_tag)[1])
    default = releases.of(labels.kube_tag).etcd_tag
    return labels.etcd_tag or _default_tag(labels, "etcd", default, former)


def _cni_plugins_tag(labels: Labels) -> str:
    if labels.cni_plugins_tag != releases.CNI_PLUGINS_TAG:
        return labels.cni_plugins_tag
    former = releases.FORMER_CNI_PLUGINS_TAG
    return _default_tag(labels, CNI_PLUGINS, releases.CNI_PLUGINS_TAG, former)


def _default_tag(labels: Labels, name: str, default: str, former: str | None) -> str:
    """Return the default, or the former default if image_digests pins only that one."""
    pinned = {pin.partition("@")[0] for pin in labels.image_digests}
    if former and f"{name}:{former}" in pinned and f"{name}:{default}" not in pinned:
        return former
    return default


def _pinned(prefix: str, name: str, given: str, pins: dict[str, str]) -> Image:
    tag, _, own = given.partition("@")
    listed = pins.get(f"{name}:{tag}")
    if own and listed and own != listed:
        raise Refused(
            f"The image {name}:{tag} has one digest in its tag, another in image_digests."
        )
    # Without this check, a new tag would silently remove the pin.
    if not own and not listed and any(pinned.startswith(f"{name}:") for pinned in pins):
        raise Refused(
            f"The label image_digests pins {name}, but not at the tag that is asked for. "
            f"Add {name}:{tag}@sha256:DIGEST to it."
        )
    return Image(prefix, name, tag, own or listed)
