"""Neutron: networks, subnets, ports, floating IPs and quotas."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from ipaddress import IPv4Network
from typing import Any

from k8s_containerized_driver.clients.calls import calling
from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.spec.cluster import Subnet
from k8s_containerized_driver.spec.quotas import Quota

SERVICE = "network"
# The minimum usage to count for each quota. Neutron creates a project's default security group,
# with four rules, along with the project's first network or port.
MINIMUM_USAGE = {
    **dict.fromkeys(("networks", "subnets", "routers", "ports", "floating_ips"), 0),
    "security_groups": 1,
    "security_group_rules": 4,
}


@dataclass(frozen=True)
class FloatingIp:
    id: str
    project_id: str
    description: str


class Neutron:
    def __init__(self, connection: Any) -> None:
        self._sdk = connection

    def external_network_id(self, name_or_id: str) -> str:
        return str(self._find_one("network", name_or_id, is_router_external=True).id)

    def id_of(self, kind: str, name_or_id: str) -> str:
        """Return the ID of a network or of a security_group."""
        return str(self._find_one(kind, name_or_id).id)

    def ranges(self, network_id: str) -> list[IPv4Network]:
        """Return the IPv4 ranges of the network's subnets, as far as the caller may see them."""
        return [IPv4Network(each.cidr) for each in self._ipv4_subnets(network_id)]

    def subnet(self, network: str | None, subnet: str | None) -> Subnet | None:
        """Return the nodes' subnet, given a network, a subnet or both. Return None for neither."""
        if subnet:
            within = {"network_id": self._find_one("network", network).id} if network else {}
            found = self._find_one("subnet", subnet, **within)
            if found.ip_version != 4:
                raise Refused(f"The subnet {subnet} is IPv6; nodes need an IPv4 one.")
        elif network:
            choices = self._ipv4_subnets(self._find_one("network", network).id)
            if len(choices) != 1:
                raise Refused(
                    f"The network {network} has {len(choices)} IPv4 subnets; "
                    "name one with --fixed-subnet."
                )
            found = choices[0]
        else:
            return None
        return Subnet(found.id, found.network_id, IPv4Network(found.cidr))

    def has_port_security_off(self, network_id: str) -> bool:
        with calling(SERVICE):
            api = self._sdk.network
            if api.get_network(network_id).is_port_security_enabled:
                return False
            # openstacksdk also reports False if the extension is absent. Security groups then
            # apply.
            return any(each.alias == "port-security" for each in api.extensions())

    def ports_using(self, project_id: str, ids: Collection[str]) -> list[str]:
        """Return the ports, other than Neutron's own, in those subnets or security groups."""
        with calling(SERVICE):
            ports = list(self._sdk.network.ports(project_id=project_id))
        return [
            port.id
            for port in ports
            if {*port.security_group_ids, *(ip["subnet_id"] for ip in port.fixed_ips)} & set(ids)
            and not port.device_owner.startswith("network:")
        ]

    def unbound_ports(self, project_id: str, security_group_id: str) -> dict[str, str]:
        """Return the names, by their IDs, of the security group's ports that have no device."""
        with calling(SERVICE):
            return {
                port.id: port.name
                for port in self._sdk.network.ports(project_id=project_id)
                if security_group_id in port.security_group_ids and not port.device_id
            }

    def delete_port(self, port_id: str) -> None:
        with calling(SERVICE):
            self._sdk.network.delete_port(port_id, ignore_missing=True)

    def floating_ips(self, port_id: str) -> list[FloatingIp]:
        with calling(SERVICE):
            return [
                FloatingIp(each.id, each.project_id, each.description or "")
                for each in self._sdk.network.ips(port_id=port_id)
            ]

    def delete_floating_ip(self, floating_ip_id: str) -> None:
        with calling(SERVICE):
            self._sdk.network.delete_ip(floating_ip_id, ignore_missing=True)

    def quotas(self, project_id: str) -> dict[str, Quota]:
        with calling(SERVICE):
            details = self._sdk.network.get_quota(project_id, details=True)
        return {
            name: Quota(found["limit"], max(found["used"] + found["reserved"], minimum))
            for name, minimum in MINIMUM_USAGE.items()
            if (found := details[name])
        }

    def _ipv4_subnets(self, network_id: str) -> list[Any]:
        with calling(SERVICE):
            return list(self._sdk.network.subnets(network_id=network_id, ip_version=4))

    def _find_one(self, kind: str, name_or_id: str, **filters: object) -> Any:
        """Return the one resource that has that name or ID and matches the filters."""
        words = kind.replace("_", " ")
        # openstacksdk's find methods are not used, because they ignore filters for an ID.
        for key in ("id", "name"):
            with calling(SERVICE):
                found = list(getattr(self._sdk.network, f"{kind}s")(**{key: name_or_id}, **filters))
            if len(found) > 1:
                raise Refused(f"There are {len(found)} {words}s named {name_or_id}; give the ID.")
            if found:
                return found[0]
        where = " on that network" if "network_id" in filters else ""
        raise Refused(f"The {words} {name_or_id} was not found{where}.")
