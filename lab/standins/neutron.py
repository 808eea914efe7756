"""A stand-in for Neutron. It keeps records, gives out addresses, and wires nothing."""

import ipaddress

import flask

from lab import layout
from lab.standins import api
from lab.standins.api import ApiError, Document

routes = flask.Blueprint("neutron", __name__, url_prefix="/neutron")
# The attributes that each collection takes, with their defaults. Any other is refused.
ATTRIBUTES: dict[str, Document] = {
    "networks": {"shared": False, "mtu": 1450, "port_security_enabled": True},
    "subnets": {"network_id": None, "cidr": None, "ip_version": 4, "enable_dhcp": True}
    | {"dns_nameservers": []},
    "routers": {"external_gateway_info": None},
    "ports": {"network_id": None, "fixed_ips": [], "security_groups": [], "device_id": ""}
    | {"device_owner": "", "binding:vnic_type": "normal", "allowed_address_pairs": []},
    "floatingips": {"floating_network_id": None, "port_id": None},
    "security-groups": {},
    "security-group-rules": {"ethertype": "IPv4"}
    | dict.fromkeys(("security_group_id", "direction", "protocol", "remote_group_id"))
    | dict.fromkeys(("port_range_min", "port_range_max", "remote_ip_prefix")),
}
COMMON = {"name": "", "description": "", "admin_state_up": True}
TABLES = {name: api.Table(name[:-1].replace("-", "_")) for name in ATTRIBUTES}
NETWORKS, SUBNETS, ROUTERS, PORTS, FLOATING_IPS, GROUPS, RULES = TABLES.values()
NETWORKS.add(project_id=None, name="public", subnets=[], mtu=1500, **{"router:external": True})
COLLECTION = f"/v2.0/<any({', '.join(map(repr, TABLES))}):name>"


def _free_address(cidr: object, taken: set[str]) -> str:
    # The first address is the gateway's, and the second the DHCP agent's.
    hosts = ipaddress.IPv4Network(cidr)
    for host in map(str, hosts.hosts()):
        if host not in taken and host not in (str(hosts[1]), str(hosts[2])):
            return host
    raise ApiError(409, f"No more IP addresses available in {cidr}.", "IpAddressGenerationFailure")


def _create(name: str, given: object) -> Document:
    table, fields = TABLES[name], api.checked(given, COMMON | ATTRIBUTES[name])
    if table is NETWORKS:
        fields |= {"router:external": False}
    elif table is SUBNETS:
        fields["gateway_ip"] = str(ipaddress.IPv4Network(fields["cidr"])[1])
    elif table is PORTS:
        (subnet,) = SUBNETS.where(network_id=NETWORKS.get(fields["network_id"])["id"])
        neighbours = PORTS.where(network_id=subnet["network_id"])
        taken = {port["fixed_ips"][0]["ip_address"] for port in neighbours}
        address = _free_address(subnet["cidr"], taken)
        fields["fixed_ips"] = [{"subnet_id": subnet["id"], "ip_address": address}]
    elif table is FLOATING_IPS:
        taken = {each["floating_ip_address"] for each in FLOATING_IPS.rows.values()}
        fields["floating_ip_address"] = _free_address(layout.PUBLIC_RANGE, taken)
    elif table is RULES and RULES.where(**{key: fields[key] for key in ATTRIBUTES[name]}):
        raise ApiError(409, "Security group rule already exists.", "SecurityGroupRuleExists")
    return table.add(**fields, status="ACTIVE")


def _view(table: api.Table, record: Document) -> Document:
    if table is NETWORKS:
        return record | {"subnets": [each["id"] for each in SUBNETS.where(network_id=record["id"])]}
    if table is GROUPS:
        return record | {"security_group_rules": RULES.where(security_group_id=record["id"])}
    return record


@routes.get("/", strict_slashes=False)
def versions() -> Document:
    return {"versions": [api.version("v2.0", "/neutron/v2.0/")]}


@routes.get("/v2.0/extensions")
def extensions() -> Document:
    aliases = ("external-net", "net-mtu", "router", "security-group", "port-security")
    return {"extensions": [{"alias": alias, "name": alias} for alias in aliases]}


@routes.get(COLLECTION)
def list_records(name: str) -> Document:
    table = TABLES[name]
    return {f"{table.kind}s": [_view(table, each) for each in table.matching_query()]}


@routes.post(COLLECTION)
def create_records(name: str) -> tuple[Document, int]:
    table, request = TABLES[name], flask.request.get_json()
    if several := request.get(f"{table.kind}s"):
        return {f"{table.kind}s": [_create(name, each) for each in several]}, 201
    return {table.kind: _view(table, _create(name, request.get(table.kind)))}, 201


@routes.route(f"{COLLECTION}/<record_id>", methods=["GET", "PUT"])
def show_or_update(name: str, record_id: str) -> Document:
    table = TABLES[name]
    record = table.get(record_id)
    if flask.request.method == "PUT":
        record |= api.body(table.kind, {key: record[key] for key in COMMON | ATTRIBUTES[name]})
    return {table.kind: _view(table, record)}


@routes.delete(f"{COLLECTION}/<record_id>")
def delete_record(name: str, record_id: str) -> tuple[str, int]:
    table = TABLES[name]
    table.get(record_id)
    for port in PORTS.rows.values():
        subnet_id = port["fixed_ips"][0]["subnet_id"]
        if record_id in (port["network_id"], subnet_id, *port["security_groups"]):
            raise ApiError(409, f"The {table.kind} {record_id} is in use.", "InUse")
    for rule in RULES.where(security_group_id=record_id):
        del RULES.rows[rule["id"]]
    del table.rows[record_id]
    return "", 204


@routes.put("/v2.0/routers/<router_id>/<any(add_router_interface, remove_router_interface):_verb>")
def change_interface(router_id: str, _verb: str) -> Document:
    subnet = SUBNETS.get(flask.request.get_json().get("subnet_id"))
    return {"id": ROUTERS.get(router_id)["id"], "subnet_id": subnet["id"]}
