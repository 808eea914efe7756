"""Every label, declared once. Parsing, the docs and the operator's defaults come from here."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from ipaddress import IPv4Network
from typing import Any

from k8s_containerized_driver.spec import kubelet_config, node_values, releases
from k8s_containerized_driver.spec import values as kinds


@dataclass(frozen=True)
class Declaration:
    kind: kinds.Kind
    default: Any
    help: str
    # Whether the value is fixed when the cluster is created, and recorded in its stack.
    fixed: bool = False
    # Whether a node group is refused a value of its own. That also holds for a fixed label.
    cluster_wide: bool = False
    # Whether the switch is off for a cluster that is older than the label. No default changes
    # such a switch in an upgrade.
    for_new_clusters: bool = False


def _label(kind: kinds.Kind, default: Any, help: str, **traits: bool) -> Any:
    declaration = Declaration(kind, default, help, **traits)
    return dataclasses.field(default=default, metadata={"declaration": declaration})


def _tag(of: str, default: str | None = None) -> Any:
    note = "" if default else " By default, the tag that matches kube_tag."
    return _label(kinds.IMAGE_TAG, default, f"The tag of the {of} image.{note}")


def _options(of: str) -> Any:
    return _label(
        kinds.FLAGS, (), f"Extra flags for {of}. Each overrides the driver's flag of the same name."
    )


def _switch(help: str, **traits: bool) -> Any:
    return _label(kinds.BOOLEAN, False, help, **traits)


def _on_for_new_clusters(help: str) -> Any:
    help += " For a cluster of the first release, it is false until a template sets it."
    return _label(kinds.BOOLEAN, True, help, cluster_wide=True, for_new_clusters=True)


@dataclass(frozen=True)
class Labels:
    kube_tag: str = _label(
        kinds.KUBE_TAG,
        releases.DEFAULT_TAG,
        "The Kubernetes version: the tag of every Kubernetes service's image. "
        "A suffix, as in v1.34.3-site.1, needs container_infra_prefix.",
    )
    container_infra_prefix: str | None = _label(
        kinds.REGISTRY_PREFIX,
        None,
        "The registry and path of all images, which are pulled as PREFIX/NAME:TAG. "
        "By default, each image comes from its public registry.",
    )
    etcd_tag: str | None = _tag("etcd")
    coredns_tag: str | None = _tag("CoreDNS")
    pause_tag: str | None = _tag("pause")
    flannel_tag: str = _tag("flannel", "v0.28.9")
    kube_router_tag: str = _tag("kube-router", "v2.10.0")
    haproxy_tag: str = _tag("haproxy", "3.2-alpine")
    cni_plugins_tag: str = _label(
        kinds.IMAGE_TAG,
        releases.CNI_PLUGINS_TAG,
        "The tag of the image that a new Fedora CoreOS host takes the CNI plugins from.",
    )
    image_digests: tuple[str, ...] = _label(
        kinds.PINS,
        (),
        "Pins images to digests, each as NAME:TAG@sha256:DIGEST. Once an image is pinned, its "
        "unpinned tags are refused.",
    )
    registry_logins: tuple[str, ...] = _label(
        node_values.REGISTRIES,
        (),
        "The registries that nodes log in to. The passwords come from your Keystone credentials.",
        cluster_wide=True,
    )
    registry_mirrors: tuple[tuple[str, str], ...] = _label(
        node_values.MIRRORS,
        (),
        "Mirrors that nodes try before a registry, each as REGISTRY=https://HOST/PATH. The path is "
        "optional.",
    )

    availability_zone: str | None = _label(kinds.NAME, None, "The servers' availability zone.")
    availability_zones: tuple[str, ...] = _label(
        node_values.NAMES, (), "The availability zones to spread the masters and the workers over."
    )
    extra_networks: tuple[str, ...] = _label(
        node_values.NAMES, (), "Networks on which each new worker gets a further port."
    )
    extra_security_groups: tuple[str, ...] = _label(
        node_values.NAMES, (), "Further security groups for the ports of each new worker."
    )
    boot_volume_size: int = _label(
        kinds.GIBIBYTES,
        0,
        "Boot from a Cinder volume of this size. With 0, boot from the flavor's disk.",
    )
    boot_volume_type: str | None = _label(kinds.NAME, None, "The boot volumes' Cinder type.")
    etcd_volume_size: int = _label(
        kinds.GIBIBYTES, 0, "Keep etcd's data on a Cinder volume of this size.", fixed=True
    )
    etcd_volume_type: str | None = _label(
        kinds.NAME, None, "The etcd volumes' Cinder type.", fixed=True
    )
    selinux_mode: str | None = _label(
        kinds.choice("enforcing", "permissive", "disabled"),
        None,
        "The SELinux mode of Fedora CoreOS hosts, where disabled means permissive. By default, "
        "the image's mode. Other hosts have no SELinux, so enforcing is refused for them.",
    )
    node_sysctls: tuple[tuple[str, str], ...] = _label(
        node_values.SYSCTLS, (), "Kernel parameters for the nodes, each as NAME=VALUE."
    )
    nvidia_gpu_enabled: bool = _switch(
        "Give pods the workers' NVIDIA GPUs. The image needs the driver and the container toolkit."
    )
    nvidia_device_plugin_tag: str = _tag("NVIDIA device plugin", "v0.17.4")
    production_defaults_enabled: bool = _on_for_new_clusters(
        "Reserve memory and CPU for the system, shut pods down with their node, label nodes with "
        "their zone, and apply the manual's other defaults for production."
    )
    min_node_count: int = _label(
        kinds.integer(0, 1000), 0, "The minimum size of the default worker node group."
    )

    node_drain_timeout: int = _label(
        kinds.integer(10, 3600),
        300,
        "Seconds to wait for a node to drain. After that, a resize removes the node anyway, "
        "and an upgrade stops.",
    )
    upgrade_strategy: str = _label(
        kinds.choice("in_place", "replace"),
        "in_place",
        "With replace, an upgrade also replaces each server whose image or flavor is not the "
        "template's.",
    )
    auto_healing_enabled: bool = _switch(
        "Replace a worker that stays NotReady, if the operator allows it. The masters get the "
        "login of a user that is a member of the project."
    )
    auto_healing_delay: int = _label(
        kinds.integer(30, 86400), 300, "Seconds that a worker is NotReady before it is replaced."
    )
    etcd_snapshot_hours: int = _label(
        kinds.integer(0, 720), 6, "Hours between etcd snapshots on each master. 0 disables them."
    )
    etcd_snapshot_count: int = _label(
        kinds.integer(1, 1000),
        8,
        "How many scheduled snapshots a master keeps. It keeps as many pre-upgrade snapshots, "
        "and object storage keeps as many backups.",
    )
    etcd_backup_url: str | None = _label(
        kinds.BACKUP_URL,
        None,
        "Send encrypted etcd snapshots to https://HOST/BUCKET/PATH in S3, or to "
        "swift://CONTAINER/PATH in the project's Swift. The path is optional.",
    )
    etcd_backup_s3_access_key: str | None = _label(
        kinds.WORD, None, "The S3 access key. Its secret key comes from your Keystone credentials."
    )
    etcd_backup_s3_region: str = _label(kinds.WORD, "us-east-1", "The S3 bucket's region.")

    fixed_subnet_cidr: IPv4Network = _label(
        kinds.CIDR,
        IPv4Network("10.0.0.0/24"),
        "The IP range of the nodes' subnet, if the driver creates the network.",
        fixed=True,
    )
    service_cluster_ip_range: IPv4Network = _label(
        kinds.CIDR,
        IPv4Network("10.254.0.0/16"),
        "The IP range for Services. Its tenth address is the cluster's DNS Service.",
        fixed=True,
    )
    pod_network: str = _label(
        kinds.choice("flannel", "none"),
        "flannel",
        "With none, the nodes wait for a CNI plugin that you install.",
        fixed=True,
    )
    network_policy_enabled: bool = _on_for_new_clusters("Enforce NetworkPolicies beside flannel.")
    node_open_ports: tuple[node_values.Ports, ...] = _label(
        node_values.PORTS,
        (),
        "Further ports to open between the nodes, such as 9100,udp/7946,8000-8010.",
        fixed=True,
    )
    flannel_network_cidr: IPv4Network = _label(
        kinds.CIDR, IPv4Network("10.100.0.0/16"), "The IP range for pods.", fixed=True
    )
    flannel_network_subnetlen: int = _label(
        kinds.integer(16, 28), 24, "The prefix length of each node's pod subnet.", fixed=True
    )
    flannel_backend: str = _label(
        kinds.choice("vxlan"), "vxlan", "The backend for pod traffic between nodes.", fixed=True
    )

    master_lb_floating_ip_enabled: bool | None = _label(
        kinds.BOOLEAN,
        None,
        "Whether the Kubernetes API gets a floating IP. By default, it gets one if the nodes do. "
        "If the nodes have floating IPs and there is no load balancer, false takes effect only "
        "when it is set on the cluster template.",
        fixed=True,
    )
    master_lb_allowed_cidrs: tuple[IPv4Network, ...] = _label(
        kinds.CIDRS,
        (),
        "The IP ranges that may reach the Kubernetes API, besides the cluster's nodes. By default, "
        "any address may. Horizon's name for this label, api_master_lb_allowed_cidrs, works too.",
        fixed=True,
    )
    octavia_enabled: bool | None = _label(
        kinds.BOOLEAN,
        None,
        "Whether master_lb_enabled creates an Octavia load balancer for the API. Without one, "
        "api_address is the first master's address. By default, true if the cloud has Octavia.",
        fixed=True,
    )
    octavia_provider: str | None = _label(
        kinds.PROVIDER,
        None,
        "The Octavia provider for the load balancers of the API and of Services. By default, the "
        "API uses Octavia's default provider and Services use amphora.",
        fixed=True,
    )
    octavia_lb_algorithm: str | None = _label(
        kinds.choice("round_robin", "least_connections", "source_ip", "source_ip_port"),
        None,
        "The algorithm for the load balancers of the API and of Services. By default, "
        "round_robin, or source_ip_port with the ovn provider.",
        fixed=True,
    )

    cloud_provider_enabled: bool = _switch(
        "Run the OpenStack cloud controller, for Services of type LoadBalancer. "
        "The masters get a cloud credential.",
        cluster_wide=True,
    )
    cloud_provider_tag: str | None = _tag("cloud controller")
    cinder_csi_enabled: bool = _switch(
        "Run Cinder CSI, with a default storage class. The masters get a cloud credential.",
        cluster_wide=True,
    )
    cinder_csi_plugin_tag: str | None = _tag("Cinder CSI")
    csi_attacher_tag: str = _tag("csi-attacher", "v4.10.0")
    csi_provisioner_tag: str = _tag("csi-provisioner", "v5.3.0")
    csi_resizer_tag: str = _tag("csi-resizer", "v1.14.0")
    csi_node_driver_registrar_tag: str = _tag("csi-node-driver-registrar", "v2.15.0")
    volume_snapshots_enabled: bool = _switch(
        "Run the controllers for VolumeSnapshots of Cinder CSI's volumes.", cluster_wide=True
    )
    csi_snapshotter_tag: str = _tag("csi-snapshotter and snapshot-controller", "v8.4.0")
    auto_scaling_enabled: bool = _switch(
        "Run the cluster-autoscaler, if the operator allows it. The masters get the login of a "
        "user that is a member of the project.",
        cluster_wide=True,
    )
    autoscaler_tag: str | None = _tag("cluster-autoscaler")
    max_node_count: int | None = _label(
        kinds.integer(1, 1000),
        None,
        "With the autoscaler, the initial maximum size of the default worker node group. Change it "
        "with `openstack coe nodegroup update`. By default, the initial node count plus one.",
    )
    metrics_server_enabled: bool = _switch("Run metrics-server, for kubectl top and autoscaling.")
    metrics_server_tag: str = _tag("metrics-server", "v0.8.1")
    kube_dashboard_enabled: bool = _switch(
        "Run the Headlamp web UI, reachable only in the cluster."
    )
    headlamp_tag: str = _tag("Headlamp", "v0.45.0")
    keystone_auth_enabled: bool = _switch(
        "Allow login with a Keystone token of the cluster's project, with the rights of its roles."
    )
    k8s_keystone_auth_tag: str | None = _tag("k8s-keystone-auth")

    oidc_enabled: bool | None = _label(
        kinds.BOOLEAN,
        None,
        "With false, the other oidc labels and their defaults do not apply. By default, OpenID "
        "Connect is on if oidc_issuer_url is given.",
    )
    oidc_issuer_url: str | None = _label(
        kinds.HTTPS_URL, None, "Allow login with tokens from this OpenID Connect issuer."
    )
    oidc_client_id: str | None = _label(kinds.WORD, None, "The audience that tokens must have.")
    oidc_username_claim: str = _label(kinds.WORD, "sub", "The claim that names the user.")
    oidc_username_prefix: str = _label(kinds.WORD, "oidc:", "The user name prefix; - for none.")
    oidc_groups_claim: str | None = _label(kinds.WORD, None, "The claim that lists the groups.")
    oidc_groups_prefix: str = _label(
        kinds.WORD,
        "oidc:",
        "The group name prefix; - for none. With no prefix, the issuer can make anyone an admin.",
    )

    audit_log_enabled: bool = _switch(
        "Write the API's audit log to /var/log/kubernetes/audit on each master.", cluster_wide=True
    )
    pod_security_level: str | None = _label(
        kinds.choice("privileged", "baseline", "restricted"),
        None,
        "The Pod Security level of namespaces that set none, except for kube-system. By default, "
        "privileged.",
        cluster_wide=True,
    )
    admission_control_list: tuple[str, ...] = _label(
        kinds.PLUGINS, (), "Admission plugins to enable, besides the defaults and NodeRestriction."
    )
    kubeapi_options: tuple[str, ...] = _options("kube-apiserver")
    kubecontroller_options: tuple[str, ...] = _options("kube-controller-manager")
    kubescheduler_options: tuple[str, ...] = _options("kube-scheduler")
    kubelet_options: tuple[str, ...] = _options("kubelet")
    kubelet_config: str | None = _label(
        kubelet_config.KIND, None, "Fields of kubelet's configuration file, as a JSON object."
    )
    kubeproxy_options: tuple[str, ...] = _options("kube-proxy")


DECLARED: dict[str, Declaration] = {
    field.name: field.metadata["declaration"] for field in dataclasses.fields(Labels)
}
CLUSTER_WIDE = tuple(name for name, each in DECLARED.items() if each.cluster_wide)
FOR_NEW_CLUSTERS = tuple(name for name, each in DECLARED.items() if each.for_new_clusters)


def spell(name: str, value: object) -> str:
    """Return a label's value as a user would type it, or an empty string for None."""
    return "" if value is None else DECLARED[name].kind.spell(value)


def spell_all(labels: Labels) -> dict[str, str]:
    return {name: spell(name, getattr(labels, name)) for name in DECLARED}


def read_all(spelled: Mapping[str, str]) -> Labels:
    """Read what `spell_all` wrote, in this release or in another."""
    found: dict[str, Any] = dict.fromkeys(FOR_NEW_CLUSTERS, False)
    for name in spelled.keys() & DECLARED.keys():
        empty = () if isinstance(DECLARED[name].default, tuple) else None
        found[name] = DECLARED[name].kind.parse(spelled[name]) if spelled[name] else empty
    return Labels(**found)


def completed(spelled: Mapping[str, str]) -> dict[str, str]:
    """Add the labels that an older release did not record, with the values that they then have."""
    return spell_all(read_all({})) | dict(spelled)
