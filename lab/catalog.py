"""The cloud's endpoints, as its clients are told them.

With --tls they are laid out as on a large private cloud: all behind TLS, the internal ones out of
the servers' reach, Keystone's without a version, and with a second region that does not answer.
"""

from lab import layout, options, tls

SERVICES = {
    ("heat", "orchestration"): f"{layout.HEAT}/v1/%(project_id)s",
    ("magnum", "container-infra"): f"{layout.MAGNUM}/v1",
    ("nova", "compute"): f"{layout.STANDINS}/compute/v2.1",
    ("neutron", "network"): f"{layout.STANDINS}/network",
    ("cinder", "volumev3"): f"{layout.STANDINS}/volume/v3/%(project_id)s",
    ("octavia", "load-balancer"): f"{layout.STANDINS}/load-balancer",
    ("glance", "image"): f"{layout.STANDINS}/image",
}
INTERFACES = {"public": layout.CLOUD_ADDRESS, "internal": layout.INTERNAL_ADDRESS}
OTHER_REGION = "Elsewhere"
NOTHING_THERE = f"https://{layout.CLOUD_ADDRESS}:9"


def listed(url: str, interface: str = "public") -> str:
    return tls.front(url, INTERFACES[interface]) if options.current().tls else url


def keystone(interface: str = "public") -> str:
    return listed(layout.KEYSTONE if options.current().tls else f"{layout.KEYSTONE}/v3", interface)


def registry() -> str:
    return listed(f"http://{layout.REGISTRY}").partition("://")[2]


def ca_file() -> str | None:
    return str(tls.CA_FILE) if options.current().tls else None
