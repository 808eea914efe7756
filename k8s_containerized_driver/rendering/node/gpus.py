"""NVIDIA's device plugin. It is a static pod, so a node group needs nothing from the masters."""

from __future__ import annotations

from k8s_containerized_driver.rendering import assets
from k8s_containerized_driver.spec import images
from k8s_containerized_driver.spec.cluster import ClusterSpec

RUNTIME = "/usr/bin/nvidia-container-runtime"
STATIC_PODS = "/etc/kubernetes/manifests"


def host_files(spec: ClusterSpec) -> dict[str, str]:
    image = images.references(spec.labels)[images.NVIDIA_PLUGIN]
    text = assets.render("host/nvidia-device-plugin.yaml.j2", image=image)
    return {f"{STATIC_PODS}/nvidia-device-plugin.yaml": text}
