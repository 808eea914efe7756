"""From Magnum's objects, the operator's options and the cloud to a ClusterSpec."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Collection, Mapping
from ipaddress import IPv4Network
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from k8s_containerized_driver import conf
from k8s_containerized_driver.clients import magnum_api
from k8s_containerized_driver.clients.cinder import CINDER_TYPES
from k8s_containerized_driver.clients.cloud import Cloud
from k8s_containerized_driver.clients.heat import StackState
from k8s_containerized_driver.clients.magnum_api import Cluster, ClusterTemplate, NodeGroup
from k8s_containerized_driver.errors import DriverError, Refused
from k8s_containerized_driver.rendering import records
from k8s_containerized_driver.rendering.node import definitions
from k8s_containerized_driver.spec import cluster as spec
from k8s_containerized_driver.spec import (
    label_parsing,
    labels_and_taints,
    octavia_providers,
    proxy,
    template_fields,
)
from k8s_containerized_driver.spec.labels import DECLARED, Labels


def new_cluster(cloud: Cloud, cluster: Cluster, timeout_minutes: int | None) -> spec.ClusterSpec:
    template = cluster.cluster_template
    warnings = template_fields.check(template.as_dict())
    given = label_parsing.of_cluster(cluster.labels or {}, template.labels or {})
    parsed = parse_labels(given, template.labels)
    load_balancer = cluster.master_lb_enabled and _uses_octavia(cloud, parsed.labels)
    if cluster.floating_ip_enabled and not load_balancer:
        parsed = parse_labels(label_parsing.without_horizons_private_api(given), template.labels)
    external = template.external_network_id
    masters, workers = (
        _group(group, cloud.glance.bootable(group.image_id).id)
        for group in (cluster.default_ng_master, cluster.default_ng_worker)
    )
    if cluster.master_lb_enabled and not load_balancer and parsed.labels.octavia_enabled is None:
        warnings += ("The cloud has no Octavia, so api_address is the first master's.",)
    if parsed.labels.cloud_provider_enabled and not cloud.has_service("load-balancer"):
        warnings += ("The cloud has no Octavia, so Services of type LoadBalancer stay pending.",)
    if parsed.labels.cinder_csi_enabled and not any(map(cloud.has_service, CINDER_TYPES)):
        raise Refused("The label cinder_csi_enabled is true, but the cloud has no Cinder.")
    labels = parsed.labels
    if load_balancer or (labels.cloud_provider_enabled and cloud.has_service("load-balancer")):
        labels = octavia_providers.resolve(labels, _providers(cloud))
    existing = cloud.neutron.subnet(cluster.fixed_network, cluster.fixed_subnet)
    dns_servers = template_fields.dns_nameservers(template.dns_nameserver)
    if not existing and len(dns_servers) > spec.MAX_DNS_SERVERS:
        warnings += (f"Only the template's first {spec.MAX_DNS_SERVERS} DNS servers are used.",)
    return spec.ClusterSpec(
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
        site=_site(cloud, template),
        ssh_keys=cloud.nova.ssh_keys(cluster.keypair),
        api_port=template.apiserver_port or spec.DEFAULT_API_PORT,
        timeout_minutes=timeout_minutes or spec.DEFAULT_TIMEOUT_MINUTES,
        warnings=parsed.warnings + warnings,
        load_balancer=bool(load_balancer),
    )


def running_cluster(
    cloud: Cloud,
    cluster: Cluster,
    stack: StackState,
    group: NodeGroup,
    labels: Mapping[str, str],
    template: ClusterTemplate | None = None,
) -> spec.ClusterSpec:
    """For an operation on one group of workers. Its image is as Magnum has it, perhaps a name."""
    shape, given = records.read(records.Shape, stack.parameters), stack.parameters
    template = template or cluster.cluster_template
    # An empty value also keeps out a default that the operator has set since.
    fixed = shape.fixed_labels
    defaults = {name: text for name, text in _label_defaults().items() if name not in fixed}
    stored = {**label_parsing.tidy(labels), **fixed}
    parsed = label_parsing.parse(stored, None, defaults, DECLARED, stored)
    subnet = given.get("subnet")
    existing = (
        spec.Subnet(subnet, given["network"], IPv4Network(shape.node_range)) if subnet else None
    )
    others = [
        each for each in cluster.nodegroups if each.role != "master" and each.uuid != group.uuid
    ]
    masters = cluster.default_ng_master
    return spec.ClusterSpec(
        uuid=cluster.uuid,
        project_id=cluster.project_id,
        name=cluster.name or "",
        os_distro=template.cluster_distro,
        labels=parsed.labels,
        network=spec.Network(given["external_network"] or None, existing, (), shape.floating_ips),
        masters=_group(masters, masters.image_id),
        workers=_group(group, group.image_id),
        site=_site(cloud, template),
        ssh_keys=tuple(shape.ssh_keys),
        api_port=shape.api_port,
        timeout_minutes=cluster.create_timeout or spec.DEFAULT_TIMEOUT_MINUTES,
        warnings=parsed.warnings,
        load_balancer=shape.load_balancer,
        other_workers=sum(each.node_count for each in others if each.stack_id),
    )


def with_image(cloud: Cloud, described: spec.ClusterSpec) -> spec.ClusterSpec:
    """For making servers: the workers' image by its ID, and one that this driver can boot."""
    image = cloud.glance.bootable(described.workers.image)
    return dataclasses.replace(
        described,
        workers=dataclasses.replace(described.workers, image=image.id),
        os_distro=image.os_distro,
    )


def definition(described: spec.ClusterSpec) -> definitions.TemplateDefinition:
    return definitions.for_distro(described.os_distro, conf.definitions())


def parse_labels(
    given: Mapping[str, str],
    parent: Mapping[str, str] | None = None,
    in_use: Collection[str] = (),
    stored: Mapping[str, str] | None = None,
) -> label_parsing.Parsed:
    return label_parsing.parse(given, parent, _label_defaults(), in_use, stored)


def _label_defaults() -> dict[str, str]:
    return magnum_api.volume_defaults() | conf.label_defaults()


def _uses_octavia(cloud: Cloud, labels: Labels) -> bool:
    if labels.octavia_enabled is False:
        return False
    found = cloud.has_service("load-balancer")
    if labels.octavia_enabled and not found:
        raise Refused("The label octavia_enabled is true, but the cloud's catalog has no Octavia.")
    return found


def _providers(cloud: Cloud) -> list[str]:
    """Return none if Octavia does not list them for the caller."""
    with contextlib.suppress(DriverError):
        return cloud.octavia.providers()
    return []


def _group(group: NodeGroup, image: str) -> spec.Group:
    if not group.flavor_id:
        raise Refused(f"The node group {group.name} has no flavor.")
    marks = magnum_api.node_marks(group)
    return spec.Group(
        name=group.name or "",
        count=group.node_count,
        image=image,
        flavor=group.flavor_id,
        role=group.role or "worker",
        uuid=None if group.is_default else str(group.uuid),
        node_labels=labels_and_taints.labels(marks.get("node_labels")),
        node_taints=labels_and_taints.taints(marks.get("node_taints")),
    )


def _site(cloud: Cloud, template: ClusterTemplate) -> spec.Site:
    own = template_fields.insecure_registries(
        template.insecure_registry, "The template's insecure_registry"
    )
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
    )


def insecure_registries() -> tuple[str, ...]:
    return template_fields.insecure_registries(
        ",".join(conf.options().insecure_registries), "The operator's option insecure_registries"
    )


def ca_bundle() -> str:
    """Only the certificates: such a file sometimes holds a key as well."""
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
