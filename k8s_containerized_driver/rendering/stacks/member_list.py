"""The templates that list a stack's workers with their original properties, one for each shard."""

from __future__ import annotations

import datetime
import itertools
import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType

import yaml

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.rendering import archive, assets
from k8s_containerized_driver.rendering.node import credentials, roles
from k8s_containerized_driver.rendering.node.definitions import TemplateDefinition
from k8s_containerized_driver.rendering.stacks import gate, plain_server, shards, zones
from k8s_containerized_driver.rendering.stacks.node_template import NodeTemplate
from k8s_containerized_driver.spec import membership, names
from k8s_containerized_driver.spec.cluster import MAX_GROUP_SIZE, USE_GROUPS, ClusterSpec

FILE = shards.file(0)
TEMPLATE = "kubeminion.yaml.j2"
# How many servers Nova builds at once. A plain server holds one of a Heat worker's 64 threads until
# it is ACTIVE, and a nested one holds two. Three groups together thus leave threads for others.
LANES, NESTED_LANES = 16, 8
# The most resources that a root stack has besides its workers. This includes the jobs of two
# resizes, because Heat creates the new jobs before it removes the old ones.
OTHER_RESOURCES, RESOURCES_PER_MASTER = 43, 19


@dataclass(frozen=True)
class Member:
    index: int
    # The name of a nested template, or the type of a plain server.
    template: str
    properties: Mapping[str, object]
    shard: int = 0

    @property
    def is_nested(self) -> bool:
        return self.template != plain_server.TYPE

    @property
    def build(self) -> membership.Build:
        return membership.Build(*(gate.value_of(self.properties[k]) for k in ("image", "flavor")))

    @property
    def zone(self) -> object:
        return self.properties.get("zone" if self.is_nested else "availability_zone")

    @property
    def common_properties(self) -> dict[str, object]:
        """The properties that other members may have too."""
        placement = {"placement": {"get_param": "placement"}} if self.is_nested else {}
        own = ("name", "user_data", "credentials")
        return placement | {key: each for key, each in self.properties.items() if key not in own}

    @property
    def files(self) -> set[str]:
        named = re.findall(r'"get_file": "([\w.-]+)"', json.dumps(self.properties))
        return {*named, *([self.template] if self.is_nested else [])}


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
    handle: str = "",
    others: Collection[membership.Member] = (),
) -> NewMembers:
    """Return the workers with these indexes, and the files that they need.

    `stack_files` are the files that the stack has in Heat. No file of an existing member changes.
    A worker reports a failed boot to the resource `handle` of its root stack. `others` are the
    workers in the group's other stacks.
    """
    if indexes:
        _check_room(spec, len(indexes), existing, len(others))
    template = NodeTemplate.of(spec, definition, roles.WORKER, authority.certificate, now)
    signer = credentials.JoinSigner(
        authority, now, datetime.timedelta(minutes=spec.timeout_minutes)
    )
    is_plain = plain_server.is_enough(spec)

    def shared_files(stem: str) -> dict[str, str]:
        return plain_server.files(template, stem) if is_plain else template.files(TEMPLATE, stem)

    def secrets_of(name: str) -> str:
        return archive.pack(signer.for_worker(name), private=True)

    in_use = {name for member in existing for name in member.files}
    stem = _file_stem(shared_files, in_use, stack_files)
    first = names.worker(spec.worker_prefix, indexes.start)
    example = template.example_user_data(first, secrets_of(first))
    staying = {each.index: {"zone": each.zone} for each in existing if each.index in kept}
    staying |= {each.index: {"zone": each.zone} for each in others}
    zone, members, files = zones.for_new_nodes(spec, spec.workers, staying), [], shared_files(stem)
    shard = shards.for_new_workers(each.shard for each in existing if each.index in kept)
    for position, (index, own) in enumerate(zip(indexes, _unused("worker", in_use))):
        name = names.worker(spec.worker_prefix, index)
        given = template.properties(name, spec.workers, position) | next(zone) | {"handle": handle}
        if is_plain:
            files[own] = plain_server.own_file(template, given, secrets_of(name))
            properties = plain_server.properties(template, given, stem, own)
            members.append(Member(index, plain_server.TYPE, properties, next(shard)))
        else:
            files[own] = secrets_of(name)
            given |= {"credentials": {"get_file": own}, "stack": {"get_param": ["shared", "stack"]}}
            # Without an image, Heat looks nothing up for a nested stack.
            given["image"] = gate.behind(given["image"])
            members.append(Member(index, f"{stem}.yaml", given, next(shard)))
    return NewMembers(tuple(members), files, example)


def _file_stem(
    files_of: Callable[[str], Mapping[str, str]], in_use: set[str], stack_files: Mapping[str, str]
) -> str:
    """Return a name for the files that new workers share: that of identical ones, or a new one."""
    stems = {name.rpartition(".")[0] for name in in_use} - {""}
    identical = (each for each in sorted(stems) if files_of(each).items() <= stack_files.items())
    return next(itertools.chain(identical, _unused("kubeminion", stems)))


def _unused(start: str, in_use: set[str]) -> Iterator[str]:
    """Yield names for files. Heat keeps every file that a stack was given, so names are reused."""
    found = (f"{start}-{number}" if number else start for number in itertools.count())
    return (name for name in found if name not in in_use)


def _check_room(
    spec: ClusterSpec, added: int, existing: Collection[Member], elsewhere: int
) -> None:
    """Refuse more workers than Heat's resource limit allows, before Heat creates any of them."""
    limit = spec.site.resource_limit
    extras = spec.network.floating_ips + bool(spec.labels.boot_volume_size)
    nested = 3 + extras + len(spec.labels.extra_networks)
    per_worker = 1 if plain_server.is_enough(spec) else nested
    free = limit - OTHER_RESOURCES - RESOURCES_PER_MASTER * spec.masters.count
    free -= shards.RESOURCES * (min(free // per_worker, MAX_GROUP_SIZE) // shards.SIZE)
    # A worker of the first release also has a wait condition and its handle.
    used = sum(
        nested + 2 * ("timeout" in each.properties) if each.is_nested else 1 for each in existing
    )
    max_workers = elsewhere + len(existing) + max((free - used) // per_worker, 0)
    if limit < 0:
        return
    room = (
        f"Heat's limit of {limit} resources to a stack leaves room for {max_workers} such workers "
        "in a group."
    )
    if spec.workers.count > max_workers:
        raise Refused(f"The node count is {spec.workers.count}, but {room} {USE_GROUPS}")
    if (at_once := elsewhere + len(existing) + added) > max_workers:
        raise Refused(
            f"New workers are made before old ones are deleted, which makes {at_once}, "
            f"but {room} Resize to {spec.workers.count - added} first, and then grow."
        )


def is_member(resource_name: str) -> bool:
    return resource_name.isdecimal()


def render(
    members: Sequence[Member], others: Collection[membership.Member] = (), least: int = 1
) -> dict[str, str]:
    """Return the files of at least so many shards. `others` are in the group's other stacks."""
    count = max([least, *(each.shard + 1 for each in members)])
    lanes = NESTED_LANES if any(each.is_nested for each in members) else LANES
    elsewhere = {each.index: each.server for each in others if each.server}
    return {
        shards.file(number): assets.render(
            "kube_minions.yaml.j2",
            members=[each for each in members if each.shard == number],
            lanes=lanes,
            elsewhere={} if number else elsewhere,
            has_others=count > 1 and not number,
            gate=gate,
        )
        for number in range(count)
    }


def parse(files: Mapping[str, str]) -> list[Member]:
    """Return the members in the files of a stack that this driver or an earlier one rendered."""
    return [
        Member(
            int(index),
            resource["type"],
            {key: value for key, value in resource["properties"].items() if key != "placement"},
            number,
        )
        for number in shards.numbers_in(files)
        for index, resource in yaml.safe_load(files[shards.file(number)])["resources"].items()
        if is_member(index)
    ]
