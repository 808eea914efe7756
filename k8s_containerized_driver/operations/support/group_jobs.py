"""What the jobs that drain and delete a group's Nodes know about the group."""

from __future__ import annotations

from collections.abc import Sequence

from k8s_containerized_driver.spec import labels_and_taints, names
from k8s_containerized_driver.spec.membership import Member
from k8s_containerized_driver.spec.record import GroupRecord, Record

# The time for an agent to see its job, and for the API to answer.
START_SECONDS = 60


def settings(
    record: Record, group: GroupRecord, members: Sequence[int], removed: Sequence[Member]
) -> dict[str, object]:
    """Return the setting `group`, which fragments/lib/group.sh reads."""
    name_of = names.master if group.role == "master" else names.worker
    return {
        "stem": name_of(record.stack_name(group), ""),
        "next_index": group.next_index,
        "members": list(members),
        "dead": [member.name for member in removed if member.down],
        "labels": group.node_labels,
        "taints": group.node_taints,
        "former_labels": group.former_labels,
        "former_taints": group.former_taints,
        "cluster": record.cluster.uuid[:8],
        "group_names": [labels_and_taints.value_for(each.name) for each in record.groups.values()],
    }
