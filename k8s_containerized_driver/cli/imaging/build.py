"""Building a system container image: a base's layers, and one more on top."""

from __future__ import annotations

import json
import platform
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from k8s_containerized_driver.cli.imaging import (
    bases,
    binaries,
    layers,
    manifests,
    recipes,
    tarballs,
)
from k8s_containerized_driver.cli.imaging.binaries import Binary
from k8s_containerized_driver.cli.imaging.skopeo import Remote, Skopeo
from k8s_containerized_driver.errors import DriverError, Refused
from k8s_containerized_driver.rendering.node.services.exports import PATH
from k8s_containerized_driver.spec.images import Image

DIRECTORY_FORMAT = "Directory Transport Version: 1.1\n"


def gather(
    wanted: Sequence[Image], sources: Mapping[recipes.Source, Path], scratch: Path
) -> dict[str, Binary]:
    """Every program of those images, by name."""
    chosen = [recipes.RECIPES[image.name] for image in wanted]
    found: dict[str, Binary] = {}
    for source, path in sources.items():
        names = [name for recipe in chosen if recipe.source == source for name in recipe.programs]
        found |= binaries.find(path, names, scratch / source.option)
    if len(architectures := sorted({binary.architecture for binary in found.values()})) > 1:
        raise Refused(f"The binaries are for {' and '.join(architectures)}; build one at a time.")
    return found


def check_versions(wanted: Sequence[Image], programs: Mapping[str, Binary]) -> list[str]:
    """Refuses a Kubernetes binary of another version than its tag. Returns warnings."""
    warnings = []
    for image in wanted:
        if recipes.RECIPES[image.name].source != recipes.KUBERNETES:
            continue
        stamped = binaries.kubernetes_versions(programs[image.name])
        if not stamped:
            warnings.append(f"The binary {image.name} shows no version; {image.tag} is on trust.")
        elif image.tag.partition("-")[0] not in stamped:
            raise Refused(
                f"The binary {image.name} is {' or '.join(sorted(stamped))}, but kube_tag is "
                f"{image.tag}. Give --labels kube_tag=VERSION, or other binaries."
            )
    return warnings


@dataclass
class Builder:
    skopeo: Skopeo
    programs: Mapping[str, Binary]
    base_images: Mapping[str, Remote | None]
    scratch: Path
    _fetched: dict[Remote | None, bases.Base] = field(default_factory=dict)

    @property
    def architecture(self) -> str:
        """For an image with no programs: that of the others, or else this machine's."""
        own = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
        return next((binary.architecture for binary in self.programs.values()), own)

    def build(self, image: Image, directory: Path) -> str:
        """Writes its tarball, and returns its digest."""
        recipe = recipes.RECIPES[image.name]
        first = self.programs[recipe.programs[0]] if recipe.programs else None
        architecture = first.architecture if first else self.architecture
        base = self._base(recipe, architecture, first.loader if first else None)
        files = recipe.content({name: self.programs[name].path for name in recipe.programs})
        with tarballs.writing(tarballs.path_of(image, directory)) as content:
            for layer in base.layers:
                shutil.copyfile(layer.path, content / layer.path.name)
            digest = layers.write(files, content / "layer")
            path = (content / "layer").rename(content / digest.partition(":")[2])
            stack = [*base.layers, bases.Layer(path, bases.LAYER, digest, digest)]
            config = _config(recipe, image, architecture, stack)
            (content / manifests.digest(config).partition(":")[2]).write_bytes(config)
            manifest = _manifest(config, stack)
            (content / tarballs.MANIFEST).write_bytes(manifest)
            (content / "version").write_text(DIRECTORY_FORMAT)
        return manifests.digest(manifest)

    def _base(self, recipe: recipes.Recipe, architecture: str, loader: str | None) -> bases.Base:
        name = self.base_images[recipe.name]
        if name not in self._fetched:
            place = self.scratch / f"base-of-{recipe.name}"
            self._fetched[name] = bases.fetch(self.skopeo, name, architecture, place)
        base = self._fetched[name]
        needs = list(recipe.needs)
        if recipe.entrypoint and loader:
            needs.append(PurePosixPath(loader).name)
        if base.programs is not None and (lacks := [n for n in needs if n not in base.programs]):
            raise DriverError(
                f"it needs {', '.join(lacks)}, which the base {name or recipes.NO_BASE} lacks. "
                f"Give --base {recipe.name}=IMAGE."
            )
        return base


def _config(
    recipe: recipes.Recipe, image: Image, architecture: str, stack: Sequence[bases.Layer]
) -> bytes:
    """It has no date, and so the same inputs give the same digest."""
    labels = {"name": image.name, "version": image.tag}
    labels |= {} if recipe.pods_user else {"atomic.type": "system"}
    user = {"User": recipe.pods_user} if recipe.pods_user else {}
    entrypoint = {"Entrypoint": [recipe.entrypoint]} if recipe.entrypoint else {}
    return _encoded(
        {
            "architecture": architecture,
            "os": "linux",
            "config": {"Env": [PATH], "Labels": labels, **entrypoint, **user},
            "rootfs": {"type": "layers", "diff_ids": [layer.diff_id for layer in stack]},
        }
    )


def _manifest(config: bytes, stack: Sequence[bases.Layer]) -> bytes:
    def described(media_type: str, digest: str, size: int) -> dict[str, object]:
        return {"mediaType": media_type, "digest": digest, "size": size}

    config_type = f"{bases.OCI}.config.v1+json"
    return _encoded(
        {
            "schemaVersion": 2,
            "mediaType": f"{bases.OCI}.manifest.v1+json",
            "config": described(config_type, manifests.digest(config), len(config)),
            "layers": [described(x.media_type, x.digest, x.path.stat().st_size) for x in stack],
            "annotations": {manifests.BUILT_MARK: "true"},
        }
    )


def _encoded(document: Mapping[str, object]) -> bytes:
    return json.dumps(document, sort_keys=True).encode()
