"""Reading the record from a stack's parameters, in any format that a release has written."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.spec import label_parsing
from k8s_containerized_driver.spec.cluster import DEFAULT_TIMEOUT_MINUTES
from k8s_containerized_driver.spec.record import (
    FORMAT_VERSION,
    ClusterRecord,
    GroupRecord,
    Record,
    Settings,
)

# The driver of format 1 ignored every other label, though Magnum still shows it.
FORMAT_1_LABELS = """
    kube_tag container_infra_prefix etcd_tag coredns_tag pause_tag flannel_tag haproxy_tag
    cni_plugins_tag image_digests availability_zone boot_volume_size boot_volume_type
    etcd_volume_size etcd_volume_type selinux_mode min_node_count node_drain_timeout
    etcd_snapshot_hours etcd_snapshot_count fixed_subnet_cidr service_cluster_ip_range
    flannel_network_cidr flannel_network_subnetlen flannel_backend master_lb_floating_ip_enabled
    master_lb_allowed_cidrs octavia_enabled octavia_provider octavia_lb_algorithm
    cloud_provider_enabled cloud_provider_tag cinder_csi_enabled cinder_csi_plugin_tag
    csi_attacher_tag csi_provisioner_tag csi_resizer_tag csi_node_driver_registrar_tag
    auto_scaling_enabled autoscaler_tag max_node_count metrics_server_enabled metrics_server_tag
    kube_dashboard_enabled headlamp_tag keystone_auth_enabled k8s_keystone_auth_tag
    oidc_issuer_url oidc_client_id oidc_username_claim oidc_username_prefix oidc_groups_claim
    oidc_groups_prefix admission_control_list kubeapi_options kubecontroller_options
    kubescheduler_options kubelet_options kubeproxy_options
"""
FORMAT_1_FIXED_ADD_ONS = ("cloud_provider_enabled", "cinder_csi_enabled", "auto_scaling_enabled")

Parameters = Mapping[str, str]
# A cluster or a node group, as Magnum's object or as the JSON of its API.
Row = Any


@dataclass(frozen=True)
class Reader:
    """Reads one cluster's stacks. Format 1 kept part of the record in Magnum's rows."""

    cluster: Row
    groups: Sequence[Row]
    main_stack: Parameters
    # The operator's defaults for labels, which format 1 applied anew at each operation.
    defaults: Mapping[str, str]
    # How many masters a stack of format 1 has. Magnum's row has the count that was last asked for.
    master_count: int

    def of_groups(self, stack: Parameters, groups: Sequence[Row]) -> Record:
        """Return the part of the record that the stack of these node groups holds."""
        if _format(stack) > 1:
            return Record.from_json(stack["record"])
        state = json.loads(stack["group_state"])
        return Record(self._cluster(), {row["uuid"]: self._group(row, state) for row in groups})

    def of_upgrade(self, stack: Parameters, record: Record) -> Record:
        """Return the node groups that an upgrade covers, with the settings that it gives them."""
        if _format(stack) > 1:
            return Record.from_json(stack["record"])
        upgraded = json.loads(stack["upgraded"])
        template = upgraded["template"] or self.cluster["cluster_template_id"]
        groups = {
            uuid: dataclasses.replace(
                record.groups[uuid],
                settings=self._settings(
                    1, template, upgraded["image"], upgraded["cluster_labels"] or given
                ),
            )
            for uuid, given in upgraded["group_labels"].items()
            if uuid in record.groups
        }
        return Record(record.cluster, groups)

    def _cluster(self) -> ClusterRecord:
        if _format(self.main_stack) > 1:
            return Record.from_json(self.main_stack["record"]).cluster
        shape = json.loads(self.main_stack["shape"])
        kept = ("node_range", "api_port", "floating_ips", "load_balancer", "ssh_keys")
        return ClusterRecord(
            uuid=self.cluster["uuid"],
            name=self.cluster["name"] or "",
            project_id=self.cluster["project_id"],
            timeout_minutes=self.cluster["create_timeout"] or DEFAULT_TIMEOUT_MINUTES,
            external_network=self.main_stack["external_network"] or None,
            network=self.main_stack.get("network"),
            subnet=self.main_stack.get("subnet"),
            **{name: shape[name] for name in kept},
        )

    def _group(self, row: Row, workers: Mapping[str, Any]) -> GroupRecord:
        given = (self.cluster if row["is_default"] else row)["labels"]
        template = self.cluster["cluster_template_id"]
        masters = GroupRecord(
            uuid=row["uuid"],
            name=row["name"] or "",
            role=row["role"] or "worker",
            is_default=row["is_default"],
            flavor=row["flavor_id"],
            settings=self._settings(0, template, row["image_id"], given),
            count=self.master_count,
            next_index=self.master_count,
        )
        if row["role"] == "master":
            return masters
        # A group that was given no image got the template's, which the masters' row still has.
        default_image = next(each["image_id"] for each in self.groups if each["role"] == "master")
        return dataclasses.replace(
            masters,
            node_labels=workers["labels"],
            node_taints=workers["taints"],
            own_labels=_understood(workers["own_labels"]),
            has_own_image=row["image_id"] != default_image,
            **{n: workers[n] for n in ("count", "next_index", "former_labels", "former_taints")},
        )

    def _settings(
        self, generation: int, template: str, image: str, labels: Mapping[str, str]
    ) -> Settings:
        given, fixed = _understood(labels), _understood(self._fixed_labels())
        # These were fixed in format 1, so the stack has their values.
        add_ons = {name: fixed[name] for name in FORMAT_1_FIXED_ADD_ONS if name in fixed}
        parsed = label_parsing.parse_running(
            given | add_ons, fixed, _understood(self.defaults), stored=given | add_ons
        ).labels
        settings = Settings.of(generation, template, image, given, parsed)
        # The default etcd_tag has changed since format 1, so only the label gives the version.
        effective = settings.effective_labels | {"etcd_tag": parsed.etcd_tag or ""}
        return dataclasses.replace(settings, effective_labels=effective)

    def _fixed_labels(self) -> Mapping[str, str]:
        if _format(self.main_stack) > 1:
            return Record.from_json(self.main_stack["record"]).masters.settings.effective_labels
        return dict(json.loads(self.main_stack["shape"])["fixed_labels"])


def _understood(labels: Mapping[str, str]) -> dict[str, str]:
    known = FORMAT_1_LABELS.split()
    return {name: text for name, text in label_parsing.tidy(labels).items() if name in known}


def _format(stack: Parameters) -> int:
    found = stack.get("format_version")
    if found not in [str(each) for each in range(1, FORMAT_VERSION + 1)]:
        raise Refused(
            f"The cluster's stack has format {found or 'none'}, and this driver knows formats up "
            f"to {FORMAT_VERSION}. Another driver made it, or a newer release of this one."
        )
    return int(str(found))
