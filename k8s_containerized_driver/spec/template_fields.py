"""Which of a cluster template's fields the driver honours, refuses or ignores."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Mapping

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.spec import proxy, values

# The fields that the driver or Magnum honours. A test compares these lists with Magnum's fields, so
# that no field of a new release is ignored silently.
HONOURED = (
    *("apiserver_port", "cluster_distro", "coe", "dns_nameserver", "driver", "labels"),
    *("external_network_id", "fixed_network", "fixed_subnet", "floating_ip_enabled"),
    *("flavor_id", "master_flavor_id", "image_id", "keypair_id", "master_lb_enabled"),
    *("http_proxy", "https_proxy", "no_proxy", "insecure_registry"),
    *("name", "public", "hidden", "tags"),
)
# Each field has its allowed values, and the reason for refusing other values.
REFUSED = {
    "tls_disabled": ((), "the API is always behind TLS"),
    "network_driver": (
        ("flannel",),
        "this driver has only flannel, so choose that in the template. To install another plugin "
        "yourself, also set the label pod_network=none",
    ),
    "server_type": (("vm",), "this driver makes only virtual machines"),
}
# Each field has the values that cause no warning. containerd always uses overlayfs.
IGNORED = {
    "docker_storage_driver": ("overlay", "overlay2"),
    "docker_volume_size": (),
    "registry_enabled": (),
    "volume_driver": (),
}


def check(fields: Mapping[str, object]) -> tuple[str, ...]:
    """Refuse unsupported field values, and return warnings about ignored fields."""
    for name, (allowed, reason) in REFUSED.items():
        if fields.get(name) and fields[name] not in allowed:
            raise Refused(f"The template's {name} is {fields[name]}, but {reason}.")
    ignored = [
        name for name, quiet in IGNORED.items() if fields.get(name) and fields[name] not in quiet
    ]
    if fields.get("no_proxy") and not any(map(fields.get, proxy.FIELDS)):
        ignored.append("no_proxy")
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
