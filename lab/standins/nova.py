"""A stand-in for Nova. Its servers boot nothing, and each takes one port that exists already."""

import base64
import re
import shutil

import flask

from lab import layout, offerings
from lab.machines.record import Nic, Record
from lab.standins import api, instant
from lab.standins.api import ApiError, Document
from lab.standins.glance import IMAGES
from lab.standins.neutron import NETWORKS, PORTS

routes = flask.Blueprint("nova", __name__, url_prefix="/nova")
FLAVORS, GROUPS, SERVERS = map(api.Table, ("Flavor", "ServerGroup", "Instance"))
for offered in offerings.flavors():
    FLAVORS.add(**offered, project_id=None, swap=0, extra_specs={})
USER_DATA_LIMIT = 65535


@routes.get("/", strict_slashes=False)
@routes.get("/v2.1/", strict_slashes=False)
def versions() -> Document:
    version = api.version("v2.1", "/nova/v2.1/", min_version="2.1", version="2.96")
    return {"version": version} if "v2.1" in flask.request.path else {"versions": [version]}


@routes.get("/v2.1/flavors")
@routes.get("/v2.1/flavors/detail")
def list_flavors() -> Document:
    return {"flavors": FLAVORS.visible()}


@routes.get("/v2.1/flavors/<flavor_id>")
def show_flavor(flavor_id: str) -> Document:
    return {"flavor": FLAVORS.get(flavor_id)}


@routes.get("/v2.1/flavors/<flavor_id>/os-extra_specs")
def show_extra_specs(flavor_id: str) -> Document:
    return {"extra_specs": FLAVORS.get(flavor_id)["extra_specs"]}


@routes.post("/v2.1/os-server-groups")
def create_group() -> Document:
    fields = api.body("server_group", {"rules": {}}, ("name", "policy"))
    return {"server_group": GROUPS.add(**fields, members=[])}


@routes.get("/v2.1/os-server-groups")
def list_groups() -> Document:
    return {"server_groups": GROUPS.visible()}


@routes.get("/v2.1/os-server-groups/<group_id>")
def show_group(group_id: str) -> Document:
    return {"server_group": GROUPS.get(group_id)}


@routes.delete("/v2.1/os-server-groups/<group_id>")
def delete_group(group_id: str) -> tuple[str, int]:
    del GROUPS.rows[GROUPS.get(group_id)["id"]]
    return "", 204


@routes.post("/v2.1/servers")
def create_server() -> tuple[Document, int]:
    optional = {"user_data": "", "metadata": {}, "config_drive": "", "min_count": 1, "max_count": 1}
    optional["security_groups"] = []
    fields = api.body("server", optional, ("name", "imageRef", "flavorRef", "networks"))
    if len(fields["user_data"]) > USER_DATA_LIMIT:
        raise ApiError(400, "Invalid input for field/attribute user_data: it is too long.")
    image, flavor = IMAGES.get(fields["imageRef"], 400), FLAVORS.get(fields["flavorRef"], 400)
    (port,) = (PORTS.get(each.get("port"), 400) for each in fields["networks"])
    if port["device_id"]:
        raise ApiError(409, f"Port {port['id']} is still in use.")
    server = SERVERS.add(
        **{name: fields[name] for name in ("name", "metadata")},
        **{"OS-EXT-STS:task_state": None, "OS-EXT-AZ:availability_zone": layout.ZONES[0]},
        status="ACTIVE",
        image={"id": image["id"]},
        flavor=flavor | {"original_name": flavor["name"]},
        links=[],
    )
    port.update(device_id=server["id"], device_owner=f"compute:{layout.ZONES[0]}")
    record = Record(server["id"], server["name"], 0, Nic("", "", "", "", "", 0), False)
    record.save()
    record.user_data.write_bytes(base64.b64decode(fields["user_data"]))
    if (behaviour := image["lab_behaviour"]) != "silent":
        instant.answer_for(record, lambda: _status(record.id), behaviour)
    return {"server": {"id": server["id"], "links": []}}, 202


def _status(server_id: str) -> str:
    return "ACTIVE" if server_id in SERVERS.rows else "DELETED"


def _with_addresses(server: Document) -> Document:
    (port,) = PORTS.where(device_id=server["id"])
    address = {"addr": port["fixed_ips"][0]["ip_address"], "version": 4, "OS-EXT-IPS:type": "fixed"}
    return server | {"addresses": {NETWORKS.rows[port["network_id"]]["name"]: [address]}}


@routes.get("/v2.1/servers")
@routes.get("/v2.1/servers/detail")
def list_servers() -> Document:
    pattern = flask.request.args.get("name", "")
    servers = [] if "marker" in flask.request.args else SERVERS.visible()
    return {"servers": [_with_addresses(s) for s in servers if re.search(pattern, s["name"])]}


@routes.get("/v2.1/servers/<server_id>")
def show_server(server_id: str) -> Document:
    return {"server": _with_addresses(SERVERS.get(server_id))}


@routes.get("/v2.1/servers/<server_id>/os-interface")
def list_interfaces(server_id: str) -> Document:
    (port,) = PORTS.where(device_id=SERVERS.get(server_id)["id"])
    return {"interfaceAttachments": [port | {"port_id": port["id"], "net_id": port["network_id"]}]}


@routes.delete("/v2.1/servers/<server_id>")
def delete_server(server_id: str) -> tuple[str, int]:
    del SERVERS.rows[SERVERS.get(server_id)["id"]]
    PORTS.where(device_id=server_id)[0].update(device_id="", device_owner="")
    shutil.rmtree(layout.SERVERS / server_id)
    return "", 204
