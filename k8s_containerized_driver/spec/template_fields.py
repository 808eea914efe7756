"""The fields of a cluster template that the driver has no use for, or cannot honour."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Mapping

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.spec import values

REFUSED = {
    "tls_disabled": "the API is always behind TLS",
    "http_proxy": "this driver does not configure proxies yet",
    "https_proxy": "this driver does not configure proxies yet",
}
IGNORED = ("docker_volume_size", "no_proxy", "registry_enabled", "volume_driver")


def check(fields: Mapping[str, object]) -> tuple[str, ...]:
    """Returns the warnings."""
    for name, reason in REFUSED.items():
        if fields.get(name):
            raise Refused(f"The cluster template sets {name}, but {reason}.")
    if (driver := fields.get("network_driver") or "flannel") != "flannel":
        raise Refused(f"The template's network_driver is {driver}; this driver has only flannel.")
    ignored = [name for name in IGNORED if fields.get(name)]
    # The client's default, and what containerd uses anyway.
    if fields.get("docker_storage_driver") not in (None, "", "overlay", "overlay2"):
        ignored.append("docker_storage_driver")
    return (f"Fields ignored by this driver: {', '.join(ignored)}.",) if ignored else ()


def dns_nameservers(text: str | None) -> tuple[ipaddress.IPv4Address, ...]:
    try:
        return tuple(dict.fromkeys(map(ipaddress.IPv4Address, _items(text))))
    except ValueError as error:
        raise Refused(f"The template's dns_nameserver takes IPv4 addresses: {error}.") from None


def insecure_registries(text: str | None, source: str) -> tuple[str, ...]:
    try:
        return tuple(map(values.registry_host, _items(text)))
    except ValueError as error:
        raise Refused(f"{source} is not valid: {error}.") from None


def _items(text: str | None) -> list[str]:
    return re.findall(r"[^\s,]+", text or "")
