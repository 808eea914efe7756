"""A stand-in for Glance. An image's `lab_behaviour` says what its servers do."""

import enum

import flask

from lab.standins import api
from lab.standins.api import Document

routes = flask.Blueprint("glance", __name__, url_prefix="/image")
IMAGES = api.Table("Image")


class Behaviour(enum.StrEnum):
    BOOT = "node"
    BOOT_WITHOUT_RUNTIME = "node-bare"
    ANSWER_AT_ONCE = "instant"
    NEVER_ANSWER = "silent"


def seed() -> None:
    for behaviour in Behaviour:
        IMAGES.add(
            project_id=None,
            name=behaviour.value,
            lab_behaviour=behaviour.value,
            os_distro="k8s-containerized",
            magnum_driver="k8s_containerized_v1",
            status="active",
            visibility="public",
            disk_format="raw",
            container_format="bare",
            size=1 << 29,
            min_disk=2,
            min_ram=0,
            tags=[],
        )


@routes.get("/", strict_slashes=False)
def versions() -> Document:
    return {"versions": [api.version("v2.16", "/image/v2/")]}


@routes.get("/v2/schemas/image")
def schema() -> Document:
    return {"name": "image", "properties": {}, "additionalProperties": True}


@routes.get("/v2/images")
def list_images() -> Document:
    hidden = flask.request.args.get("os_hidden", "").lower() == "true"
    return {"images": [] if hidden else api.listing(IMAGES)}


@routes.get("/v2/images/<image_id>")
def show_image(image_id: str) -> Document:
    return IMAGES.get(image_id)
