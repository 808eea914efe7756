"""A stand-in for Nova: flavors, keypairs and server groups. Servers are in nova_servers."""

import base64
import hashlib

import flask
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from lab.standins import api
from lab.standins.api import ApiError, Document

routes = flask.Blueprint("nova", __name__, url_prefix="/compute")
FLAVORS = api.Table("Flavor")
KEYPAIRS = api.Table("Keypair")
SERVER_GROUPS = api.Table("ServerGroup")

LAST_TO_MAKE_KEYS = 91
ZONES = ("nova", "other")
POLICIES = ("affinity", "anti-affinity", "soft-affinity", "soft-anti-affinity")


def seed() -> None:
    # m1.huge is past the quota of RAM.
    for name, vcpus, ram in (
        ("m1.small", 2, 2048),
        ("m1.medium", 2, 4096),
        ("m1.huge", 8, 1 << 21),
    ):
        public = {"project_id": None, "os-flavor-access:is_public": True}
        FLAVORS.add(**public, name=name, vcpus=vcpus, ram=ram, disk=20, swap=0, extra_specs={})


@routes.get("/", strict_slashes=False)
def versions() -> Document:
    return {"versions": [version()["version"]]}


@routes.get("/v2.1/", strict_slashes=False)
def version() -> Document:
    return {"version": api.version("v2.1", "/compute/v2.1/", min_version="2.1", version="2.96")}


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


@routes.get("/v2.1/os-availability-zone")
def list_zones() -> Document:
    zones = [{"zoneName": zone, "zoneState": {"available": True}} for zone in ZONES]
    return {"availabilityZoneInfo": zones}


@routes.post("/v2.1/os-keypairs")
def create_keypair() -> tuple[Document, int]:
    fields = api.body("keypair", {"type": "ssh", "public_key": ""}, ("name",))
    if KEYPAIRS.where(user_id=api.caller().user_id, name=fields["name"]):
        raise ApiError(409, f"Key pair '{fields['name']}' already exists.")
    made = {}
    if not fields["public_key"] and _microversion() <= LAST_TO_MAKE_KEYS:
        key, form = rsa.generate_private_key(65537, 2048), serialization.PrivateFormat.PKCS8
        private = key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption())
        public = (serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH)
        made["private_key"] = private.decode()
        fields["public_key"] = key.public_key().public_bytes(*public).decode()
    try:
        serialization.load_ssh_public_key(fields["public_key"].encode())
    except ValueError:
        raise ApiError(400, "Keypair data is invalid: failed to generate fingerprint") from None
    fingerprint = hashlib.md5(base64.b64decode(fields["public_key"].split()[1])).digest().hex(":")
    keypair = KEYPAIRS.add(**fields, fingerprint=fingerprint, user_id=api.caller().user_id)
    typed = _microversion() > 1
    shown = ("name", "public_key", "fingerprint", "user_id", *(["type"] if typed else []))
    return {"keypair": {name: keypair[name] for name in shown} | made}, 201 if typed else 200


def _microversion() -> int:
    """The number after the dot."""
    headers = flask.request.headers
    asked = headers.get("OpenStack-API-Version") or headers.get("X-OpenStack-Nova-API-Version")
    return int((asked or "2.1").rpartition(".")[2])


@routes.get("/v2.1/os-keypairs")
def list_keypairs() -> Document:
    return {"keypairs": [{"keypair": own} for own in KEYPAIRS.where(user_id=api.caller().user_id)]}


@routes.get("/v2.1/os-keypairs/<name>")
def show_keypair(name: str) -> Document:
    # A keypair is its user's, not its project's.
    for keypair in KEYPAIRS.where(user_id=api.caller().user_id, name=name):
        return {"keypair": keypair}
    raise ApiError(404, f"Keypair {name} not found for user {api.caller().user_id}")


@routes.delete("/v2.1/os-keypairs/<name>")
def delete_keypair(name: str) -> tuple[str, int]:
    del KEYPAIRS.rows[show_keypair(name)["keypair"]["id"]]
    return "", 204 if _microversion() > 1 else 202


@routes.post("/v2.1/os-server-groups")
def create_server_group() -> Document:
    fields = api.body("server_group", {"rules": {}}, ("name", "policy"))
    if fields["policy"] not in POLICIES:
        raise ApiError(400, f"Invalid input for field/attribute policy. Value: {fields['policy']}.")
    return {"server_group": SERVER_GROUPS.add(**fields, members=[])}


@routes.get("/v2.1/os-server-groups")
def list_server_groups() -> Document:
    return {"server_groups": [] if flask.request.args.get("offset") else SERVER_GROUPS.visible()}


@routes.get("/v2.1/os-server-groups/<group_id>")
def show_server_group(group_id: str) -> Document:
    return {"server_group": SERVER_GROUPS.get(group_id)}


@routes.delete("/v2.1/os-server-groups/<group_id>")
def delete_server_group(group_id: str) -> tuple[str, int]:
    del SERVER_GROUPS.rows[SERVER_GROUPS.get(group_id)["id"]]
    return "", 204
