"""Glance: the host images, including hidden ones."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from typing import Any

from openstack import exceptions

from k8s_containerized_driver.clients.calls import calling
from k8s_containerized_driver.errors import Refused

SERVICE = "image"


@dataclass(frozen=True)
class Image:
    id: str
    name: str
    status: str
    visibility: str
    os_distro: str
    magnum_driver: str


class Glance:
    def __init__(self, connection: Any) -> None:
        self._sdk = connection

    def active_images(self) -> list[Image]:
        with calling(SERVICE):
            return [
                _image(each)
                for hidden in (False, True)
                for each in self._sdk.image.images(status="active", is_hidden=hidden)
            ]

    def find(self, name_or_id: str) -> Image:
        with calling(SERVICE):
            try:
                return _image(self._sdk.image.find_image(name_or_id, ignore_missing=False))
            except exceptions.NotFoundException:
                raise Refused(f"The image {name_or_id} was not found.") from None
            except exceptions.DuplicateResource:
                raise Refused(f"Several images are named {name_or_id}; give the ID.") from None

    def bootable(self, name_or_id: str) -> Image:
        """Return the image, or refuse it if inactive. Boot by its ID, since names can be reused."""
        image = self.find(name_or_id)
        if image.status != "active":
            raise Refused(f"The image {name_or_id} is {image.status}, not active.")
        return image

    def is_active(self, image_id: str) -> bool:
        with calling(SERVICE), contextlib.suppress(exceptions.NotFoundException):
            return bool(self._sdk.image.get_image(image_id).status == "active")
        return False


def _image(found: Any) -> Image:
    return Image(
        id=found.id,
        name=found.name or found.id,
        status=found.status,
        visibility=found.visibility,
        os_distro=found.os_distro or "",
        magnum_driver=(found.properties or {}).get("magnum_driver", ""),
    )
