"""Names that suit Heat, Nova, DNS and Kubernetes alike, from any that Magnum accepts."""

from __future__ import annotations

import re

SLUG_LENGTH = 20


def unique(name: str, uuid: str) -> str:
    """Short, because other tools add to a node's name and must stay under 63 characters."""
    slug = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")
    if not slug[:1].isalpha():
        slug = f"k8s-{slug}"
    return f"{slug[:SLUG_LENGTH].rstrip('-')}-{uuid[:8].lower()}"


def master(prefix: str, index: int | str) -> str:
    return f"{prefix}-master-{index}"


def worker(prefix: str, index: int | str) -> str:
    return f"{prefix}-node-{index}"
