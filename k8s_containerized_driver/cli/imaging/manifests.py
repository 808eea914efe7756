"""What is read from an image's manifest, or its list of manifests."""

from __future__ import annotations

import hashlib

# An annotation on the images that `images build` makes.
BUILT_MARK = "org.openstack.magnum.k8s-containerized.built"


def digest(manifest: bytes) -> str:
    return "sha256:" + hashlib.sha256(manifest).hexdigest()


def is_built(manifest: bytes) -> bool:
    return f'"{BUILT_MARK}"'.encode() in manifest
