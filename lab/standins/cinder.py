"""A stand-in for Cinder. It keeps records; lab.machines.disk makes what a server sees."""

import flask

from lab.standins import api
from lab.standins.api import ApiError, Document
from lab.standins.glance import IMAGES

routes = flask.Blueprint("cinder", __name__, url_prefix="/volume")
VOLUMES = api.Table("Volume")

TYPES = ("standard", "fast")
# Not one of Nova's, as in many clouds.
ZONE = "storage"
QUOTA_GIB = 1000
UNUSED = (
    *("name", "description", "consistencygroup_id", "snapshot_id", "source_volid", "backup_id"),
    *("imageRef", "volume_type", "availability_zone", "metadata"),
)


@routes.get("/", strict_slashes=False)
@routes.get("/v3/", strict_slashes=False)
def versions() -> Document:
    return {"versions": [api.version("v3.0", "/volume/v3/", min_version="3.0", version="3.70")]}


@routes.get("/v3/<project_id>/types")
def list_types(project_id: str) -> Document:
    return {"volume_types": [{"id": name, "name": name} for name in TYPES]}


@routes.post("/v3/<project_id>/volumes")
def create_volume(project_id: str) -> tuple[Document, int]:
    fields = api.body("volume", dict.fromkeys(UNUSED), ["size"])
    fields["volume_type"] = fields["volume_type"] or TYPES[0]
    if fields["volume_type"] not in TYPES:
        raise ApiError(404, f"Volume type with name {fields['volume_type']} could not be found.")
    if fields["availability_zone"] not in (None, ZONE):
        raise ApiError(400, f"Availability zone '{fields['availability_zone']}' is invalid.")
    least = IMAGES.get(fields["imageRef"], status=400)["min_disk"] if fields["imageRef"] else 1
    if fields["size"] < least:
        raise ApiError(400, f"Volume size {fields['size']}GB cannot be smaller than {least}GB.")
    if fields["size"] + sum(volume["size"] for volume in VOLUMES.visible()) > QUOTA_GIB:
        raise ApiError(413, "Requested volume or snapshot exceeds allowed gigabytes quota.")
    fields |= {"availability_zone": ZONE, "bootable": str(bool(fields["imageRef"])).lower()}
    return {"volume": VOLUMES.add(**fields, status="available", attachments=[])}, 202


@routes.get("/v3/<project_id>/volumes")
@routes.get("/v3/<project_id>/volumes/detail")
def list_volumes(project_id: str) -> Document:
    return {"volumes": api.listing(VOLUMES)}


@routes.get("/v3/<project_id>/volumes/<volume_id>")
def show_volume(project_id: str, volume_id: str) -> Document:
    return {"volume": VOLUMES.get(volume_id)}


@routes.post("/v3/<project_id>/volumes/<volume_id>/action")
def act(project_id: str, volume_id: str) -> tuple[str, int]:
    VOLUMES.get(volume_id)
    if api.body("os-update_readonly_flag", {}, ["readonly"])["readonly"]:
        raise ApiError(400, "The stand-in has no read-only volumes.")
    return "", 202


@routes.delete("/v3/<project_id>/volumes/<volume_id>")
def delete_volume(project_id: str, volume_id: str) -> tuple[str, int]:
    del VOLUMES.rows[_available(volume_id, missing=404)["id"]]
    return "", 202


def to_attach(mappings: list[Document]) -> tuple[Document | None, list[Document]]:
    """From Nova's block_device_mapping_v2 to the boot volume, if any, and the others."""
    boot, others = None, []
    for given in mappings:
        if given.get("source_type") == "image" and given.get("destination_type") == "local":
            continue  # the client's way to say that the image is still what boots
        required = ("uuid", "source_type", "destination_type", "boot_index")
        mapping = api.checked(given, {"delete_on_termination": False}, required)
        if mapping["source_type"] != "volume" or mapping["delete_on_termination"]:
            raise ApiError(400, "The stand-in takes only volumes that were made beforehand.")
        volume = _available(mapping["uuid"], missing=400)
        if mapping["boot_index"] != 0:
            others.append(volume)
        elif volume["bootable"] == "true":
            boot = volume
        else:
            raise ApiError(400, f"Block Device {volume['id']} is not bootable.")
    return boot, others


def _available(volume_id: str, missing: int) -> Document:
    volume = VOLUMES.get(volume_id, status=missing)
    if volume["status"] != "available":
        raise ApiError(
            400, f"Invalid volume: {volume_id} must be available, not {volume['status']}."
        )
    return volume
