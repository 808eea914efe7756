"""Labels of Magnum's other drivers, which real templates still carry."""

from __future__ import annotations

from fnmatch import fnmatchcase

OBSOLETE = (
    *("container_runtime", "containerd_*", "cgroup_driver", "use_podman", "docker_volume_type"),
    *("hyperkube_prefix", "heat_container_agent_tag", "ostree_*", "helm_client_*", "tiller_*"),
    *("flannel_cni_tag", "heapster_enabled", "influx_grafana_dashboard_enabled", "draino_tag"),
    *("prometheus_monitoring", "cert_manager_api", "system_pods_*"),
    *("kube_dashboard_version", "metrics_scraper_tag", "metrics_server_chart_tag"),
)
NOT_PROVIDED = (
    *("auto_healing_*", "calico_*", "csi_snapshotter_tag", "csi_liveness_probe_tag"),
    *("keystone_auth_default_policy", "npd_enabled", "*ingress_controller*", "monitoring_*"),
    *("prometheus_*", "grafana_*", "magnum_auto_healer_tag", "node_problem_detector_tag"),
    *("oidc_required_claim", "octavia_lb_healthcheck"),
    *("cluster_basic_auth_secret", "cluster_root_domain_name"),
)
# These tighten security. Ignoring one would leave a cluster more open than its owner thinks.
SAFEGUARDS = {
    "kube_image_digest": "each image has a digest of its own, which image_digests takes",
}
# The same, once the login that each narrows is turned on by the label beside it.
LOGIN_SAFEGUARDS = {
    "keystone_auth_default_policy": ("keystone_auth_enabled", "Keystone users' rights are RBAC's"),
    "oidc_required_claim": ("oidc_issuer_url", "give --oidc-required-claim in kubeapi_options"),
}


def why_ignored(name: str) -> str | None:
    for patterns, reason in ((OBSOLETE, "obsolete"), (NOT_PROVIDED, "not provided by this driver")):
        if any(fnmatchcase(name, pattern) for pattern in patterns):
            return reason
    return None
