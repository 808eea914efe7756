"""kube-controller-manager, which also signs the kubelets' certificates."""

from __future__ import annotations

from k8s_containerized_driver.rendering.node.services import control_loop
from k8s_containerized_driver.rendering.node.services import service as s
from k8s_containerized_driver.spec.cluster import ClusterSpec

NAME = "kube-controller-manager"
HEALTH_PORT = 10257
HOME = s.directory(NAME)
SERVICE_ACCOUNT_KEY = f"{HOME}/service-account.key"
SIGNING_KEY = f"{HOME}/ca.key"


def describe(spec: ClusterSpec) -> s.Service:
    settings = {
        "cluster-name": spec.uuid,
        "allocate-node-cidrs": True,
        "cluster-cidr": spec.labels.flannel_network_cidr,
        "node-cidr-mask-size": spec.labels.flannel_network_subnetlen,
        "service-cluster-ip-range": spec.labels.service_cluster_ip_range,
        "root-ca-file": f"{HOME}/ca.crt",
        "cluster-signing-cert-file": f"{HOME}/ca.crt",
        "cluster-signing-key-file": SIGNING_KEY,
        "service-account-private-key-file": SERVICE_ACCOUNT_KEY,
        "use-service-account-credentials": True,
        # Its controllers start one by one, each with several calls, and nodes wait for them.
        "kube-api-qps": 100,
        "kube-api-burst": 200,
        # The controller manager creates this directory, and the default path is read-only.
        "flex-volume-plugin-dir": "/tmp/flexvolume",
    }
    if spec.labels.production_defaults_enabled:
        # Every shutdown of a node leaves terminated pods.
        settings["terminated-pod-gc-threshold"] = 1000
    return control_loop.describe(
        NAME, HEALTH_PORT, spec, settings, spec.labels.kubecontroller_options
    )
