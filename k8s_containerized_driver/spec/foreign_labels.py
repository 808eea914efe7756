"""Labels of Magnum's other drivers, which existing cluster templates still have."""

from __future__ import annotations

from fnmatch import fnmatchcase

from k8s_containerized_driver.spec import values

# Alternative names for this driver's labels. Horizon's cluster form sends this one.
ALIASES = {"api_master_lb_allowed_cidrs": "master_lb_allowed_cidrs"}
OBSOLETE = (
    *("container_runtime", "containerd_*", "cgroup_driver", "use_podman", "docker_volume_type"),
    *("hyperkube_prefix", "heat_container_agent_tag", "ostree_*", "helm_client_*", "tiller_*"),
    *("flannel_cni_tag", "heapster_enabled", "influx_grafana_dashboard_enabled", "draino_tag"),
    *("prometheus_monitoring", "cert_manager_api", "system_pods_*"),
    *("kube_dashboard_version", "metrics_scraper_tag", "metrics_server_chart_tag"),
)
NOT_PROVIDED = (
    *("auto_healing_controller", "calico_*", "csi_liveness_probe_tag"),
    *("keystone_auth_default_policy", "npd_enabled", "*ingress_controller*", "monitoring_*"),
    *("prometheus_*", "grafana_*", "magnum_auto_healer_tag", "node_problem_detector_tag"),
    *("oidc_required_claim", "octavia_lb_healthcheck"),
    *("cluster_basic_auth_secret", "cluster_root_domain_name", "dns_cluster_domain"),
    *("api_server_cert_sans", "api_server_floating_ip", "audit_log_*", "capi_helm_chart_version"),
    *("cilium_*", "csi_cinder_*", "manila_csi_*"),
    *("boot_volume_availability_zone", "etcd_blockdevice_type", "etcd_blockdevice_volume_az"),
    *("different_failure_domain", "server_group_policies"),
)
# Unsupported labels that have an equivalent in this driver, which the warning names.
REPLACEMENTS = {
    "api_server_tls_cipher_suites": "--tls-cipher-suites in kubeapi_options",
    "kubelet_tls_cipher_suites": "--tls-cipher-suites in kubelet_options",
    "control_plane_availability_zones": "availability_zones",
    "extra_network_name": "extra_networks",
    "extra_network_names": "extra_networks",
    "audit_log_max_age": "--audit-log-maxage in kubeapi_options",
    "audit_log_max_backup": "--audit-log-maxbackup in kubeapi_options",
    "audit_log_max_size": "--audit-log-maxsize in kubeapi_options",
    "dns_service_ip": "service_cluster_ip_range, whose tenth address is the DNS Service",
    "portal_network_cidr": "service_cluster_ip_range",
    "calico_ipv4pool": "flannel_network_cidr",
    "cilium_ipv4pool": "flannel_network_cidr",
    "etcd_blockdevice_size": "etcd_volume_size",
    "etcd_blockdevice_volume_type": "etcd_volume_type",
    "floating_ip_enabled": "--floating-ip-enabled or --floating-ip-disabled",
    "master_lb_enabled": "--master-lb-enabled or --master-lb-disabled",
}
# Labels that enable or disable a feature. Setting an unsupported one to false needs no warning.
SWITCHES = ("*_enabled", "use_podman", "prometheus_monitoring")
# Security labels that are refused, because ignoring one would silently weaken the cluster.
SAFEGUARDS = {
    "kube_image_digest": "each image has its own digest, so use the label image_digests",
}
# Security labels that are refused only if the login method that they restrict is enabled. Each has
# the label that enables that method, and the reason.
LOGIN_SAFEGUARDS = {
    "keystone_auth_default_policy": ("keystone_auth_enabled", "RBAC controls Keystone users"),
    "oidc_required_claim": ("oidc_issuer_url", "give --oidc-required-claim in kubeapi_options"),
}


def why_ignored(name: str) -> str | None:
    if _matches(name, OBSOLETE):
        return "obsolete"
    return "not provided by this driver" if _matches(name, (*NOT_PROVIDED, *REPLACEMENTS)) else None


def turns_off_what_is_absent(name: str, text: str) -> bool:
    """Return whether the label disables a feature that this driver does not have."""
    is_switch = _matches(name, SWITCHES) and _matches(name, OBSOLETE + NOT_PROVIDED)
    return is_switch and text.lower() in values.FALSE


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
