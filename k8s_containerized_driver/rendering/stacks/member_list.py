"""kube_minions: a template that lists a group's workers, each as it was born."""

from __future__ import annotations

import datetime
import itertools
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

import yaml

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.rendering import archive, assets
from k8s_containerized_driver.rendering.node import credentials, roles
from k8s_containerized_driver.rendering.node.definitions import TemplateDefinition
from k8s_containerized_driver.rendering.stacks.node_template import NodeTemplate
from k8s_containerized_driver.spec import names
from k8s_containerized_driver.spec.cluster import USE_GROUPS, ClusterSpec

FILE = "kube_minions.yaml"
# A member that is starting holds two of a Heat worker's 64 threads. If all were let start
# at once, a large group's parents could take every thread and wait for ever on their children.
LANES = 20
# The most that a root stack has besides its workers. That counts the jobs of two resizes,
# since Heat makes the new ones before it removes the old.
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
) -> NewMembers:
    if indexes:
        _check_room(spec, len(indexes), len(existing))
    birth = NodeTemplate.of(spec, definition, roles.WORKER, authority.certificate, now)
    signer = credentials.JoinSigner(
        authority, now, datetime.timedelta(minutes=spec.timeout_minutes)
    )
    # Heat keeps every file that a stack was ever given, so a name that has come free is reused.
    taken = {member.template for member in existing}
    stems = (f"kubeminion-{number}" if number else "kubeminion" for number in itertools.count())
    stem = next(stem for stem in stems if f"{stem}.yaml" not in taken)

    def secrets_of(name: str) -> str:
        return archive.pack(signer.for_worker(name), private=True)

    first = names.worker(spec.worker_prefix, indexes.start)
    example = birth.example_user_data(first, secrets_of(first))
    members = []
    for position, index in enumerate(indexes):
        name = names.worker(spec.worker_prefix, index)
        properties = birth.properties(name, spec.workers, position)
        properties["credentials"] = secrets_of(name)
        members.append(Member(index, f"{stem}.yaml", properties))
    return NewMembers(tuple(members), birth.files("kubeminion.yaml.j2", stem), example)


def _check_room(spec: ClusterSpec, born: int, existing: int) -> None:
    """Heat would find out only when it comes to the worker that is one too many."""
    limit = spec.site.resource_limit
    each = 5 + spec.network.floating_ips + bool(spec.labels.boot_volume_size)
    most = max((limit - OTHER_RESOURCES - RESOURCES_PER_MASTER * spec.masters.count) // each, 0)
    if limit < 0:
        return
    room = (
        f"Heat's limit of {limit} resources to a stack leaves room for {most} such workers "
        "in a group."
    )
    if spec.workers.count > most:
        raise Refused(f"The node count is {spec.workers.count}, but {room} {USE_GROUPS}")
    if existing + born > most:
        raise Refused(
            f"New workers are made before old ones are deleted, which makes {existing + born}, but "
            f"{room} Resize to {spec.workers.count - born} first, and then grow."
        )


def is_member(resource_name: str) -> bool:
    return resource_name.isdecimal()


def render(members: Iterable[Member]) -> str:
    return assets.render("kube_minions.yaml.j2", members=list(members), lanes=LANES)


def parse(text: str) -> list[Member]:
    """The members that `render` was given, by this driver or by an earlier one."""
    return [
        Member(
            int(index),
            resource["type"],
            {key: value for key, value in resource["properties"].items() if key != "placement"},
        )
        for index, resource in yaml.safe_load(text)["resources"].items()
        if is_member(index)
    ]
