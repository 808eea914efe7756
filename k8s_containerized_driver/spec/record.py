"""The cluster record: what a cluster is. Every operation starts from it.

Each stack stores the part of the record that it builds. docs/formats.rst lists the fields.
"""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Network
from typing import Any, TypeVar

from k8s_containerized_driver.spec import images, labels, labels_and_taints, names
from k8s_containerized_driver.spec.cluster import ClusterSpec, Group, Network, Site, Subnet
from k8s_containerized_driver.spec.labels import Labels

# The format of the stacks and of the nodes' files. Raise it only for a change that an older
# driver cannot ignore, and add a migration.
FORMAT_VERSION = 2

Section = TypeVar("Section", "Settings", "GroupRecord", "ClusterRecord")


@dataclass(frozen=True)
class Settings:
    """What a node group's nodes run. Only an upgrade changes the settings."""

    # The number of upgrades that have led to these settings.
    generation: int
    # The UUID of the cluster template.
    template: str
    # The name or ID of the image for new servers.
    image: str
    # The labels that were asked for and understood. The next upgrade starts from these.
    labels: dict[str, str]
    # The value of every label, with all defaults filled in.
    effective_labels: dict[str, str]

    @classmethod
    def of(
        cls, generation: int, template: str, image: str, given: Mapping[str, str], parsed: Labels
    ) -> Settings:
        """Return settings without unknown labels, so that a later driver does not apply them."""
        known = {name: text for name, text in given.items() if name in labels.DECLARED}
        return cls(generation, template, image, known, labels.spell_all(images.with_tags(parsed)))

    @property
    def kube_tag(self) -> str:
        return self.effective_labels["kube_tag"]

    def is_on(self, switch: str) -> bool:
        return self.effective_labels[switch] == "true"


@dataclass(frozen=True)
class GroupRecord:
    """A node group of masters or of workers, as Heat was last asked to build it."""

    uuid: str
    name: str
    role: str
    is_default: bool
    flavor: str
    settings: Settings
    count: int
    # No index is used twice, so no node name or join certificate is either.
    next_index: int
    node_labels: dict[str, str] = field(default_factory=dict)
    node_taints: list[dict[str, str]] = field(default_factory=list)
    # These were taken off the group, and may still be on its Nodes.
    former_labels: list[str] = field(default_factory=list)
    former_taints: list[dict[str, str]] = field(default_factory=list)
    # What the group chose for itself. An upgrade does not replace these with the cluster's.
    own_labels: dict[str, str] = field(default_factory=dict)
    has_own_image: bool = False
    # A template's new flavor, which waits for an upgrade that replaces the servers.
    next_flavor: str = ""
    # The masters' indexes, once a resize has changed them. Workers are listed in their template.
    members: list[int] = field(default_factory=list)
    # The indexes of the members that an unfinished resize or replacement is to remove.
    leaving: list[int] = field(default_factory=list)
    # Whether a resize of the masters has begun to change the cluster, and is unfinished.
    is_resizing: bool = False
    # The workers that a change of several stacks has drained, and has yet to remove.
    drained: list[int] = field(default_factory=list)
    # The name of the stack that takes new workers, if that is not the group's first.
    open_stack: str = ""
    # Counts the changes of a group of workers. Of its stacks' records, the highest applies.
    serial: int = 0

    @property
    def master_indexes(self) -> list[int]:
        return self.members or list(range(self.count))

    @classmethod
    def new(cls, uuid: str, group: Group, settings: Settings) -> GroupRecord:
        return cls(
            uuid=uuid,
            name=group.name,
            role=group.role,
            is_default=group.uuid is None,
            flavor=group.flavor,
            settings=settings,
            count=group.count,
            next_index=group.count,
            node_labels=dict(group.node_labels),
            node_taints=[taint.as_object() for taint in group.node_taints],
        )

    def as_spec(self) -> Group:
        return Group(
            name=self.name,
            count=self.count,
            image=self.settings.image,
            flavor=self.flavor,
            role=self.role,
            uuid=None if self.is_default else self.uuid,
            node_labels=self.node_labels,
            node_taints=labels_and_taints.taints(self.node_taints),
            members=tuple(self.members),
            leaving=tuple(self.leaving),
        )


@dataclass(frozen=True)
class ClusterRecord:
    """What is fixed for a cluster's whole life."""

    uuid: str
    name: str
    project_id: str
    timeout_minutes: int
    external_network: str | None
    # These two are None if the cluster's stack makes the network.
    network: str | None
    subnet: str | None
    node_range: str
    api_port: int
    floating_ips: bool
    load_balancer: bool
    # A keypair belongs to one user, and another user may ask for the next resize.
    ssh_keys: list[str]

    @classmethod
    def of(cls, spec: ClusterSpec) -> ClusterRecord:
        existing = spec.network.existing
        return cls(
            uuid=spec.uuid,
            name=spec.name,
            project_id=spec.project_id,
            timeout_minutes=spec.timeout_minutes,
            external_network=spec.network.external_id,
            network=existing.network_id if existing else None,
            subnet=existing.id if existing else None,
            node_range=str(spec.node_range),
            api_port=spec.api_port,
            floating_ips=spec.network.floating_ips,
            load_balancer=spec.load_balancer,
            ssh_keys=list(spec.ssh_keys),
        )


@dataclass(frozen=True)
class Record:
    cluster: ClusterRecord
    # By UUID.
    groups: dict[str, GroupRecord]

    @classmethod
    def new(
        cls, spec: ClusterSpec, settings: Settings, masters_uuid: str, workers_uuid: str
    ) -> Record:
        masters = dataclasses.replace(spec.masters, role="master")
        return cls(ClusterRecord.of(spec), {}).with_groups(
            GroupRecord.new(masters_uuid, masters, settings),
            GroupRecord.new(workers_uuid, spec.workers, settings),
        )

    @property
    def masters(self) -> GroupRecord:
        return next(each for each in self.groups.values() if each.role == "master")

    @property
    def default_workers(self) -> GroupRecord:
        workers = (each for each in self.groups.values() if each.role != "master")
        return next(each for each in workers if each.is_default)

    def with_groups(self, *groups: GroupRecord) -> Record:
        return Record(self.cluster, self.groups | {each.uuid: each for each in groups})

    def part_for(self, group: GroupRecord) -> Record:
        """Return what the group's stack stores. The two default groups share a stack."""
        sharing = [self.masters, self.default_workers] if group.is_default else []
        return Record(self.cluster, {}).with_groups(*sharing, group)

    def upgraded_by(self, upgrades: Iterable[Record]) -> Record:
        """Return the record with the settings of completed upgrades, where those are newer."""
        groups = dict(self.groups)
        for new in (each for upgrade in upgrades for each in upgrade.groups.values()):
            old = groups.get(new.uuid)
            if old and new.settings.generation > old.settings.generation:
                groups[new.uuid] = dataclasses.replace(
                    old, settings=new.settings, flavor=new.flavor, next_flavor=new.next_flavor
                )
        return Record(self.cluster, groups)

    def stack_name(self, group: GroupRecord) -> str:
        own = self.cluster
        if group.is_default:
            return names.unique(own.name, own.uuid)
        return names.of_group(own.name, own.uuid, group.name, group.uuid)

    def as_spec(self, group: GroupRecord, site: Site) -> ClusterSpec:
        """Return the checked spec for an operation on a group of workers."""
        own = self.cluster
        existing = None
        if own.subnet and own.network:
            existing = Subnet(own.subnet, own.network, IPv4Network(own.node_range))
        others = [g for g in self.groups.values() if g.role != "master" and g.uuid != group.uuid]
        return ClusterSpec(
            uuid=own.uuid,
            project_id=own.project_id,
            name=own.name,
            # The rollout looks up the image, and with it the os_distro, if it makes servers.
            os_distro="",
            labels=labels.read_all(group.settings.effective_labels),
            network=Network(own.external_network, existing, (), own.floating_ips),
            masters=self.masters.as_spec(),
            workers=group.as_spec(),
            site=site,
            ssh_keys=tuple(own.ssh_keys),
            api_port=own.api_port,
            timeout_minutes=own.timeout_minutes,
            load_balancer=own.load_balancer,
            other_workers=sum(each.count for each in others),
            other_groups_enforce_policies=any(
                each.settings.is_on("network_policy_enabled") for each in others
            ),
        )

    def to_json(self) -> str:
        return json.dumps(dataclasses.asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Record:
        """Fields that a newer driver has added are ignored."""
        stored = json.loads(text)
        groups = {
            uuid: _known(GroupRecord, fields | {"settings": _settings(fields["settings"])})
            for uuid, fields in stored["groups"].items()
        }
        return cls(_known(ClusterRecord, stored["cluster"]), groups)


def _settings(stored: dict[str, Any]) -> Settings:
    effective = labels.completed(stored["effective_labels"])
    return _known(Settings, stored | {"effective_labels": effective})


def _known(section: type[Section], stored: Mapping[str, Any]) -> Section:
    fields = {each.name for each in dataclasses.fields(section)}
    return section(**{name: value for name, value in stored.items() if name in fields})
