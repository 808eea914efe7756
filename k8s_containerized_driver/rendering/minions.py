"""kube_minions: a template that lists a group's workers, each as it was born."""

from __future__ import annotations

import datetime
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from k8s_containerized_driver.rendering import archive, assets, credentials, roles
from k8s_containerized_driver.rendering.birth import Birth
from k8s_containerized_driver.rendering.definitions import TemplateDefinition
from k8s_containerized_driver.spec import names
from k8s_containerized_driver.spec.cluster import ClusterSpec

FILE = "kube_minions.yaml"
# A member that is starting holds two of a Heat worker's 64 threads. If all were let start
# at once, a large group's parents could take every thread and wait for ever on their children.
LANES = 20


@dataclass(frozen=True)
class Member:
    index: int
    template: str
    properties: Mapping[str, object]


@dataclass(frozen=True)
class Newborn:
    members: tuple[Member, ...]
    files: Mapping[str, str]
    example_user_data: str


def bear(
    spec: ClusterSpec,
    definition: TemplateDefinition,
    authority: credentials.Authority,
    indexes: range,
    now: datetime.datetime,
) -> Newborn:
    birth = Birth.of(spec, definition, roles.WORKER, authority.certificate, now)
    signer = credentials.JoinSigner(
        authority, now, datetime.timedelta(minutes=spec.timeout_minutes)
    )
    stem = f"kubeminion-{indexes.start}" if indexes.start else "kubeminion"

    def secrets_of(name: str) -> str:
        return archive.pack(signer.for_worker(name), private=True)

    first = names.worker(spec.prefix, indexes.start)
    example = birth.example_user_data(first, secrets_of(first))
    members = []
    for index in indexes:
        name = names.worker(spec.prefix, index)
        properties = birth.properties(name, spec.workers) | {"credentials": secrets_of(name)}
        members.append(Member(index, f"{stem}.yaml", properties))
    return Newborn(tuple(members), birth.files("kubeminion.yaml.j2", stem), example)


def render(members: Iterable[Member]) -> str:
    return assets.render("kube_minions.yaml.j2", members=list(members), lanes=LANES)
