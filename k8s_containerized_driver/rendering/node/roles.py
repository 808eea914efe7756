"""The roles master and worker: their services, host files and bootstrap steps."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from k8s_containerized_driver.rendering.node.services import (
    api_proxy,
    etcd,
    kube_apiserver,
    kube_controller_manager,
    kube_proxy,
    kube_scheduler,
    kubelet,
)
from k8s_containerized_driver.rendering.node.services.service import Service
from k8s_containerized_driver.spec.cluster import ClusterSpec


@dataclass(frozen=True)
class Role:
    name: str
    # Every node also has the services of its pod network.
    services: tuple[Callable[[ClusterSpec], Service], ...]
    # These are pulled in advance, so that a missing image is reported early. pause must be first.
    pod_images: tuple[str, ...]
    # The steps of the first boot. Each is a file in fragments/steps.
    bootstrap: tuple[str, ...]
    # Each is a file in templates/host.
    host_files: tuple[str, ...]


FIRST_STEPS = ("trust-cloud", "configure-host", "check-clock", "install-packages")
# A master's bundle is too large for user data. It gets the rest from Heat at this step.
FETCH_STEP = "fetch-fragments"
_INSTALL = (
    "block-metadata",
    "start-containerd",
    "pull-images",
    "install-cni-plugins",
    "install-credentials",
    "install-services",
)
_JOIN = ("reach-api", "start-kubelet", "start-pod-network", "wait-until-ready")
ADD_ON_STEP = "wait-for-add-ons"
_FINISH = "finish-bootstrap"
_HOST_FILES = (
    *("modules.conf", "sysctl.conf", "flannel.link", "var-lib-containers-atomic.mount"),
    *("k8s-containerized-agent.service", "k8s-containerized-metadata.service"),
    *("k8s-containerized-upkeep.service", "k8s-containerized-upkeep.timer"),
    *("containerd-proxy.conf", "no-unattended-upgrades.conf"),
    *("containerd-limits.conf", "kubelet-blocks-metadata.conf", "limits.conf", "needrestart.conf"),
)

MASTER = Role(
    name="master",
    services=(
        etcd.describe,
        kube_apiserver.describe,
        kube_controller_manager.describe,
        kube_scheduler.describe,
        api_proxy.describe,
        kubelet.describe_master,
        kube_proxy.describe,
    ),
    pod_images=("pause", "coredns"),
    bootstrap=(
        *(*FIRST_STEPS, FETCH_STEP, *_INSTALL),
        *("start-etcd", "start-control-plane", "apply-manifests", *_JOIN, ADD_ON_STEP, _FINISH),
    ),
    host_files=(
        *_HOST_FILES,
        *("etcd-has-data.conf", "k8s-containerized-approver.service"),
        *("k8s-containerized-etcd-follower.service", "k8s-containerized-etcd-volume.service"),
    ),
)
_LATER_MASTER = (*FIRST_STEPS, FETCH_STEP, *_INSTALL, "take-later-secrets")
# The boot steps of a master that is added to a running cluster, and to one that has no master left.
JOINING = (*_LATER_MASTER, "join-etcd", *_JOIN, _FINISH)
RECOVERING = (*_LATER_MASTER, "restore-backup", "apply-manifests", *_JOIN, _FINISH)
WORKER = Role(
    name="worker",
    services=(api_proxy.describe, kubelet.describe_worker, kube_proxy.describe),
    pod_images=("pause",),
    bootstrap=(*FIRST_STEPS, *_INSTALL, *_JOIN, _FINISH),
    host_files=_HOST_FILES,
)
