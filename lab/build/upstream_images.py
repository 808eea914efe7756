"""For `up --upstream-images`: the driver's default images, mirrored with its own commands.

The lab has no route out, so they are saved as tarballs before it starts, and loaded afterwards.
"""

import re
from pathlib import Path

from k8s_containerized_driver.spec import addons
from lab import layout
from lab.build import images
from lab.build.cache import fingerprint
from lab.processes import progress, run

PATH = "upstream/"
LOOPBACK = re.compile(r"(localhost|127(\.\d+){3})(:\d+)?")


def save(magnum_venv: Path, prefix: str) -> None:
    """Save the images under `prefix`, or those of the public registries if it is empty."""
    host = prefix.partition("/")[0]
    source = [f"--from={prefix}"] if prefix else []
    source += [f"--insecure-registry={host}"] if LOOPBACK.fullmatch(host) else []
    with progress(f"Fetching the default images from {prefix or 'their public registries'}"):
        _images_command(magnum_venv, prefix, "save", *source)


def load(prefix: str) -> None:
    target = (f"--to={layout.REGISTRY}/{PATH}", f"--insecure-registry={layout.REGISTRY}")
    with progress("Loading the default images"):
        _images_command(layout.MAGNUM_VENV, prefix, "load", *target)


def _images_command(venv: Path, prefix: str, *arguments: str) -> None:
    tarballs = layout.DOWNLOADS / f"images-{fingerprint([prefix])[:8]}"
    # Skip the add-ons. The real controllers would call a metadata service, and are off by default.
    add_ons = ",".join(image.name for add_on in addons.ALL for image in add_on.images)
    add_ons += ",k8s-device-plugin"
    for tag in images.KUBE_TAGS:
        choice = (f"--labels=kube_tag={tag}", f"--skip={add_ons}", f"--dir={tarballs}")
        run(venv / "bin/k8s-containerized", "images", *arguments, *choice)
