"""A group's nodes, as its stack's outputs describe them."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Boot:
    """A node's report of its first boot."""

    # By the node's own clock.
    started_at: float
    # Each step's name and seconds.
    steps: tuple[tuple[str, float], ...]

    @property
    def ended_at(self) -> float:
        return self.started_at + sum(seconds for _, seconds in self.steps)


@dataclass(frozen=True)
class Node:
    index: int
    name: str
    server: str | None
    address: str | None
    floating_address: str | None
    kube_version: str | None
    boot: Boot | None = None

    @property
    def shown_address(self) -> str | None:
        return self.floating_address or self.address


def from_output(output: object) -> list[Node]:
    """Return the nodes in an output. A field may be missing, and a node's report may be invalid."""
    members = output.items() if isinstance(output, Mapping) else ()
    nodes = [
        Node(
            index=int(index),
            name=fields.get("name") or "",
            server=fields.get("server") or None,
            address=fields.get("address") or None,
            floating_address=fields.get("floating_address") or None,
            kube_version=reported_version(fields.get("report")),
            boot=reported_boot(fields.get("report")),
        )
        for index, fields in members
        if isinstance(fields, Mapping)
    ]
    return sorted(nodes, key=lambda node: node.index)


def reported_version(report: Any) -> str | None:
    """Return the Kubernetes version in the data of a wait condition that one node signalled."""
    try:
        (data,) = json.loads(report).values()
        version = data["kube_version"]
        return version if re.fullmatch(r"v[\w.+-]{1,60}", version) else None
    except (AttributeError, TypeError, ValueError, KeyError):
        return None


def reported_boot(report: Any) -> Boot | None:
    try:
        (data,) = json.loads(report).values()
        steps = tuple((name, float(seconds)) for name, seconds in data["steps"])
        boot = Boot(float(data["started_at"]), steps)
        named = all(re.fullmatch(r"[a-z0-9-]{1,40}", name) for name, _ in steps)
        timed = all(0 <= time < 2**33 for time in (boot.started_at, *(each for _, each in steps)))
        return boot if steps and named and timed else None
    except (AttributeError, TypeError, ValueError, KeyError, OverflowError):
        return None
