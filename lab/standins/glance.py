"""A stand-in for Glance. An image's `lab_behaviour` says what its servers do."""

import enum

import flask

from lab.standins import api
from lab.standins.api import Document

routes = flask.Blueprint("glance", __name__, url_prefix="/image")
IMAGES = api.Table("Image")
PROPERTIES = ("os_distro", "magnum_driver")


class Behaviour(enum.StrEnum):
    BOOT = "node"
    BOOT_WITH_CONTAINERD_2 = "node-containerd2"
    BOOT_VIRTUAL_MACHINE = "node-vm"
    BOOT_WITHOUT_RUNTIME = "node-bare"
    BOOT_BY_IGNITION = "node-coreos"
    BOOT_WITH_KUBEADM = "node-kubeadm"
    ANSWER_AT_ONCE = "instant"
    NEVER_ANSWER = "silent"


def seed() -> None:
    ours = ("k8s-containerized", "k8s_containerized_v1")
    others = {
        Behaviour.BOOT_BY_IGNITION: ("k8s-containerized-coreos", ours[1]),
        Behaviour.BOOT_WITH_KUBEADM: (),
    }
    for name, behaviour, properties in (
        *((each.value, each, others.get(each, ours)) for each in Behaviour),
        ("in-tree", Behaviour.NEVER_ANSWER, ("fedora-coreos", "k8s_fedora_coreos_v1")),
    ):
        IMAGES.add(
            **dict(zip(PROPERTIES, properties, strict=False)),
            project_id=None,
            name=name,
            lab_behaviour=behaviour.value,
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
    wanted = [name for name in PROPERTIES if name in flask.request.args]
    found = [image for image in api.listing(IMAGES) if all(name in image for name in wanted)]
    return {"images": [] if hidden else found}


@routes.get("/v2/images/<image_id>")
def show_image(image_id: str) -> Document:
    return IMAGES.get(image_id)


@routes.patch("/v2/images/<image_id>")
def update_image(image_id: str) -> Document:
    image = IMAGES.get(image_id)
    if "admin" not in api.caller().roles:
        raise api.ApiError(403, "You are not permitted to modify this image.")
    for change in flask.request.get_json(force=True):
        name = change["path"].lstrip("/")
        if name not in PROPERTIES or (change["op"] != "add" and name not in image):
            raise api.ApiError(409, f"The stand-in cannot {change['op']} the property {name}.")
        if change["op"] == "remove":
            del image[name]
        else:
            image[name] = change["value"]
    return image
