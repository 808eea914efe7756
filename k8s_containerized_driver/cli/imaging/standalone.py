"""The /exports directory of a built image: the driver's service files, without cluster data."""

from __future__ import annotations

import dataclasses
import json
import uuid
from collections.abc import Callable

from k8s_containerized_driver.rendering import archive, assets, example
from k8s_containerized_driver.rendering.node.definitions import DEFAULT_OS_DISTRO
from k8s_containerized_driver.rendering.node.services import etcd, exports
from k8s_containerized_driver.rendering.node.services import service as s
from k8s_containerized_driver.spec import cluster
from k8s_containerized_driver.spec.labels import Labels

Describe = Callable[[cluster.ClusterSpec], s.Service]
# Defaults for values that the driver detects on each node. NODE_NAME and NODE_IP have none.
NODE_DEFAULTS = {"PROVIDER_ID": "", "RESOLV_CONF": "/etc/resolv.conf"}


def files(describe: Describe) -> dict[str, str]:
    """Return the service's /exports files, keyed by their paths in the image."""
    spec = _placeholder_cluster()
    service, defaults = _parameterized(describe(spec), spec)
    found = exports.render(service, ca_certificate="")
    # The person who installs the image provides the CA certificate, along with the keys.
    del found[f"hostfs{s.directory(service.name)}/ca.crt"]
    text = "".join(found.values())
    used = {name: value for name, value in NODE_DEFAULTS.items() if f"${{{name}}}" in text}
    manifest = json.loads(found["manifest.json"]) | {"defaultValues": defaults | used}
    return archive.under("/exports", found | {"manifest.json": assets.to_json(manifest)})


def _placeholder_cluster() -> cluster.ClusterSpec:
    """Return a cluster with default labels, because a site's flags may contain passwords."""
    group = cluster.Group("standalone", 1, "", "")
    return cluster.ClusterSpec(
        uuid=str(uuid.UUID(int=0)),
        name="standalone",
        os_distro=DEFAULT_OS_DISTRO,
        # The defaults for production depend on a node's flavor and zone.
        labels=Labels(production_defaults_enabled=False),
        network=cluster.Network("public", None, (), floating_ips=False),
        masters=group,
        workers=group,
        site=example.SITE,
    )


def _parameterized(
    service: s.Service, spec: cluster.ClusterSpec
) -> tuple[s.Service, dict[str, str]]:
    """Return the service with --set variables for cluster-specific values, and their defaults."""
    settings = {
        s.API_PROXY: "API_SERVER",
        s.local_api(spec): "API_SERVER",
        etcd.LOCAL_URL: "ETCD_SERVERS",
        spec.uuid: "CLUSTER_NAME",
        str(spec.dns_address): "DNS_ADDRESS",
        str(spec.labels.flannel_network_cidr): "POD_RANGE",
        str(spec.labels.service_cluster_ip_range): "SERVICE_RANGE",
    }
    defaults: dict[str, str] = {}

    def parameterize(text: str) -> str:
        for value, name in settings.items():
            if value in text:
                text, defaults[name] = text.replace(value, f"${{{name}}}"), value
        return text

    command = tuple(map(parameterize, service.command))
    templates = {name: parameterize(text) for name, text in service.files.items()}
    return dataclasses.replace(service, command=command, files=templates), defaults
