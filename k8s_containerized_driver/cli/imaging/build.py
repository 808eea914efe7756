"""Building a system container image, by adding one layer to a base image."""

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
    """Return the binaries that the wanted images need, by name."""
    chosen = [recipes.RECIPES[image.name] for image in wanted]
    found: dict[str, Binary] = {}
    for source, path in sources.items():
        names = [name for recipe in chosen if recipe.source == source for name in recipe.programs]
        found |= binaries.find(path, names, scratch / source.option)
    if len(architectures := sorted({binary.architecture for binary in found.values()})) > 1:
        raise Refused(f"The binaries are for {' and '.join(architectures)}; build one at a time.")
    return found


def check_versions(wanted: Sequence[Image], programs: Mapping[str, Binary]) -> list[str]:
    """Refuse a Kubernetes binary whose version differs from its image tag. Return warnings."""
    warnings = []
    for image in wanted:
        if recipes.RECIPES[image.name].source != recipes.KUBERNETES:
            continue
        versions = binaries.kubernetes_versions(programs[image.name])
        if not versions:
            warnings.append(f"The binary {image.name} shows no version; assuming {image.tag}.")
        elif image.tag.partition("-")[0] not in versions:
            raise Refused(
                f"The binary {image.name} is {' or '.join(sorted(versions))}, but kube_tag is "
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
        """Return the architecture of the given binaries, or this machine's if there are none."""
        host = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
        return next((binary.architecture for binary in self.programs.values()), host)

    def build(self, image: Image, directory: Path) -> str:
        """Write the image's tarball into the directory, and return the image's digest."""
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
            all_layers = [*base.layers, bases.Layer(path, bases.LAYER, digest, digest)]
            config = _config(recipe, image, architecture, all_layers)
            (content / manifests.digest(config).partition(":")[2]).write_bytes(config)
            manifest = _manifest(config, all_layers)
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
        if base.programs is not None and (missing := [n for n in needs if n not in base.programs]):
            raise DriverError(
                f"it needs {', '.join(missing)}, which the base {name or recipes.NO_BASE} lacks. "
                f"Give --base {recipe.name}=IMAGE."
            )
        return base


def _config(
    recipe: recipes.Recipe, image: Image, architecture: str, all_layers: Sequence[bases.Layer]
) -> bytes:
    """Return the image's OCI config. It has no date, so the same inputs give the same digest."""
    labels = {"name": image.name, "version": image.tag}
    labels |= {} if recipe.pod_user else {"atomic.type": "system"}
    user = {"User": recipe.pod_user} if recipe.pod_user else {}
    entrypoint = {"Entrypoint": [recipe.entrypoint]} if recipe.entrypoint else {}
    return _encoded(
        {
            "architecture": architecture,
            "os": "linux",
            "config": {"Env": [PATH], "Labels": labels, **entrypoint, **user},
            "rootfs": {"type": "layers", "diff_ids": [layer.diff_id for layer in all_layers]},
        }
    )


def _manifest(config: bytes, all_layers: Sequence[bases.Layer]) -> bytes:
    def descriptor(media_type: str, digest: str, size: int) -> dict[str, object]:
        return {"mediaType": media_type, "digest": digest, "size": size}

    config_type = f"{bases.OCI}.config.v1+json"
    return _encoded(
        {
            "schemaVersion": 2,
            "mediaType": f"{bases.OCI}.manifest.v1+json",
            "config": descriptor(config_type, manifests.digest(config), len(config)),
            "layers": [
                descriptor(x.media_type, x.digest, x.path.stat().st_size) for x in all_layers
            ],
            "annotations": {manifests.BUILT_ANNOTATION: "true"},
        }
    )


def _encoded(document: Mapping[str, object]) -> bytes:
    return json.dumps(document, sort_keys=True).encode()
