"""A stand-in for Neutron: IPv4, one subnet to a network, and one network to a router."""

import ipaddress
from collections.abc import Callable
from dataclasses import dataclass

import flask

from lab.standins import api, security_groups
from lab.standins import neutron_state as state
from lab.standins.api import ApiError, Document
from lab.standins.neutron_state import FLOATING_IPS, NETWORKS, PORTS, ROUTERS, SUBNETS

routes = flask.Blueprint("neutron", __name__, url_prefix="/network")

EXTENSIONS = ("external-net", "net-mtu", "router", "security-group", "standard-attr-description")
NAMED = {"name": "", "description": ""}
SWITCHABLE = NAMED | {"admin_state_up": True}


def _create_network(given: object) -> Document:
    # 1450 is what VXLAN leaves a tenant.
    fields = api.checked(given, SWITCHABLE | {"shared": False, "mtu": 1450})
    fields |= {"router:external": False, "mtu": int(fields["mtu"])}
    return NETWORKS.add(**fields, status="ACTIVE", subnets=[])


def _delete_network(network: Document) -> None:
    _refuse_if(PORTS.where(network_id=network["id"]), "Network", network)
    for subnet_id in network["subnets"]:
        del SUBNETS.rows[subnet_id]


def _create_subnet(given: object) -> Document:
    defaults = NAMED | {"ip_version": 4, "enable_dhcp": True, "dns_nameservers": []}
    fields = api.checked(given, defaults, ("network_id", "cidr"))
    network = _own(NETWORKS.get(fields["network_id"]))
    try:
        hosts = ipaddress.IPv4Network(fields["cidr"])
        for server in fields["dns_nameservers"]:
            ipaddress.ip_address(server)
    except ValueError as error:
        raise ApiError(400, f"Invalid input: {error}") from None
    if network["subnets"] or hosts.prefixlen > 30:
        raise ApiError(400, "The stand-in takes one subnet to a network, of /30 or more.")
    pools = [{"start": str(hosts[2]), "end": str(hosts[-2])}]
    subnet = SUBNETS.add(**fields, gateway_ip=str(hosts[1]), allocation_pools=pools, host_routes=[])
    network["subnets"].append(subnet["id"])
    return subnet


def _delete_subnet(subnet: Document) -> None:
    _refuse_if(PORTS.where(network_id=subnet["network_id"]), "Subnet", subnet)
    NETWORKS.rows[subnet["network_id"]]["subnets"].remove(subnet["id"])


def _create_router(given: object) -> Document:
    fields = api.checked(given, SWITCHABLE | {"external_gateway_info": None})
    fields["external_gateway_info"] = _gateway(fields["external_gateway_info"])
    return ROUTERS.add(**fields, status="ACTIVE", routes=[])


def _update_router(router: Document, given: object) -> None:
    fields = api.checked(given, {"external_gateway_info": None})
    router["external_gateway_info"] = _gateway(fields["external_gateway_info"])


def _gateway(wanted: Document | None) -> Document | None:
    if not wanted:
        return None
    _external(wanted.get("network_id"))
    return wanted | {"external_fixed_ips": [{"ip_address": state.free_public_address()}]}


def _delete_router(router: Document) -> None:
    _refuse_if(PORTS.where(device_id=router["id"]), "Router", router)


def _create_port(given: object) -> Document:
    defaults: Document = SWITCHABLE | {"fixed_ips": [{}], "security_groups": None}
    defaults |= {"device_id": "", "device_owner": "", "binding:vnic_type": "normal"}
    # Only noted. The firewall lets a port use no address but its own.
    defaults |= {"allowed_address_pairs": []}
    fields = api.checked(given, defaults, ["network_id"])
    network = _own(NETWORKS.get(fields.pop("network_id")))
    wanted = (fields.pop("fixed_ips") or [{}])[0]
    subnet = SUBNETS.get(wanted.get("subnet_id") or next(iter(network["subnets"]), None))
    if subnet["network_id"] != network["id"]:
        raise ApiError(400, f"Subnet {subnet['id']} is not on network {network['id']}.")
    fields["security_groups"] = security_groups.for_port(fields["security_groups"])
    return state.add_port(subnet, wanted.get("ip_address"), **fields)


def _update_port(port: Document, given: object) -> None:
    fields = api.checked(given, {name: port[name] for name in ("name", "security_groups")})
    port.update(fields, security_groups=security_groups.for_port(fields["security_groups"]))


def _delete_port(port: Document) -> None:
    if port["device_owner"] == state.ROUTER_INTERFACE:
        message = f"Port {port['id']} cannot be deleted directly via the port API."
        raise ApiError(409, message, "ServicePortInUse")
    for floating in FLOATING_IPS.where(port_id=port["id"]):
        floating.update(_association(None))


def _create_floating_ip(given: object) -> Document:
    fields = api.checked(given, {"port_id": None, "description": ""}, ["floating_network_id"])
    _external(fields["floating_network_id"])
    fields |= _association(fields["port_id"])
    return FLOATING_IPS.add(**fields, floating_ip_address=state.free_public_address())


def _update_floating_ip(floating: Document, given: object) -> None:
    floating.update(_association(api.checked(given, {"port_id": None})["port_id"]))


def _association(port_id: str | None) -> Document:
    if not port_id:
        return {"port_id": None, "fixed_ip_address": None, "status": "DOWN"}
    port = PORTS.get(port_id)
    if not state.uplink_of(port["network_id"]):
        message = f"The external network is not reachable from the subnet of port {port_id}."
        raise ApiError(404, message, "ExternalGatewayForFloatingIPNotFound")
    if state.floating_address_of(port):
        message = f"Port {port_id} already has a floating IP."
        raise ApiError(409, message, "FloatingIPPortAlreadyAssociated")
    return {"port_id": port_id, "fixed_ip_address": state.address_of(port), "status": "ACTIVE"}


def _external(network_id: object) -> None:
    if not NETWORKS.get(network_id)["router:external"]:
        raise ApiError(400, f"Network {network_id} is not an external network.")


def _own(record: Document) -> Document:
    if record["project_id"] is None:
        raise ApiError(403, "Disallowed by policy.", "PolicyNotAuthorized")
    return record


def _refuse_if(users: list[Document], kind: str, record: Document) -> None:
    if users:
        message = f"Unable to complete operation on {kind.lower()} {record['id']}: it is in use."
        raise ApiError(409, message, f"{kind}InUse")


@dataclass(frozen=True)
class Collection:
    key: str
    table: api.Table
    quota: int
    create: Callable[[object], Document]
    before_delete: Callable[[Document], None] = lambda _: None
    update: Callable[[Document, object], None] | None = None


COLLECTIONS = {
    "networks": Collection("network", NETWORKS, 100, _create_network, _delete_network),
    "subnets": Collection("subnet", SUBNETS, 100, _create_subnet, _delete_subnet),
    "routers": Collection("router", ROUTERS, 10, _create_router, _delete_router, _update_router),
    "ports": Collection("port", PORTS, 500, _create_port, _delete_port, _update_port),
    "floatingips": Collection(
        "floatingip", FLOATING_IPS, 50, _create_floating_ip, update=_update_floating_ip
    ),
    "security-groups": Collection(
        "security_group", state.GROUPS, 50, security_groups.create, security_groups.before_delete
    ),
    "security-group-rules": Collection(
        "security_group_rule",
        state.RULES,
        500,
        security_groups.create_rule,
        security_groups.before_delete_rule,
    ),
}


def _collection(name: str) -> Collection:
    if name not in COLLECTIONS:
        raise ApiError(404, "The resource could not be found.", "HTTPNotFound")
    return COLLECTIONS[name]


@routes.get("/", strict_slashes=False)
def versions() -> Document:
    return {"versions": [api.version("v2.0", "/network/v2.0/")]}


@routes.get("/v2.0/extensions")
def extensions() -> Document:
    return {"extensions": [{"alias": alias, "name": alias} for alias in EXTENSIONS]}


@routes.get("/v2.0/<name>")
def list_records(name: str) -> Document:
    collection = _collection(name)
    return {f"{collection.key}s": api.listing(collection.table)}


@routes.get("/v2.0/<name>/<record_id>")
def show_record(name: str, record_id: str) -> Document:
    collection = _collection(name)
    return {collection.key: collection.table.get(record_id)}


@routes.post("/v2.0/<name>")
def create_records(name: str) -> tuple[Document, int]:
    collection, request = _collection(name), flask.request.get_json()
    bulk = request.get(f"{collection.key}s")
    wanted = bulk or [request.get(collection.key)]
    used = len(collection.table.where(project_id=api.caller().project_id))
    if used + len(wanted) > collection.quota:
        raise ApiError(409, f"Quota exceeded for resources: ['{collection.key}'].", "OverQuota")
    made = [collection.create(given) for given in wanted]
    state.rewire()
    return ({f"{collection.key}s": made} if bulk else {collection.key: made[0]}), 201


@routes.put("/v2.0/<name>/<record_id>")
def update_record(name: str, record_id: str) -> Document:
    collection = _collection(name)
    record = _own(collection.table.get(record_id))
    if not collection.update:
        raise ApiError(400, f"The stand-in cannot update {name}.")
    collection.update(record, flask.request.get_json().get(collection.key))
    state.rewire()
    return {collection.key: record}


@routes.delete("/v2.0/<name>/<record_id>")
def delete_record(name: str, record_id: str) -> tuple[str, int]:
    collection = _collection(name)
    collection.before_delete(_own(collection.table.get(record_id)))
    del collection.table.rows[record_id]
    state.rewire()
    return "", 204


@routes.put("/v2.0/routers/<router_id>/add_router_interface")
def add_router_interface(router_id: str) -> Document:
    ROUTERS.get(router_id)
    subnet = SUBNETS.get(flask.request.get_json().get("subnet_id"))
    if PORTS.where(device_id=router_id):
        raise ApiError(400, "The stand-in takes one network to a router.")
    owner = {"device_id": router_id, "device_owner": state.ROUTER_INTERFACE}
    port = state.add_port(subnet, subnet["gateway_ip"], **owner)
    state.rewire()
    return {"id": router_id, "subnet_id": subnet["id"], "port_id": port["id"]}


@routes.put("/v2.0/routers/<router_id>/remove_router_interface")
def remove_router_interface(router_id: str) -> Document:
    ROUTERS.get(router_id)
    subnet = SUBNETS.get(flask.request.get_json().get("subnet_id"))
    ports = PORTS.where(network_id=subnet["network_id"])
    interface = next((port for port in ports if port["device_id"] == router_id), None)
    if not interface:
        message = f"Router {router_id} has no interface on subnet {subnet['id']}."
        raise ApiError(404, message, "RouterInterfaceNotFoundForSubnet")
    if any(map(state.floating_address_of, ports)):
        message = f"The interface of router {router_id} is required by one or more floating IPs."
        raise ApiError(409, message, "RouterInterfaceInUseByFloatingIP")
    del PORTS.rows[interface["id"]]
    state.rewire()
    return {"id": router_id, "subnet_id": subnet["id"], "port_id": interface["id"]}
