"""A stand-in for Octavia with the amphora provider: TCP listeners, each with one pool."""

import ipaddress
import time
from collections.abc import Callable

import flask

from lab.standins import amphora, api, neutron_state, security_groups
from lab.standins.api import ApiError, Document
from lab.standins.neutron_state import FLOATING_IPS, GROUPS, PORTS, RULES, SUBNETS

PREFIX = "/load-balancer"
routes = flask.Blueprint("octavia", __name__, url_prefix=PREFIX)
TABLES = {
    name: api.Table(name[:-1])
    for name in ("loadbalancers", "listeners", "pools", "members", "healthmonitors")
}
BALANCERS, LISTENERS, POOLS, MEMBERS, MONITORS = TABLES.values()
COMMON = {"name": "", "description": "", "admin_state_up": True}
# For this long after a change, a load balancer refuses the next.
IMMUTABLE_SECONDS = 0.3

_amphorae: dict[str, amphora.Amphora] = {}
_changed_at: dict[str, float] = {}


def _new_balancer() -> Document:
    fields = api.body("loadbalancer", COMMON | {"provider": "amphora"}, ["vip_subnet_id"])
    if fields["provider"] != "amphora":
        raise ApiError(400, f"Provider '{fields['provider']}' is not enabled.")
    subnet = SUBNETS.get(fields["vip_subnet_id"], status=400)
    group = security_groups.create({"name": "octavia"})
    port = neutron_state.add_port(subnet, device_owner="Octavia", security_groups=[group["id"]])
    neutron_state.set_plugged(port["id"], True)
    balancer = BALANCERS.add(
        **fields, vip_port_id=port["id"], vip_address=neutron_state.address_of(port)
    )
    _amphorae[balancer["id"]] = amphora.Amphora(neutron_state.nic_of(port))
    return balancer | {"loadbalancer_id": balancer["id"]}


def _new_listener() -> Document:
    defaults = COMMON | {"connection_limit": -1, "allowed_cidrs": None, "sni_container_refs": []}
    defaults |= {"timeout_client_data": 50000, "timeout_member_data": 50000}
    fields = api.body("listener", defaults, ("loadbalancer_id", "protocol", "protocol_port"))
    _must_be_mutable(fields["loadbalancer_id"])
    _must_be(fields, "protocol", "TCP")
    return LISTENERS.add(**fields)


def _new_pool() -> Document:
    defaults = COMMON | {"session_persistence": None, "tls_enabled": False}
    fields = api.body("pool", defaults, ("listener_id", "protocol", "lb_algorithm"))
    _must_be(fields, "protocol", "TCP")
    _must_be(fields, "lb_algorithm", *amphora.BALANCE)
    return POOLS.add(**fields, loadbalancer_id=_owner(LISTENERS, fields["listener_id"]))


def _new_monitor() -> Document:
    fields = api.body(
        "healthmonitor", COMMON, ("pool_id", "type", "delay", "timeout", "max_retries")
    )
    _must_be(fields, "type", "TCP")
    return MONITORS.add(**fields, loadbalancer_id=_owner(POOLS, fields["pool_id"]))


def _new_member(pool_id: str) -> Document:
    fields = api.body(
        "member", COMMON | {"weight": 1, "subnet_id": None}, ("address", "protocol_port")
    )
    ipaddress.ip_address(fields["address"])
    return MEMBERS.add(**fields, pool_id=pool_id, loadbalancer_id=_owner(POOLS, pool_id))


MAKERS: dict[str, Callable[..., Document]] = {
    "loadbalancers": _new_balancer,
    "listeners": _new_listener,
    "pools": _new_pool,
    "healthmonitors": _new_monitor,
    "members": _new_member,
}


def _must_be(fields: Document, name: str, *choices: str) -> None:
    if fields[name] not in choices:
        raise ApiError(400, f"The stand-in does not support the {name} {fields[name]}.")


def _owner(table: api.Table, record_id: str) -> str:
    return _must_be_mutable(table.get(record_id)["loadbalancer_id"])


def _must_be_mutable(balancer_id: str) -> str:
    BALANCERS.get(balancer_id)
    if time.monotonic() - _changed_at[balancer_id] < IMMUTABLE_SECONDS:
        raise ApiError(409, f"Load Balancer {balancer_id} is immutable and cannot be updated.")
    return balancer_id


def _reconfigure(balancer_id: str) -> None:
    _changed_at[balancer_id] = time.monotonic()
    (group_id,) = PORTS.rows[BALANCERS.rows[balancer_id]["vip_port_id"]]["security_groups"]
    for rule in RULES.where(security_group_id=group_id, direction="ingress"):
        security_groups.before_delete_rule(RULES.rows.pop(rule["id"]))
    sections = []
    for listener in LISTENERS.where(loadbalancer_id=balancer_id):
        ports = dict.fromkeys(("port_range_min", "port_range_max"), listener["protocol_port"])
        rule = {"security_group_id": group_id, "direction": "ingress", "protocol": "tcp", **ports}
        for cidr in listener["allowed_cidrs"] or [None]:
            security_groups.create_rule(rule | {"remote_ip_prefix": cidr})
        for pool in POOLS.where(listener_id=listener["id"]):
            monitor = next(iter(MONITORS.where(pool_id=pool["id"])), None)
            sections.append(
                amphora.section(listener, pool, monitor, MEMBERS.where(pool_id=pool["id"]))
            )
    neutron_state.rewire()
    _amphorae[balancer_id].serve(sections)


def _remove_balancer(balancer: Document) -> None:
    if flask.request.args.get("cascade", "").lower() == "true":
        for table in (LISTENERS, POOLS, MEMBERS, MONITORS):
            for child in table.where(loadbalancer_id=balancer["id"]):
                del table.rows[child["id"]]
    if LISTENERS.where(loadbalancer_id=balancer["id"]):
        raise ApiError(400, f"Cannot delete Load Balancer {balancer['id']} with children")
    _amphorae.pop(balancer["id"]).remove()
    port = PORTS.rows.pop(balancer["vip_port_id"])
    for floating in FLOATING_IPS.where(port_id=port["id"]):
        floating.update(port_id=None, fixed_ip_address=None, status="DOWN")
    security_groups.before_delete(GROUPS.rows[port["security_groups"][0]])
    del GROUPS.rows[port["security_groups"][0]], BALANCERS.rows[balancer["id"]]
    neutron_state.set_plugged(port["id"], False)


def _view(record: Document) -> Document:
    return record | {"provisioning_status": "ACTIVE", "operating_status": "ONLINE"}


def _route(
    method: str, suffix: str = ""
) -> Callable[[Callable[..., object]], Callable[..., object]]:
    def register(view: Callable[..., object]) -> Callable[..., object]:
        for version in ("", "/v2.0", "/v2"):
            top = f"{version}/lbaas/<any({', '.join(TABLES)}):kind>{suffix}"
            nested = f"{version}/lbaas/pools/<pool_id>/<any(members):kind>{suffix}"
            for rule in (top, nested):
                routes.add_url_rule(rule, view_func=view, methods=[method])  # type: ignore[arg-type]
        return view

    return register


@routes.get("/", strict_slashes=False)
def versions() -> Document:
    return {"versions": [api.version("v2.0", f"{PREFIX}/v2")]}


@_route("GET")
def list_records(kind: str, **parent: str) -> Document:
    rows = [row for row in api.listing(TABLES[kind]) if parent.items() <= row.items()]
    return {kind: list(map(_view, rows))}


@_route("GET", "/<record_id>")
def show_record(kind: str, record_id: str, **_: str) -> Document:
    return {kind[:-1]: _view(TABLES[kind].get(record_id))}


@_route("POST")
def create_record(kind: str, **parent: str) -> tuple[Document, int]:
    record = MAKERS[kind](**parent)
    _reconfigure(record["loadbalancer_id"])
    return {kind[:-1]: _view(record)}, 201


@_route("DELETE", "/<record_id>")
def delete_record(kind: str, record_id: str, **_: str) -> tuple[str, int]:
    table = TABLES[kind]
    if table is BALANCERS:
        _remove_balancer(BALANCERS.get(_must_be_mutable(record_id)))
    else:
        balancer_id = _owner(table, record_id)
        del table.rows[record_id]
        _reconfigure(balancer_id)
    return "", 204
