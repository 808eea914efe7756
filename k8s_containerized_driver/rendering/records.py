"""What the driver keeps in stacks' parameters for later operations. docs/formats.rst lists them."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.rendering.node.bundle import FORMAT_VERSION
from k8s_containerized_driver.spec import labels
from k8s_containerized_driver.spec.cluster import ClusterSpec


@dataclass(frozen=True)
class Shape:
    """What holds for a cluster's whole life."""

    fixed_labels: dict[str, str]
    node_range: str
    api_port: int
    floating_ips: bool
    load_balancer: bool
    # A keypair is one user's, and the next resize may be another's.
    ssh_keys: list[str]

    @classmethod
    def of(cls, spec: ClusterSpec) -> Shape:
        return cls(
            labels.fixed(spec.labels),
            str(spec.node_range),
            spec.api_port,
            spec.network.floating_ips,
            spec.load_balancer,
            list(spec.ssh_keys),
        )


@dataclass(frozen=True)
class GroupState:
    """What Heat was last asked to make of a group of workers."""

    count: int
    # No index is used twice, so no name is, nor a join certificate.
    next_index: int
    serial: int = 0
    labels: dict[str, str] = field(default_factory=dict)
    taints: list[dict[str, str]] = field(default_factory=list)
    # Taken off the group, and perhaps still on its Nodes.
    former_labels: list[str] = field(default_factory=list)
    former_taints: list[dict[str, str]] = field(default_factory=list)
    # The labels in which the group differed from its cluster when it was made.
    own_labels: dict[str, str] = field(default_factory=dict)

    @property
    def marks(self) -> tuple[dict[str, str], list[dict[str, str]]]:
        return self.labels, self.taints

    @classmethod
    def of(cls, spec: ClusterSpec, own_labels: Mapping[str, str] | None = None) -> GroupState:
        group = spec.workers
        return cls(
            count=group.count,
            next_index=group.count,
            labels=dict(group.node_labels),
            taints=[taint.as_object() for taint in group.node_taints],
            own_labels=dict(own_labels or {}),
        )


@dataclass(frozen=True)
class Upgraded:
    """What Magnum is to show once an upgrade's stack is complete."""

    kube_tag: str
    image: str
    # By the UUID of each group that the upgrade covers.
    group_labels: dict[str, dict[str, str]]
    # None for the upgrade of a node group.
    template: str | None = None
    cluster_labels: dict[str, str] | None = None


Record = TypeVar("Record", Shape, GroupState, Upgraded)
PARAMETERS: dict[type, str] = {Shape: "shape", GroupState: "group_state", Upgraded: "upgraded"}


def as_parameters(*records: Shape | GroupState | Upgraded) -> dict[str, object]:
    return {PARAMETERS[type(each)]: json.dumps(dataclasses.asdict(each)) for each in records}


def read(kind: type[Record], parameters: Mapping[str, str]) -> Record:
    found = parameters.get("format_version")
    if found != str(FORMAT_VERSION):
        raise Refused(
            f"The cluster's stack has format {found or 'none'}, and this driver knows format "
            f"{FORMAT_VERSION}. It was made by another driver, or by a newer release of this one."
        )
    return kind(**json.loads(parameters[PARAMETERS[kind]]))
