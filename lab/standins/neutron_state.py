"""The Neutron stand-in's records, and how they become wiring."""

import ipaddress
import secrets

from lab import layout
from lab.machines.record import Nic
from lab.network import fabric, firewall
from lab.standins import api
from lab.standins.api import ApiError, Document

NETWORKS = api.Table("Network")
SUBNETS = api.Table("Subnet")
ROUTERS = api.Table("Router")
PORTS = api.Table("Port")
FLOATING_IPS = api.Table("FloatingIP")
GROUPS = api.Table("SecurityGroup")
RULES = api.Table("SecurityGroupRule")

ROUTER_INTERFACE = "network:router_interface"
# The ports that have a booted server behind them. Other networks need no wiring.
_plugged: set[str] = set()
_applied: dict[str, fabric.Segment] = {}


def seed() -> None:
    public = {"project_id": None, "name": "public", "status": "ACTIVE", "admin_state_up": True}
    NETWORKS.add(**public, **{"router:external": True}, shared=False, subnets=[], mtu=1500)


def add_port(subnet: Document, address: str | None = None, **fields: object) -> Document:
    ports = PORTS.where(network_id=subnet["network_id"])
    taken = {address_of(port) for port in ports}
    hosts = ipaddress.IPv4Network(subnet["cidr"])
    if address is None:
        # The first address is the gateway's, and the second the DHCP agent's.
        free = (str(host) for host in hosts.hosts() if host > hosts[2])
        address = next((host for host in free if host not in taken), None)
        if address is None:
            message = f"No more IP addresses available on network {subnet['network_id']}."
            raise ApiError(409, message, "IpAddressGenerationFailure")
    elif ipaddress.IPv4Address(address) not in hosts:
        raise ApiError(400, f"IP address {address} is not valid for the subnet.")
    elif address in taken:
        raise ApiError(409, f"IP address {address} already allocated.", "IpAddressInUse")
    defaults = {"name": "", "device_id": "", "device_owner": "", "security_groups": []}
    return PORTS.add(
        **defaults | fields,
        network_id=subnet["network_id"],
        fixed_ips=[{"subnet_id": subnet["id"], "ip_address": address}],
        mac_address="fa:16:3e:" + secrets.token_bytes(3).hex(":"),
        status="DOWN",
    )


def address_of(port: Document) -> str:
    return str(port["fixed_ips"][0]["ip_address"])


def subnet_of(port: Document) -> Document:
    return SUBNETS.rows[port["fixed_ips"][0]["subnet_id"]]


def floating_address_of(port: Document) -> str | None:
    return next((f["floating_ip_address"] for f in FLOATING_IPS.where(port_id=port["id"])), None)


def uplink_of(network_id: str) -> str | None:
    for port in PORTS.where(network_id=network_id, device_owner=ROUTER_INTERFACE):
        if gateway := ROUTERS.rows[port["device_id"]]["external_gateway_info"]:
            return str(gateway["external_fixed_ips"][0]["ip_address"])
    return None


def free_public_address() -> str:
    taken = {floating["floating_ip_address"] for floating in FLOATING_IPS.rows.values()}
    for router in ROUTERS.rows.values():
        if gateway := router["external_gateway_info"]:
            taken.add(gateway["external_fixed_ips"][0]["ip_address"])
    pool = map(str, layout.PUBLIC_RANGE.hosts())
    return next(address for address in pool if address not in {layout.CLOUD_ADDRESS, *taken})


def nic_of(port: Document) -> Nic:
    subnet = subnet_of(port)
    return Nic(
        namespace=f"net{port['network_id'][:8]}",
        tap=f"tap{port['id'][:8]}",
        mac=port["mac_address"],
        address=f"{address_of(port)}/{subnet['cidr'].partition('/')[2]}",
        gateway=subnet["gateway_ip"],
        mtu=NETWORKS.rows[port["network_id"]]["mtu"],
    )


def set_plugged(port_id: str, plugged: bool) -> None:
    (_plugged.add if plugged else _plugged.discard)(port_id)
    rewire()


def rewire() -> None:
    """Brings the namespaces in line with the records."""
    plugged = [PORTS.rows[port_id] for port_id in sorted(_plugged & PORTS.rows.keys())]
    for network_id in {port["network_id"] for port in plugged}:
        segment = _segment([port for port in plugged if port["network_id"] == network_id])
        if _applied.get(network_id) != segment:
            fabric.apply(segment)
            _applied[network_id] = segment
    for network_id in _applied.keys() - {port["network_id"] for port in plugged}:
        fabric.remove(_applied.pop(network_id).namespace)


def _segment(ports: list[Document]) -> fabric.Segment:
    nic = nic_of(ports[0])
    return fabric.Segment(
        namespace=nic.namespace,
        gateway=f"{nic.gateway}/{nic.address.partition('/')[2]}",
        mtu=nic.mtu,
        uplink=uplink_of(ports[0]["network_id"]),
        ports=tuple(
            firewall.Port(
                tap=nic_of(port).tap,
                mac=port["mac_address"],
                address=address_of(port),
                floating_address=floating_address_of(port),
                ingress=_rules(port, "ingress"),
                egress=_rules(port, "egress"),
            )
            for port in ports
        ),
    )


def _rules(port: Document, direction: str) -> tuple[firewall.Rule, ...]:
    rules = []
    for group_id in port["security_groups"]:
        for rule in RULES.where(security_group_id=group_id, direction=direction, ethertype="IPv4"):
            remotes: tuple[str, ...] | None
            remotes = (rule["remote_ip_prefix"],) if rule["remote_ip_prefix"] else None
            if group := rule["remote_group_id"]:
                members = (each for each in PORTS.rows.values() if group in each["security_groups"])
                remotes = tuple(sorted({address_of(member) for member in members}))
            port_range = (rule["port_range_min"], rule["port_range_max"])
            rules.append(
                firewall.Rule(rule["protocol"], port_range if port_range[0] else None, remotes)
            )
    return tuple(rules)
