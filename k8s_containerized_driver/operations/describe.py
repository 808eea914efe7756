"""From Magnum's objects, the operator's options and the cloud to a ClusterSpec."""

from __future__ import annotations

import re
from pathlib import Path

from k8s_containerized_driver import conf, magnum_api
from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.magnum_api import Cluster, ClusterTemplate, NodeGroup
from k8s_containerized_driver.operations.cloud import Cloud
from k8s_containerized_driver.spec import cluster as spec
from k8s_containerized_driver.spec import label_parsing, template_fields

CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", re.DOTALL)


def new_cluster(cloud: Cloud, cluster: Cluster, timeout_minutes: int | None) -> spec.ClusterSpec:
    template = cluster.cluster_template
    warnings = template_fields.check(template.as_dict())
    parsed = label_parsing.parse(cluster.labels or {}, template.labels, conf.label_defaults())
    external = template.external_network_id
    return spec.ClusterSpec(
        uuid=cluster.uuid,
        name=cluster.name or "",
        os_distro=template.cluster_distro,
        labels=parsed.labels,
        network=spec.Network(
            external_id=cloud.external_network_id(external) if external else None,
            existing=cloud.subnet(cluster.fixed_network, cluster.fixed_subnet),
            dns_nameservers=template_fields.dns_nameservers(template.dns_nameserver),
            floating_ips=cluster.floating_ip_enabled,
        ),
        masters=_group(cloud, cluster.default_ng_master),
        workers=_group(cloud, cluster.default_ng_worker),
        site=_site(cloud, template),
        ssh_keys=cloud.ssh_keys(cluster.keypair),
        api_port=template.apiserver_port or spec.DEFAULT_API_PORT,
        timeout_minutes=timeout_minutes or spec.DEFAULT_TIMEOUT_MINUTES,
        warnings=parsed.warnings + warnings,
    )


def _group(cloud: Cloud, group: NodeGroup) -> spec.Group:
    if not group.flavor_id:
        raise Refused(f"The node group {group.name} has no flavor.")
    return spec.Group(group.name, group.node_count, cloud.image_id(group.image_id), group.flavor_id)


def _site(cloud: Cloud, template: ClusterTemplate) -> spec.Site:
    registries = template_fields.insecure_registries(
        template.insecure_registry, "The template's insecure_registry"
    ) + template_fields.insecure_registries(
        ",".join(conf.options().insecure_registries), "The operator's option insecure_registries"
    )
    return spec.Site(
        heat_url=cloud.heat_url_for_nodes(),
        insecure_registries=registries,
        ca_bundle=_ca_bundle(magnum_api.CONF.drivers.openstack_ca_file),
        verify_ca=magnum_api.CONF.drivers.verify_ca,
        affinity_policy=magnum_api.CONF.cluster.nodes_affinity_policy,
    )


def _ca_bundle(path: str) -> str:
    """Only the certificates: such a file sometimes holds a key as well."""
    if not path:
        return ""
    option = "The operator's option [drivers] openstack_ca_file"
    try:
        found = CERTIFICATE.findall(Path(path).read_text(encoding="utf-8", errors="replace"))
    except OSError as error:
        raise Refused(f"{option} names a file that cannot be read: {error.strerror}.") from None
    if not found:
        raise Refused(f"{option} names a file that holds no PEM certificate.")
    return "\n".join(found) + "\n"
