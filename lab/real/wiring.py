"""Neutron's back end. It binds every port, and makes the namespaces match Neutron's database.

It queries the tables directly, which is a hundred times faster than using Neutron's objects.
"""

import logging
import threading
from collections.abc import Callable
from typing import Any

from neutron_lib.plugins.ml2 import api

from lab import databases
from lab.machines.record import Nic
from lab.network import fabric, firewall
from lab.processes import LabError

LOG = logging.getLogger(__name__)
Row = dict[str, Any]
PORTS = """
    SELECT ports.*, ip_address, cidr, gateway_ip, mtu, vif_type, floating_ip_address,
        port_security_enabled
    FROM ports
    JOIN ipallocations ON ipallocations.port_id = ports.id
    JOIN subnets ON subnets.id = subnet_id AND ip_version = 4
    JOIN networks ON networks.id = ports.network_id
    JOIN ml2_port_bindings ON ml2_port_bindings.port_id = ports.id
    LEFT JOIN portsecuritybindings ON portsecuritybindings.port_id = ports.id
    LEFT JOIN floatingips ON fixed_port_id = ports.id
    ORDER BY ports.id
"""
RULES = """
    SELECT port_id, direction, protocol, port_range_min, port_range_max, remote_ip_prefix,
        remote_group_id
    FROM securitygrouprules JOIN securitygroupportbindings USING (security_group_id)
    WHERE ethertype = 'IPv4' ORDER BY id
"""
MEMBERS = """
    SELECT security_group_id, ip_address
    FROM securitygroupportbindings JOIN ipallocations USING (port_id)
    WHERE ip_address LIKE '%.%' ORDER BY ip_address
"""


class Mechanism(api.MechanismDriver):
    connectivity = "l2"

    def initialize(self) -> None:
        pass

    def bind_port(self, port: Any) -> None:
        port.set_binding(port.segments_to_bind[0][api.ID], "tap", {"port_filter": True}, "ACTIVE")


def rewiring_after_each_write(application: Callable[..., Any]) -> Callable[..., Any]:
    written = threading.Event()

    def follow() -> None:
        applied: dict[str, fabric.Segment] = {}
        while written.wait():
            written.clear()
            try:
                _rewire(applied)
            except Exception:
                LOG.exception("The lab's networks could not be rewired.")

    def call(environ: dict[str, Any], start_response: Any) -> Any:
        try:
            return application(environ, start_response)
        finally:
            if environ["REQUEST_METHOD"] != "GET":
                written.set()

    threading.Thread(target=follow, daemon=True).start()
    return call


def _rewire(applied: dict[str, fabric.Segment]) -> None:
    ports, rules, members = databases.query("neutron", PORTS, RULES, MEMBERS)
    bound = [port for port in ports if port["vif_type"] == "tap"]
    networks = {port["network_id"]: _nic(port) for port in bound}
    for network in applied.keys() - networks.keys():
        fabric.remove(applied.pop(network).namespace)
    for network, nic in networks.items():
        gateway = f"{nic.gateway}/{nic.address.partition('/')[2]}"
        own = (_firewall(port, rules, members) for port in bound if port["network_id"] == network)
        uplink = _uplink(network, ports)
        segment = fabric.Segment(nic.namespace, gateway, nic.mtu, uplink, tuple(own))
        if applied.get(network) != segment:
            try:
                fabric.apply(segment)
                applied[network] = segment
            except LabError:
                LOG.exception("The network %s could not be wired.", network)


def _nic(port: Row) -> Nic:
    fields = ("network_id", "id", "mac_address", "ip_address", "cidr", "gateway_ip", "mtu")
    return Nic.of_port(*(port[name] for name in fields))


def _uplink(network: str, ports: list[Row]) -> str | None:
    """Return the public address of a router that the network is attached to."""
    attached = {port["device_id"] for port in ports if port["network_id"] == network}
    gateways = (port for port in ports if port["device_owner"] == "network:router_gateway")
    return next((port["ip_address"] for port in gateways if port["device_id"] in attached), None)


def _firewall(port: Row, rules: list[Row], members: list[Row]) -> firewall.Port:
    def allowed(direction: str) -> tuple[firewall.Rule, ...]:
        if not port["port_security_enabled"]:
            return (firewall.Rule(None, None, None),)
        own = (r for r in rules if (r["port_id"], r["direction"]) == (port["id"], direction))
        return tuple(_rule(rule, members) for rule in own)

    addresses = (port["mac_address"], port["ip_address"], port["floating_ip_address"])
    return firewall.Port(_nic(port).tap, *addresses, allowed("ingress"), allowed("egress"))


def _rule(rule: Row, members: list[Row]) -> firewall.Rule:
    remotes: tuple[str, ...] | None
    remotes = (rule["remote_ip_prefix"],) if rule["remote_ip_prefix"] else None
    if group := rule["remote_group_id"]:
        remotes = tuple(m["ip_address"] for m in members if m["security_group_id"] == group)
    ports = (rule["port_range_min"], rule["port_range_max"])
    # For ICMP, these two columns hold a type and a code.
    has_ports = all(ports) and rule["protocol"] not in ("icmp", "1")
    return firewall.Rule(rule["protocol"], ports if has_ports else None, remotes)
