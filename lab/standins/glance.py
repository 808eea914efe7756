"""A stand-in for Glance, which lists the lab's images."""

import flask

from lab import offerings
from lab.standins import api
from lab.standins.api import Document

routes = flask.Blueprint("glance", __name__, url_prefix="/glance")
IMAGES = api.Table("Image")
for offered in offerings.images():
    IMAGES.add(**offered, project_id=None, status="active", os_hidden=False, min_ram=0, tags=[])


@routes.get("/", strict_slashes=False)
def versions() -> Document:
    return {"versions": [api.version("v2.16", "/glance/v2/")]}


@routes.get("/v2/schemas/image")
def schema() -> Document:
    return {"name": "image", "properties": {}, "additionalProperties": True}


@routes.get("/v2/images")
def list_images() -> Document:
    return {"images": IMAGES.matching_query()}


@routes.get("/v2/images/<image_id>")
def show_image(image_id: str) -> Document:
    return IMAGES.get(image_id)
