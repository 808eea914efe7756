"""The kube-scheduler service."""

from __future__ import annotations

from k8s_containerized_driver.rendering.node.services import control_loop
from k8s_containerized_driver.rendering.node.services import service as s
from k8s_containerized_driver.spec.cluster import ClusterSpec

HEALTH_PORT = 10259


def describe(spec: ClusterSpec) -> s.Service:
    return control_loop.describe(
        "kube-scheduler", HEALTH_PORT, spec, {}, spec.labels.kubescheduler_options
    )
