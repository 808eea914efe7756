"""A cluster's stacks, and the record that they hold. A stack's name tells what it is for."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from k8s_containerized_driver.clients.heat import Heat, StackState
from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.rendering.stacks import master_list
from k8s_containerized_driver.spec import migrations, names
from k8s_containerized_driver.spec.migrations import Row
from k8s_containerized_driver.spec.record import Record


@dataclass(frozen=True)
class Upgrade:
    stack: StackState
    # The node groups that it covers, with their new settings.
    record: Record


@dataclass(frozen=True)
class Stacks:
    cluster: Row
    groups: Sequence[Row]
    # The operator's defaults for labels, which the migration from format 1 needs.
    defaults: Mapping[str, str]
    by_name: dict[str, StackState]
    # The IDs that Magnum has and Heat does not show. Such a stack was purged, or is hidden from
    # the caller.
    unseen: frozenset[str]
    # The number of masters in a stack of format 1, whose parameters do not say.
    master_count: int = 0

    @classmethod
    def read(
        cls, heat: Heat, cluster: Row, groups: Sequence[Row], defaults: Mapping[str, str]
    ) -> Stacks:
        listed = heat.of_cluster(cluster["uuid"], cluster["project_id"])
        # An upgrade's stack is deleted after other stacks have taken over its record, so it is
        # read before them.
        listed.sort(key=lambda each: names.UPGRADE not in each.name)
        # Also read the IDs that Magnum has: Heat's list is empty if the project is hidden.
        stored = [row["stack_id"] for row in (cluster, *groups) if row["stack_id"]]
        found = {each: heat.get(each) for each in dict.fromkeys([*(s.id for s in listed), *stored])}
        stacks = cls(
            cluster,
            groups,
            defaults,
            {each.name: each for each in found.values() if each and not each.is_deleted},
            frozenset(each for each in stored if not found[each]),
        )
        if not stacks.main or "shape" not in stacks.main.parameters:
            return stacks
        resources = heat.template(stacks.main)["resources"]
        count = sum(name.startswith(master_list.SERVER) for name in resources)
        return dataclasses.replace(stacks, master_count=count)

    @property
    def main_name(self) -> str:
        return names.unique(self.cluster["name"] or "", self.cluster["uuid"])

    @property
    def main(self) -> StackState | None:
        return self.by_name.get(self.main_name)

    def of_kind(self, kind: str) -> list[StackState]:
        """Return the stacks of jobs of that kind, oldest first."""
        found = (self.by_name[name] for name in sorted(self.by_name))
        return [each for each in found if each.name.startswith(self.main_name + kind)]

    @property
    def unfinished_rotation(self) -> StackState | None:
        """The last rotation of the CAs, if it runs or has failed."""
        last = self.of_kind(names.ROTATION)[-1:]
        return next(
            (each for each in last if each.action == "CREATE" and each.state != "COMPLETE"), None
        )

    def all_of_group(self, group_uuid: str) -> list[StackState]:
        """Return the group's first stack, and then those in which a group of workers has grown."""
        if not (first := self.of_group(group_uuid)):
            return []
        is_master = any(r["uuid"] == group_uuid and r["role"] == "master" for r in self.groups)
        later = (
            name for name in sorted(self.by_name) if name.startswith(first.name + names.WORKERS)
        )
        return [first, *([] if is_master else map(self.by_name.__getitem__, later))]

    def of_group(self, group_uuid: str) -> StackState | None:
        """Return the group's first stack."""
        row = next((each for each in self.groups if each["uuid"] == group_uuid), None)
        return self.by_name.get(stack_name(self.cluster, row)) if row else None

    @functools.cached_property
    def record(self) -> Record:
        """The whole record. An upgrade counts from the moment that its stack is complete."""
        complete = (each.record for each in self.upgrades if each.stack.state == "COMPLETE")
        return self._stored.upgraded_by(complete)

    @functools.cached_property
    def upgrades(self) -> list[Upgrade]:
        return [
            Upgrade(stack, self._reader.of_upgrade(stack.parameters, self._stored))
            for stack in self.of_kind(names.UPGRADE)
            if stack.action != "DELETE"
        ]

    def is_needed_by_record(self, upgrade: Upgrade) -> bool:
        """Return whether deleting the upgrade's stack would lose settings of the record."""
        others = [each for each in self.upgrades if each is not upgrade]
        complete = (each.record for each in others if each.stack.state == "COMPLETE")
        return self._stored.upgraded_by(complete) != self.record

    @functools.cached_property
    def _stored(self) -> Record:
        defaults = [row for row in self.groups if row["is_default"]]
        record = self._reader.of_groups(self._reader.main_stack, defaults)
        for row in self.groups:
            if not row["is_default"] and (stack := self.of_group(row["uuid"])):
                part = self._reader.of_groups(stack.parameters, [row])
                record = record.with_groups(*part.groups.values())
            for later in self.all_of_group(row["uuid"])[1:]:
                group = self._reader.of_groups(later.parameters, [row]).groups[row["uuid"]]
                if group.serial > record.groups[group.uuid].serial:
                    record = record.with_groups(group)
        return record

    @functools.cached_property
    def _reader(self) -> migrations.Reader:
        if not self.main:
            raise Refused("The cluster has no stack, and can only be deleted.")
        return migrations.Reader(
            self.cluster, self.groups, self.main.parameters, self.defaults, self.master_count
        )


def stack_name(cluster: Row, group: Row) -> str:
    if group["is_default"]:
        return names.unique(cluster["name"] or "", cluster["uuid"])
    return names.of_group(
        cluster["name"] or "", cluster["uuid"], group["name"] or "", group["uuid"]
    )
