"""The availability zone of each new node."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping

from k8s_containerized_driver.spec.cluster import ClusterSpec, Group
from k8s_containerized_driver.spec.labels_and_taints import value_for


def for_new_nodes(
    spec: ClusterSpec, group: Group, existing: Mapping[int, Mapping[str, object]]
) -> Iterator[dict[str, object]]:
    """Yield the properties that put each node in the zone with the fewest of its group's nodes.

    `existing` has the properties of the members that the group keeps, by index.
    """
    wanted = spec.labels.availability_zones or (spec.labels.availability_zone,)
    zones = [each for each in wanted if each in spec.looked_up.usable_zones] or wanted
    counts = Counter(each.get("zone") for i, each in existing.items() if i not in group.leaving)
    while True:
        zone = min(zones, key=counts.__getitem__)
        counts[zone] += 1
        # An admin may write ZONE:HOST.
        yield {"zone": zone, "zone_label": value_for(zone.partition(":")[0])} if zone else {}
