"""A group's nodes, as its stack's outputs describe them."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Node:
    index: int
    name: str
    server: str | None
    address: str | None
    floating_address: str | None
    kube_version: str | None

    @property
    def shown_address(self) -> str | None:
        return self.floating_address or self.address


def from_output(output: object) -> list[Node]:
    """Any part may be missing while a stack is unfinished, and a report is only a node's word."""
    members = output.items() if isinstance(output, Mapping) else ()
    nodes = [
        Node(
            index=int(index),
            name=fields.get("name") or "",
            server=fields.get("server") or None,
            address=fields.get("address") or None,
            floating_address=fields.get("floating_address") or None,
            kube_version=reported_version(fields.get("report")),
        )
        for index, fields in members
        if isinstance(fields, Mapping)
    ]
    return sorted(nodes, key=lambda node: node.index)


def reported_version(report: Any) -> str | None:
    """From the data of a wait condition that one node has signalled."""
    try:
        (data,) = json.loads(report).values()
        version = data["kube_version"]
        return version if re.fullmatch(r"v[\w.+-]{1,60}", version) else None
    except (AttributeError, TypeError, ValueError, KeyError):
        return None
