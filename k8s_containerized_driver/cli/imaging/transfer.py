"""Copying one image between registries and tarballs. Each copy returns a line to print."""

from __future__ import annotations

import dataclasses
import tempfile
from dataclasses import dataclass
from pathlib import Path

from k8s_containerized_driver.cli.imaging import manifests, tarballs
from k8s_containerized_driver.cli.imaging.skopeo import Remote, Skopeo
from k8s_containerized_driver.errors import DriverError
from k8s_containerized_driver.spec.images import Image


def remote(image: Image, prefix: str | None) -> Remote:
    """Return the reference that a node would pull."""
    return Remote(f"{prefix or image.public_prefix}{image.name}", image.tag, image.digest)


def resolve(skopeo: Skopeo, image: Image, prefix: str | None) -> Image:
    found = manifests.digest(skopeo.manifest(remote(image, prefix)))
    return dataclasses.replace(image, digest=found)


@dataclass(frozen=True)
class Transfer:
    skopeo: Skopeo
    replace_built: bool = False

    def mirror(self, image: Image, source: str | None, target: str) -> str:
        tagged = _tagged(image, target)
        present = self.skopeo.manifest_if_any(tagged)
        origin, manifest = self._look_up(image, source, present)
        if reason := self._reason_to_keep(image, present, manifest):
            return reason
        self.skopeo.copy(origin, tagged)
        return f"copied {origin.digest}"

    def save(self, image: Image, source: str | None, directory: Path) -> str:
        tarball = tarballs.path_of(image, directory)
        try:
            present = tarballs.read(tarball)
        except (FileNotFoundError, DriverError):
            present = None
        origin, manifest = self._look_up(image, source, present)
        if reason := self._reason_to_keep(image, present, manifest):
            return reason
        with tarballs.writing(tarball) as content:
            self.skopeo.copy(origin, content)
        return f"saved {origin.digest}"

    def load(self, image: Image, directory: Path, target: str) -> str:
        tarball, tagged = tarballs.path_of(image, directory), _tagged(image, target)
        if not tarball.exists():
            # The registry may already have this image from `mirror`, if only the others were built.
            if present := self.skopeo.manifest_if_any(remote(image, target)):
                return f"no tarball, but the registry has {manifests.digest(present)}"
            raise DriverError(
                f"there is no {tarball}, and the registry does not have {remote(image, target)}. "
                "Save it with the same --labels, or leave it out with --skip."
            )
        present = self.skopeo.manifest_if_any(tagged)
        with tempfile.TemporaryDirectory() as content:
            manifest = tarballs.read(tarball, Path(content))
            if image.digest not in (None, found := manifests.digest(manifest)):
                raise DriverError(f"it is pinned to {image.digest}, but {tarball} holds {found}.")
            if reason := self._reason_to_keep(image, present, manifest):
                return reason
            self.skopeo.copy(Path(content), tagged)
        return f"loaded {found}"

    def _look_up(
        self, image: Image, source: str | None, present: bytes | None
    ) -> tuple[Remote, bytes]:
        """Return the source image and its manifest, pinned by digest in case the tag moves."""
        asked = remote(image, source)
        # Do not ask the source for a pinned image that the target has. It may be a local build.
        if present and manifests.digest(present) == image.digest:
            return asked, present
        manifest = self.skopeo.manifest(asked)
        return dataclasses.replace(asked, digest=manifests.digest(manifest)), manifest

    def _reason_to_keep(self, image: Image, present: bytes | None, offered: bytes) -> str | None:
        if present is None:
            return None
        if present == offered:
            return f"already there as {manifests.digest(present)}"
        # Keep a locally built image: the operator built it to avoid running a third party's image.
        if self.replace_built or manifests.is_built(offered) or not manifests.is_built(present):
            return None
        if image.digest:
            raise DriverError(
                f"it is pinned to {image.digest}, which would replace an image from "
                "`images build`. Change the pin, or give --replace-built."
            )
        return f"kept {manifests.digest(present)}, which is from `images build`"


def _tagged(image: Image, prefix: str) -> Remote:
    """Return the target by tag, even for a pinned image: registries delete untagged images."""
    return Remote(prefix + image.name, image.tag)
