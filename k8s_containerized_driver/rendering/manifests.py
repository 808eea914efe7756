"""The objects that masters put into the cluster."""

from __future__ import annotations

from typing import Any

import yaml

from k8s_containerized_driver.rendering import assets
from k8s_containerized_driver.spec import images
from k8s_containerized_driver.spec.cluster import DNS_DOMAIN, ClusterSpec

# In templates/manifests, and applied in this order.
MANIFESTS = ("nodes", "coredns")


def render(spec: ClusterSpec) -> list[dict[str, Any]]:
    """Each object with its path in the API, since nodes have curl and not kubectl."""
    values = {"spec": spec, "images": images.references(spec.labels), "dns_domain": DNS_DOMAIN}
    return [
        {"path": _path(item), "object": item}
        for name in MANIFESTS
        for item in yaml.safe_load_all(assets.render(f"manifests/{name}.yaml.j2", **values))
    ]


def _path(item: dict[str, Any]) -> str:
    version, metadata = item["apiVersion"], item["metadata"]
    root = f"/apis/{version}" if "/" in version else f"/api/{version}"
    scope = f"/namespaces/{metadata['namespace']}" if "namespace" in metadata else ""
    return f"{root}{scope}/{item['kind'].lower()}s/{metadata['name']}"
