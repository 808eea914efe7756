"""What an operator would put into the real services: images, flavors, zones and a network."""

from typing import Any

from lab import accounts, catalog, layout, offerings


def _post(service: str, path: str, **body: Any) -> Any:
    return accounts.session(accounts.ADMIN).post(catalog.api(service) + path, json=body).json()


def _lift_quotas(service: str, path: str, key: str, *unlimited: str, **limits: int) -> None:
    url = f"{catalog.api(service)}{path}/{accounts.session(accounts.LARGE).get_project_id()}"
    accounts.session(accounts.ADMIN).put(url, json={key: dict.fromkeys(unlimited, -1) | limits})


def glance() -> None:
    for image in offerings.images():
        url = f"{catalog.api('glance')}{_post('glance', '/v2/images', **image)['file']}"
        # An image is active only once it has data.
        kind = {"Content-Type": "application/octet-stream"}
        accounts.session(accounts.ADMIN).put(url, data=bytes(1 << 20), headers=kind)


def nova() -> None:
    for flavor in offerings.flavors():
        _post("nova", "/flavors", flavor=flavor)
    # Each zone has one host, of the same name. Nova's default zone needs an aggregate too, or the
    # scheduler may put a server that asks for it in any zone.
    for zone in layout.ZONES:
        made = _post("nova", "/os-aggregates", aggregate={"name": zone, "availability_zone": zone})
        _post("nova", f"/os-aggregates/{made['aggregate']['id']}/action", add_host={"host": zone})
    lifted = ("instances", "cores", "server_groups")
    _lift_quotas("nova", "/os-quota-sets", "quota_set", *lifted, ram=offerings.HUGE_RAM // 2)


def neutron() -> None:
    provider = {"provider:network_type": "flat", "provider:physical_network": "public"}
    public = {"name": "public", "router:external": True, **provider}
    made = _post("neutron", "/v2.0/networks", network=public)["network"]
    subnet = {"cidr": str(layout.PUBLIC_RANGE), "ip_version": 4, "enable_dhcp": False}
    _post("neutron", "/v2.0/subnets", subnet=subnet | {"network_id": made["id"]})
    lifted = ("router", "security_group", "security_group_rule")
    _lift_quotas("neutron", "/v2.0/quotas", "quota", *lifted)


def cinder() -> None:
    for name in layout.VOLUME_TYPES:
        _post("cinder", "/types", volume_type={"name": name})


BY_SERVICE = {seed.__name__: seed for seed in (glance, nova, neutron, cinder)}
