"""Describing a cluster from Magnum's objects, the operator's options and the cloud."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from k8s_containerized_driver import conf
from k8s_containerized_driver.clients import magnum_api
from k8s_containerized_driver.clients.cloud import Cloud
from k8s_containerized_driver.clients.magnum_api import Cluster, ClusterTemplate, NodeGroup
from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.operations.support import add_ons
from k8s_containerized_driver.spec import cluster as spec
from k8s_containerized_driver.spec import (
    healing,
    label_parsing,
    labels_and_taints,
    proxy,
    template_fields,
)
from k8s_containerized_driver.spec.labels import Labels


def new_cluster(
    cloud: Cloud, cluster: Cluster, timeout_minutes: int | None
) -> tuple[spec.ClusterSpec, dict[str, str]]:
    """Return the spec, and the labels that it was parsed from."""
    template = cluster.cluster_template
    warnings = template_fields.check(template.as_dict())
    given = label_parsing.of_cluster(cluster.labels or {}, template.labels or {})
    parsed = parse_labels(given, template.labels)
    load_balancer = cluster.master_lb_enabled and _uses_octavia(cloud, parsed.labels)
    if cluster.floating_ip_enabled and not load_balancer:
        given = label_parsing.without_horizons_private_api(given)
        parsed = parse_labels(given, template.labels)
    external = template.external_network_id
    masters, workers = (
        node_group(group, cloud.glance.bootable(group.image_id).id)
        for group in (cluster.default_ng_master, cluster.default_ng_worker)
    )
    if cluster.master_lb_enabled and not load_balancer and parsed.labels.octavia_enabled is None:
        warnings += ("The cloud has no Octavia, so api_address is the first master's.",)
    warnings += add_ons.check_cloud(cloud, parsed.labels)
    cloud_site = site(cloud, template)
    labels, notes = healing.if_allowed(parsed.labels, cloud_site)
    if load_balancer or (labels.cloud_provider_enabled and cloud.has_service("load-balancer")):
        labels = add_ons.with_provider(cloud, labels)
    existing = cloud.neutron.subnet(cluster.fixed_network, cluster.fixed_subnet)
    dns_servers = template_fields.dns_nameservers(template.dns_nameserver)
    if not existing and len(dns_servers) > spec.MAX_DNS_SERVERS:
        warnings += (f"Only the template's first {spec.MAX_DNS_SERVERS} DNS servers are used.",)
    described = spec.ClusterSpec(
        uuid=cluster.uuid,
        project_id=cluster.project_id,
        name=cluster.name or "",
        os_distro=template.cluster_distro,
        labels=labels,
        network=spec.Network(
            external_id=cloud.neutron.external_network_id(external) if external else None,
            existing=existing,
            dns_nameservers=dns_servers[: spec.MAX_DNS_SERVERS],
            floating_ips=cluster.floating_ip_enabled,
        ),
        masters=masters,
        workers=workers,
        site=cloud_site,
        ssh_keys=cloud.nova.ssh_keys(cluster.keypair),
        api_port=template.apiserver_port or spec.DEFAULT_API_PORT,
        timeout_minutes=timeout_minutes or spec.DEFAULT_TIMEOUT_MINUTES,
        warnings=parsed.warnings + warnings + notes,
        load_balancer=bool(load_balancer),
    )
    return described, label_parsing.with_inherited(given, template.labels or {})


def parse_labels(
    given: Mapping[str, str], parent: Mapping[str, str] | None = None
) -> label_parsing.Parsed:
    return label_parsing.parse(given, parent, magnum_api.label_defaults())


def _uses_octavia(cloud: Cloud, labels: Labels) -> bool:
    if labels.octavia_enabled is False:
        return False
    found = cloud.has_service("load-balancer")
    if labels.octavia_enabled and not found:
        raise Refused("The label octavia_enabled is true, but the cloud's catalog has no Octavia.")
    return found


def node_group(group: NodeGroup, image: str) -> spec.Group:
    if not group.flavor_id:
        raise Refused(f"The node group {group.name} has no flavor.")
    own = magnum_api.labels_and_taints(group)
    return spec.Group(
        name=group.name or "",
        count=group.node_count,
        image=image,
        flavor=group.flavor_id,
        role=group.role or "worker",
        uuid=None if group.is_default else str(group.uuid),
        node_labels=labels_and_taints.labels(own.get("node_labels")),
        node_taints=labels_and_taints.taints(own.get("node_taints")),
    )


def site(cloud: Cloud, template: ClusterTemplate) -> spec.Site:
    own = template_fields.insecure_registries(
        template.insecure_registry, "The template's insecure_registry"
    )
    magnum_url = cloud.optional_url_for_nodes("container-infra")
    return spec.Site(
        keystone_url=cloud.keystone_url_for_nodes(),
        heat_url=cloud.heat_url_for_nodes(),
        insecure_registries=own + insecure_registries(),
        ca_bundle=ca_bundle(),
        verify_ca=magnum_api.CONF.drivers.verify_ca,
        affinity_policy=magnum_api.CONF.cluster.nodes_affinity_policy,
        proxy=proxy.of(template.as_dict()),
        region=magnum_api.region(),
        has_octavia=cloud.has_service("load-balancer"),
        interface=conf.options().node_interface,
        resource_limit=conf.options().max_resources_per_stack,
        workers_per_stack=conf.options().workers_per_stack,
        magnum_url=f"{magnum_url.removesuffix('/v1')}/v1" if magnum_url else "",
        swift_url=cloud.optional_url_for_nodes("object-store"),
        allows_users=bool(conf.options().autoscaler_domain),
    )


def insecure_registries() -> tuple[str, ...]:
    return template_fields.insecure_registries(
        ",".join(conf.options().insecure_registries), "The operator's option insecure_registries"
    )


def ca_bundle() -> str:
    """Return the certificates in the operator's CA file, without any key that it also holds."""
    group, name = conf.GROUP, "node_ca_file"
    if conf.read(name) is None:
        group, name = "drivers", "openstack_ca_file"
    if not (path := conf.read(name, group)):
        return ""
    subject = f"The operator's option [{group}] {name} names a file that"
    try:
        data = Path(path).read_bytes()
        found = x509.load_pem_x509_certificates(data)
    except OSError as error:
        raise Refused(f"{subject} cannot be read: {error.strerror}.") from None
    except (ValueError, x509.InvalidVersion):
        raise Refused(f"{subject} holds no PEM certificate, or a damaged one.") from None
    # The parser passes over a block that has no end.
    if len(found) < data.count(b"-----BEGIN CERTIFICATE"):
        raise Refused(f"{subject} holds a certificate that is cut short.")
    return "".join(each.public_bytes(Encoding.PEM).decode() for each in found)
