"""The Nova stand-in's servers. Each takes one port that was made beforehand."""

import base64
import binascii
import re

import flask

from lab import layout
from lab.standins import api, cinder, neutron_state
from lab.standins.api import ApiError, Document
from lab.standins.glance import IMAGES, Behaviour
from lab.standins.hypervisor import Guest
from lab.standins.neutron_state import NETWORKS, PORTS
from lab.standins.nova import FLAVORS, SERVER_GROUPS, ZONES

routes = flask.Blueprint("servers", __name__, url_prefix="/compute/v2.1/servers")
SERVERS = api.Table("Instance")
_guests: dict[str, Guest] = {}

USER_DATA_LIMIT = 65535
QUOTAS = {"instances": 250, "ram": 1 << 20}
OPTIONAL = {
    "imageRef": "",
    "user_data": "",
    "availability_zone": ZONES[0],
    "metadata": {},
    # Servers are seeded from disk either way.
    "config_drive": False,
    "block_device_mapping_v2": [],
    "min_count": 1,
    "max_count": 1,
}
TASK = "OS-EXT-STS:task_state"


@routes.post("")
def create_server() -> tuple[Document, int]:
    fields = api.body("server", OPTIONAL, ("name", "flavorRef", "networks"))
    if not 0 < len(fields["name"]) < 256 or fields["name"] != fields["name"].strip():
        raise ApiError(400, "Invalid input for field/attribute name.")
    user_data = _user_data(fields["user_data"])
    boot_volume, data_volumes = cinder.to_attach(fields["block_device_mapping_v2"])
    if bool(boot_volume) == bool(fields["imageRef"]):
        raise ApiError(400, "Block Device Mapping is Invalid: give one image or one boot volume.")
    image = IMAGES.get(boot_volume["imageRef"] if boot_volume else fields["imageRef"], status=400)
    flavor = FLAVORS.get(fields["flavorRef"], status=400)
    if fields["availability_zone"] not in ZONES:
        raise ApiError(400, "The requested availability zone is not available")
    group_id = flask.request.get_json().get("os:scheduler_hints", {}).get("group")
    members = SERVER_GROUPS.get(group_id, status=400)["members"] if group_id else []
    port = _free_port(fields["networks"])
    _check_quota(flavor)

    server = SERVERS.add(
        name=fields["name"],
        status="BUILD",
        user_id=api.caller().user_id,
        image="" if boot_volume else {"id": image["id"]},
        flavor={
            "original_name": flavor["name"],
            **{k: flavor[k] for k in ("ram", "vcpus", "disk")},
        },
        metadata=fields["metadata"],
        key_name=None,
        config_drive="True" if fields["config_drive"] else "",
        server_groups=[group_id] if group_id else [],
        **{"OS-EXT-AZ:availability_zone": fields["availability_zone"]},
    )
    members.append(server["id"])
    for volume in filter(None, (boot_volume, *data_volumes)):
        volume.update(status="in-use", attachments=[{"server_id": server["id"]}])
    owner = f"compute:{fields['availability_zone']}"
    port.update(device_id=server["id"], device_owner=owner, status="ACTIVE")
    behaviour = Behaviour(image["lab_behaviour"])
    if flask.current_app.config["INSTANT"] and behaviour is not Behaviour.NEVER_ANSWER:
        behaviour = Behaviour.ANSWER_AT_ONCE
    _guests[server["id"]] = Guest(server, port, behaviour)
    _guests[server["id"]].build(user_data, [volume["id"] for volume in data_volumes])
    return {"server": {"id": server["id"], "links": []}}, 202


def _user_data(encoded: str) -> bytes:
    try:
        if len(encoded) <= USER_DATA_LIMIT:
            return base64.b64decode(encoded, validate=True)
        fault = "is too long"
    except binascii.Error:
        fault = "is not a 'base64'"
    # Nova's schema errors quote the value, secrets and all.
    raise ApiError(400, f"Invalid input for field/attribute user_data. '{encoded}' {fault}")


def _free_port(networks: object) -> Document:
    if not isinstance(networks, list) or [set(each) for each in networks] != [{"port"}]:
        raise ApiError(400, "The stand-in takes exactly one network, given as a port.")
    port = PORTS.get(networks[0]["port"], status=400)
    if port["device_id"]:
        raise ApiError(409, f"Port {port['id']} is still in use.")
    return port


def _check_quota(flavor: Document) -> None:
    owned = SERVERS.where(project_id=api.caller().project_id)
    use = {
        "instances": (1, len(owned)),
        "ram": (flavor["ram"], sum(server["flavor"]["ram"] for server in owned)),
    }
    for name, (wanted, used) in use.items():
        if wanted + used > QUOTAS[name]:
            detail = f"Requested {wanted}, but already used {used} of {QUOTAS[name]} {name}"
            raise ApiError(403, f"Quota exceeded for {name}: {detail}")


def _view(server: Document) -> Document:
    if server["status"] == "ACTIVE" and not server[TASK] and _guests[server["id"]].has_halted:
        server["status"] = "SHUTOFF"
    addresses = {}
    for port in PORTS.where(device_id=server["id"]):
        kinds = {
            "fixed": neutron_state.address_of(port),
            "floating": neutron_state.floating_address_of(port),
        }
        addresses[NETWORKS.rows[port["network_id"]]["name"]] = [
            {"addr": address, "version": 4, "OS-EXT-IPS:type": kind}
            for kind, address in kinds.items()
            if address
        ]
    links = [{"rel": "self", "href": f"{layout.STANDINS}{routes.url_prefix}/{server['id']}"}]
    power = 1 if server["status"] == "ACTIVE" else 4
    return server | {"addresses": addresses, "links": links, "OS-EXT-STS:power_state": power}


@routes.get("")
@routes.get("/detail")
def list_servers() -> Document:
    pattern = flask.request.args.get("name", "")
    servers = [] if "marker" in flask.request.args else SERVERS.visible()
    return {"servers": [_view(server) for server in servers if re.search(pattern, server["name"])]}


@routes.get("/<server_id>")
def show_server(server_id: str) -> Document:
    return {"server": _view(SERVERS.get(server_id))}


@routes.get("/<server_id>/os-interface")
def list_interfaces(server_id: str) -> Document:
    interfaces = [
        {"port_id": port["id"], "net_id": port["network_id"], "fixed_ips": port["fixed_ips"]}
        for port in PORTS.where(device_id=SERVERS.get(server_id)["id"])
    ]
    return {"interfaceAttachments": interfaces}


@routes.delete("/<server_id>")
def delete_server(server_id: str) -> tuple[str, int]:
    def forget() -> None:
        for port in PORTS.where(device_id=server_id):
            port.update(device_id="", device_owner="", status="DOWN")
        for volume in cinder.VOLUMES.where(attachments=[{"server_id": server_id}]):
            volume.update(status="available", attachments=[])
        for group in SERVER_GROUPS.rows.values():
            group["members"] = [member for member in group["members"] if member != server_id]
        del SERVERS.rows[server_id], _guests[server_id]

    if SERVERS.get(server_id)[TASK] != "deleting":
        _guests[server_id].destroy(then=forget)
    return "", 204


@routes.post("/<server_id>/action")
def act(server_id: str) -> tuple[Document | str, int]:
    server, guest = _view(SERVERS.get(server_id)), _guests[server_id]
    action = next(iter(flask.request.get_json()))
    if action == "os-getConsoleOutput":
        log = guest.record.console_log
        return {"output": log.read_text(errors="replace") if log.exists() else ""}, 200
    needs = {"os-start": "SHUTOFF", "os-stop": "ACTIVE", "lab-cut": "ACTIVE", "reboot": "ACTIVE"}
    if action not in needs:
        raise ApiError(400, f"The stand-in does not know the action {action}.")
    if server["status"] != needs[action] or server[TASK]:
        state = server[TASK] or server["status"]
        raise ApiError(409, f"Cannot '{action}' instance {server_id} while it is {state}")
    if action != "os-start":
        guest.stop(gently=action != "lab-cut")
    if action in ("os-start", "reboot"):
        guest.start()
    return "", 202
