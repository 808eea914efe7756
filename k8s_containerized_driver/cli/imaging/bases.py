"""Choosing base images, and fetching their layers."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from k8s_containerized_driver.cli.imaging import layers, recipes, tarballs
from k8s_containerized_driver.cli.imaging.skopeo import Remote, Skopeo
from k8s_containerized_driver.errors import DriverError, Refused
from k8s_containerized_driver.spec import images, values

OCI = "application/vnd.oci.image"
LAYER = f"{OCI}.layer.v1.tar"
DOCKER_LAYER = "application/vnd.docker.image.rootfs.diff.tar"
# Docker's layer media types, mapped to the equivalent OCI media types.
OCI_TYPES = {DOCKER_LAYER: LAYER, f"{DOCKER_LAYER}.gzip": f"{LAYER}+gzip"}


@dataclass(frozen=True)
class Layer:
    path: Path
    media_type: str
    digest: str
    # The digest of the uncompressed tar.
    diff_id: str


@dataclass(frozen=True)
class Base:
    layers: tuple[Layer, ...]
    # The names of the executables in the image, or None if the layers cannot be read.
    programs: set[str] | None


def choose(flags: Sequence[str], haproxy: str) -> dict[str, Remote | None]:
    """Return each recipe's base image, given the --base flags. None means no base image."""
    given = {}
    for flag in flags:
        name, _, reference = flag.rpartition("=")
        name = name.strip().lower()
        if name and name not in recipes.RECIPES:
            raise Refused(f"--base takes IMAGE, or NAME=IMAGE for {', '.join(recipes.RECIPES)}.")
        given[name] = _parse(reference)
    chosen = {name: _parse(recipe.base) for name, recipe in recipes.RECIPES.items()}
    if "" in given:
        for_all = given.pop("")
        chosen = {name: for_all if default else None for name, default in chosen.items()}
    return chosen | {images.SERVICE_PROXY: _parse(haproxy)} | given


def fetch(skopeo: Skopeo, image: Remote | None, architecture: str, directory: Path) -> Base:
    if not image:
        return Base((), set())
    skopeo.fetch(image, architecture, directory)

    def blob(digest: str) -> Path:
        return directory / digest.partition(":")[2]

    def layer_of(entry: Mapping[str, str], diff_id: str) -> Layer:
        media_type = OCI_TYPES.get(entry["mediaType"], entry["mediaType"])
        return Layer(blob(entry["digest"]), media_type, entry["digest"], diff_id)

    try:
        manifest = json.loads((directory / tarballs.MANIFEST).read_bytes())
        config = json.loads(blob(manifest["config"]["digest"]).read_bytes())
        found = tuple(map(layer_of, manifest["layers"], config["rootfs"]["diff_ids"]))
        # skopeo selects the architecture from a manifest list, but does not check a single image's.
        if (actual := config["architecture"]) != architecture:
            raise DriverError(f"the base {image} is for {actual}, the binary for {architecture}.")
    except (KeyError, TypeError, ValueError):
        raise DriverError(f"the base {image} is not an OCI or a Docker schema 2 image.") from None
    return Base(found, layers.programs(layer.path for layer in found))


def _parse(text: str) -> Remote | None:
    text = text.strip().removeprefix("docker://")
    if text.lower() == recipes.NO_BASE:
        return None
    match = re.fullmatch(f"([^@]+/)?([\\w.-]+)(?::({values.TAG}))?({values.DIGEST})?", text, re.A)
    try:
        if not match:
            raise ValueError
        prefix = values.REGISTRY_PREFIX.parse(match[1] or "library")
    except ValueError:
        # The message omits the value, which may contain a password.
        raise Refused("--base takes an image, such as reg.example/debian:13, or scratch.") from None
    digest = match[4][1:].lower() if match[4] else None
    return Remote(prefix + match[2].lower(), match[3] or "latest", digest)
