"""Which of a cluster's stacks is which. Names settle it, so a conductor's death loses none."""

from __future__ import annotations

from dataclasses import dataclass

from k8s_containerized_driver.clients.heat import Heat, StackState
from k8s_containerized_driver.clients.magnum_api import Cluster, NodeGroup
from k8s_containerized_driver.clock import now
from k8s_containerized_driver.spec import names


@dataclass(frozen=True)
class Stacks:
    """As they were at one moment, and without their parameters."""

    cluster: Cluster
    by_name: dict[str, StackState]

    @classmethod
    def of(cls, heat: Heat, cluster: Cluster) -> Stacks:
        found = heat.of_cluster(cluster.uuid, cluster.project_id)
        return cls(cluster, {stack.name: stack for stack in found})

    @property
    def prefix(self) -> str:
        return names.unique(self.cluster.name or "", self.cluster.uuid)

    @property
    def lock_name(self) -> str:
        return f"{self.prefix}.lock"

    @property
    def main(self) -> StackState | None:
        return self.by_name.get(self.prefix)

    @property
    def upgrade(self) -> StackState | None:
        found = (
            stack
            for name, stack in sorted(self.by_name.items(), reverse=True)
            if name.startswith(f"{self.prefix}.upgrade-") and stack.action != "DELETE"
        )
        return next(found, None)

    @property
    def credentials(self) -> list[StackState]:
        start = f"{self.prefix}.credential-"
        return [stack for name, stack in self.by_name.items() if name.startswith(start)]

    def name_for_credential(self) -> str:
        return f"{self.prefix}.credential-{now():%Y%m%d-%H%M%S}"

    def name_for_upgrade(self) -> str:
        return f"{self.prefix}.upgrade-{now():%Y%m%d-%H%M%S}"

    def of_group(self, group: NodeGroup) -> StackState | None:
        if group.is_default:
            return self.main
        cluster = self.cluster
        name = names.of_group(cluster.name or "", cluster.uuid, group.name or "", str(group.uuid))
        return self.by_name.get(name)
