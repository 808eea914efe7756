"""The endpoints in the lab's service catalog.

With --tls the catalog resembles a large private cloud's: every endpoint uses TLS, servers cannot
reach the internal endpoints, Keystone's URL has no version, and a second region does not answer.
"""

from lab import layout, options, tls

# Each service's type, and the path of its endpoint.
TYPES = {
    "heat": ("orchestration", "/v1/%(project_id)s"),
    "magnum": ("container-infra", "/v1"),
    "nova": ("compute", "/v2.1"),
    "placement": ("placement", ""),
    "neutron": ("network", ""),
    "glance": ("image", ""),
    "cinder": ("volumev3", "/v3"),
    "octavia": ("load-balancer", ""),
    "barbican": ("key-manager", ""),
}
STANDIN_SERVICES = ("nova", "neutron", "glance")
INTERFACES = {"public": layout.CLOUD_ADDRESS, "internal": layout.INTERNAL_ADDRESS}
OTHER_REGION = "Elsewhere"
DEAD_ENDPOINT = f"https://{layout.CLOUD_ADDRESS}:9"


def services() -> list[str]:
    chosen = options.current()
    return ["heat", "magnum", *(STANDIN_SERVICES if chosen.instant else chosen.real_services)]


def api(name: str) -> str:
    """Return a service's endpoint, without TLS."""
    roots = layout.REAL | {"heat": layout.HEAT, "magnum": layout.MAGNUM}
    if options.current().instant:
        roots |= {each: f"{layout.STANDINS}/{each}" for each in STANDIN_SERVICES}
    return roots[name] + TYPES[name][1]


def listed(url: str, interface: str = "public") -> str:
    return tls.front(url, INTERFACES[interface]) if options.current().tls else url


def keystone(interface: str = "public") -> str:
    return listed(layout.KEYSTONE if options.current().tls else f"{layout.KEYSTONE}/v3", interface)


def registry() -> str:
    return listed(f"http://{layout.REGISTRY}").partition("://")[2]


def ca_file() -> str | None:
    return str(tls.CA_FILE) if options.current().tls else None
