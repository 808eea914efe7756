"""The Neutron stand-in's security groups."""

import ipaddress

from lab.standins import api
from lab.standins.api import ApiError, Document
from lab.standins.neutron_state import GROUPS, PORTS, RULES

RULE_DEFAULTS = {
    "ethertype": "IPv4",
    "protocol": None,
    "port_range_min": None,
    "port_range_max": None,
    "remote_ip_prefix": None,
    "remote_group_id": None,
}


def create(given: object) -> Document:
    fields = api.checked(given, {"name": "", "description": ""})
    group = GROUPS.add(**fields, security_group_rules=[])
    for family in ("IPv4", "IPv6"):
        create_rule({"security_group_id": group["id"], "direction": "egress", "ethertype": family})
    return group


def for_port(wanted: list[str] | None) -> list[str]:
    if wanted is not None:
        return [GROUPS.get(group_id)["id"] for group_id in wanted]
    if found := GROUPS.where(project_id=api.caller().project_id, name="default"):
        return [found[0]["id"]]
    own = create({"name": "default"})["id"]
    create_rule({"security_group_id": own, "direction": "ingress", "remote_group_id": own})
    return [own]


def before_delete(group: Document) -> None:
    if any(group["id"] in port["security_groups"] for port in PORTS.rows.values()):
        raise ApiError(409, f"Security Group {group['id']} in use.", "SecurityGroupInUse")
    for rule in list(RULES.rows.values()):
        if group["id"] in (rule["security_group_id"], rule["remote_group_id"]):
            before_delete_rule(RULES.rows.pop(rule["id"]))


def create_rule(given: object) -> Document:
    required = ("security_group_id", "direction")
    fields = api.checked(given, RULE_DEFAULTS | {"description": ""}, required)
    description = fields.pop("description")
    group = GROUPS.get(fields["security_group_id"])
    if fields["direction"] not in ("ingress", "egress"):
        raise ApiError(400, f"Invalid direction {fields['direction']}.")
    if fields["protocol"] not in (None, "tcp", "udp", "icmp"):
        raise ApiError(400, f"The stand-in does not know the protocol {fields['protocol']}.")
    _check_ports(fields)
    _check_remote(fields)
    if RULES.where(**fields):
        raise ApiError(409, "Security group rule already exists.", "SecurityGroupRuleExists")
    rule = RULES.add(**fields, description=description)
    group["security_group_rules"].append(rule)
    return rule


def before_delete_rule(rule: Document) -> None:
    GROUPS.rows[rule["security_group_id"]]["security_group_rules"].remove(rule)


def _check_ports(fields: Document) -> None:
    low, high = fields["port_range_min"], fields["port_range_max"]
    if low is None and high is None:
        return
    if fields["protocol"] not in ("tcp", "udp") or not 0 < int(low or 0) <= int(high or 0) < 65536:
        raise ApiError(400, f"Invalid port range {low}-{high} for {fields['protocol']}.")
    fields.update(port_range_min=int(low), port_range_max=int(high))


def _check_remote(fields: Document) -> None:
    if fields["remote_group_id"]:
        GROUPS.get(fields["remote_group_id"])
    if not fields["remote_ip_prefix"]:
        return
    if fields["remote_group_id"]:
        raise ApiError(400, "Only remote_ip_prefix or remote_group_id may be provided.")
    try:
        prefix = ipaddress.ip_network(fields["remote_ip_prefix"], strict=False)
    except ValueError as error:
        raise ApiError(400, f"Invalid remote_ip_prefix: {error}") from None
    if f"IPv{prefix.version}" != fields["ethertype"]:
        raise ApiError(400, f"Conflicting value ethertype {fields['ethertype']} for CIDR {prefix}.")
    fields["remote_ip_prefix"] = str(prefix)
