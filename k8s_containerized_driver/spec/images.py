"""Every container image that a cluster pulls."""

from __future__ import annotations

from k8s_containerized_driver.spec import releases
from k8s_containerized_driver.spec.labels import Labels

KUBERNETES_REGISTRY = "registry.k8s.io/"


def references(labels: Labels) -> dict[str, str]:
    """By name. Under container_infra_prefix, an image keeps only that name and its tag."""
    release = releases.of(labels.kube_tag)
    public = {
        "kube-apiserver": (KUBERNETES_REGISTRY, labels.kube_tag),
        "kube-controller-manager": (KUBERNETES_REGISTRY, labels.kube_tag),
        "kube-scheduler": (KUBERNETES_REGISTRY, labels.kube_tag),
        "kube-proxy": (KUBERNETES_REGISTRY, labels.kube_tag),
        # Kubernetes publishes no kubelet image. This one follows every patch release.
        "kubelet": ("ghcr.io/siderolabs/", labels.kube_tag),
        "etcd": (KUBERNETES_REGISTRY, etcd_tag(labels)),
        "coredns": (KUBERNETES_REGISTRY + "coredns/", labels.coredns_tag or release.coredns_tag),
        "pause": (KUBERNETES_REGISTRY, labels.pause_tag or release.pause_tag),
        "flannel": ("ghcr.io/flannel-io/", labels.flannel_tag),
        "haproxy": ("docker.io/library/", labels.haproxy_tag),
    }
    return {
        name: f"{labels.container_infra_prefix or prefix}{name}:{tag}"
        for name, (prefix, tag) in public.items()
    }


def etcd_tag(labels: Labels) -> str:
    return labels.etcd_tag or releases.of(labels.kube_tag).etcd_tag
