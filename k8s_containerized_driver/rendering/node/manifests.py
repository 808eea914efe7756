"""The Kubernetes objects that masters apply to the cluster."""

from __future__ import annotations

import hashlib
import re
from typing import Any

import yaml

from k8s_containerized_driver.rendering import assets
from k8s_containerized_driver.rendering.node import cloud_config, keystone_filter
from k8s_containerized_driver.rendering.node.services import kube_apiserver
from k8s_containerized_driver.spec import addons, images
from k8s_containerized_driver.spec.cluster import DNS_DOMAIN, KEYSTONE_WEBHOOK_PORT, ClusterSpec

# The files of templates/manifests that every cluster gets. The enabled add-ons follow them.
ALWAYS = ("nodes", "coredns")


def render(spec: ClusterSpec) -> list[dict[str, Any]]:
    """Return each object with its API path, because nodes have curl and no kubectl."""
    add_ons = [each.name for each in addons.enabled(spec.labels)]
    values = {
        "spec": spec,
        "images": images.references(spec.labels),
        "dns_domain": DNS_DOMAIN,
        "cloud_config": cloud_config,
        "keystone_auth": {
            "home": kube_apiserver.KEYSTONE_AUTH,
            "port": KEYSTONE_WEBHOOK_PORT,
            "filter": keystone_filter.config,
        },
        "storage_classes": {_class_name(each): each for each in spec.looked_up.volume_types},
        "ca_hash": hashlib.sha256(spec.site.ca_bundle.encode()).hexdigest()[:16],
    }
    return [
        {"path": _path(item), "object": item}
        for name in (*ALWAYS, *(["cloud-ca"] if add_ons else []), *add_ons)
        for item in yaml.safe_load_all(assets.render(f"manifests/{name}.yaml.j2", **values))
    ]


def _class_name(volume_type: str) -> str:
    """Return a storage class's name. A checksum tells types apart whose names had to change."""
    plain = re.sub(r"[^a-z0-9]+", "-", volume_type.lower())[:40].strip("-")
    checksum = "" if plain == volume_type else hashlib.sha256(volume_type.encode()).hexdigest()[:6]
    return "-".join(filter(None, ("cinder", plain, checksum)))


def _path(item: dict[str, Any]) -> str:
    version, metadata = item["apiVersion"], item["metadata"]
    root = f"/apis/{version}" if "/" in version else f"/api/{version}"
    scope = f"/namespaces/{metadata['namespace']}" if "namespace" in metadata else ""
    plural = item["kind"].lower() + ("es" if item["kind"].endswith("s") else "s")
    return f"{root}{scope}/{plural}/{metadata['name']}"
