"""Derives names that are valid in Heat, Nova, DNS and Kubernetes from any Magnum name."""

from __future__ import annotations

import re
from datetime import datetime

SLUG_LENGTH = 20
# A stack of jobs is named after the cluster's stack, with one of these and a time.
UPGRADE, CREDENTIAL, MASTERS = ".upgrade-", ".credential-", ".masters-"
ROTATION, KEYS = ".rotation-", ".keys-"
# A node group's later stacks are named after its first, with this and a number.
WORKERS = ".workers-"


def unique(name: str, uuid: str) -> str:
    """Return a short name prefix. Other tools extend node names, which must fit 63 characters."""
    return f"{_slug(name, SLUG_LENGTH)}-{uuid[:8].lower()}"


def of_group(cluster_name: str, cluster_uuid: str, name: str, uuid: str) -> str:
    """Return the name prefix of a node group that has its own stack."""
    cluster = f"{_slug(cluster_name, 12)}-{cluster_uuid[:8]}"
    return f"{cluster}-{_slug(name, 10)}-{uuid[:4]}".lower()


def of_jobs(prefix: str, kind: str, now: datetime) -> str:
    return f"{prefix}{kind}{now:%Y%m%d-%H%M%S}"


def _slug(name: str, length: int) -> str:
    slug = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")
    return (slug if slug[:1].isalpha() else f"k8s-{slug}")[:length].rstrip("-")


def master(prefix: str, index: int | str) -> str:
    return f"{prefix}-master-{index}"


def first_stack(stack_name: str) -> str:
    """Return the name of a node group's first stack, given that of any of its stacks."""
    return stack_name.partition(WORKERS)[0]


def worker(stack_name: str, index: int | str) -> str:
    return f"{first_stack(stack_name)}-node-{index}"
