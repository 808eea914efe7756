"""Reading an image's manifest or manifest list."""

from __future__ import annotations

import hashlib

# An annotation on the images that `images build` makes.
BUILT_ANNOTATION = "org.openstack.magnum.k8s-containerized.built"


def digest(manifest: bytes) -> str:
    return "sha256:" + hashlib.sha256(manifest).hexdigest()


def is_built(manifest: bytes) -> bool:
    return f'"{BUILT_ANNOTATION}"'.encode() in manifest
