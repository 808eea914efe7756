"""The template kube_minions, which lists a group's workers with their original properties."""

from __future__ import annotations

import datetime
import itertools
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from types import MappingProxyType

import yaml

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.rendering import archive, assets
from k8s_containerized_driver.rendering.node import credentials, roles
from k8s_containerized_driver.rendering.node.definitions import TemplateDefinition
from k8s_containerized_driver.rendering.stacks import zones
from k8s_containerized_driver.rendering.stacks.node_template import NodeTemplate
from k8s_containerized_driver.spec import names
from k8s_containerized_driver.spec.cluster import USE_GROUPS, ClusterSpec

FILE = "kube_minions.yaml"
TEMPLATE = "kubeminion.yaml.j2"
# How many members start at once. Each holds two of a Heat worker's 64 threads, so without a limit a
# large group's parent stacks could take every thread and wait forever for their children.
LANES = 20
# The most resources that a root stack has besides its workers. This includes the jobs of two
# resizes, because Heat creates the new jobs before it removes the old ones.
OTHER_RESOURCES, RESOURCES_PER_MASTER = 31, 17


@dataclass(frozen=True)
class Member:
    index: int
    template: str
    properties: Mapping[str, object]


@dataclass(frozen=True)
class NewMembers:
    members: tuple[Member, ...]
    files: Mapping[str, str]
    example_user_data: str


def new_members(
    spec: ClusterSpec,
    definition: TemplateDefinition,
    authority: credentials.Authority,
    indexes: range,
    now: datetime.datetime,
    existing: Collection[Member] = (),
    stack_files: Mapping[str, str] = MappingProxyType({}),
    kept: Collection[int] = (),
) -> NewMembers:
    """Return the workers with these indexes, and the files that they need.

    `stack_files` are the files that the stack has in Heat. No file of an existing member changes.
    """
    if indexes:
        _check_room(spec, len(indexes), len(existing))
    template = NodeTemplate.of(spec, definition, roles.WORKER, authority.certificate, now)
    signer = credentials.JoinSigner(
        authority, now, datetime.timedelta(minutes=spec.timeout_minutes)
    )
    stem = _file_stem(template, existing, stack_files)

    def secrets_of(name: str) -> str:
        return archive.pack(signer.for_worker(name), private=True)

    first = names.worker(spec.worker_prefix, indexes.start)
    example = template.example_user_data(first, secrets_of(first))
    staying = {each.index: each.properties for each in existing if each.index in kept}
    zone, members = zones.for_new_nodes(spec, spec.workers, staying), []
    for position, index in enumerate(indexes):
        name = names.worker(spec.worker_prefix, index)
        properties = template.properties(name, spec.workers, position) | next(zone)
        properties["credentials"] = secrets_of(name)
        members.append(Member(index, f"{stem}.yaml", properties))
    return NewMembers(tuple(members), template.files(TEMPLATE, stem), example)


def _file_stem(
    template: NodeTemplate, existing: Collection[Member], stack_files: Mapping[str, str]
) -> str:
    """Return the name for the new workers' files: that of identical files, or an unused one.

    Heat keeps every file that a stack was ever given, so each new name makes the stack larger.
    """
    in_use = {member.template.removesuffix(".yaml") for member in existing}
    for stem in sorted(in_use):
        if template.files(TEMPLATE, stem).items() <= stack_files.items():
            return stem
    stems = (f"kubeminion-{number}" if number else "kubeminion" for number in itertools.count())
    return next(stem for stem in stems if stem not in in_use)


def _check_room(spec: ClusterSpec, added: int, existing: int) -> None:
    """Refuse more workers than Heat's resource limit allows, before Heat creates any of them."""
    limit = spec.site.resource_limit
    per_worker = 5 + spec.network.floating_ips + bool(spec.labels.boot_volume_size)
    per_worker += len(spec.labels.extra_networks)
    max_workers = max(
        (limit - OTHER_RESOURCES - RESOURCES_PER_MASTER * spec.masters.count) // per_worker, 0
    )
    if limit < 0:
        return
    room = (
        f"Heat's limit of {limit} resources to a stack leaves room for {max_workers} such workers "
        "in a group."
    )
    if spec.workers.count > max_workers:
        raise Refused(f"The node count is {spec.workers.count}, but {room} {USE_GROUPS}")
    if existing + added > max_workers:
        raise Refused(
            f"New workers are made before old ones are deleted, which makes {existing + added}, "
            f"but {room} Resize to {spec.workers.count - added} first, and then grow."
        )


def is_member(resource_name: str) -> bool:
    return resource_name.isdecimal()


def render(members: Iterable[Member]) -> str:
    return assets.render("kube_minions.yaml.j2", members=list(members), lanes=LANES)


def parse(text: str) -> list[Member]:
    """Return the members in a template that this driver or an earlier one rendered."""
    return [
        Member(
            int(index),
            resource["type"],
            {key: value for key, value in resource["properties"].items() if key != "placement"},
        )
        for index, resource in yaml.safe_load(text)["resources"].items()
        if is_member(index)
    ]
