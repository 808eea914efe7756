"""The commands that go on with a change that has stopped, as sentences for a status.

Magnum refuses an upgrade or a rotation of a cluster that is UPDATE_FAILED, before it calls the
driver. It takes a resize, which clears that status.
"""

from __future__ import annotations

import shlex

from k8s_containerized_driver.spec.record import GroupRecord


def finish_resize(cluster_uuid: str, masters: GroupRecord) -> str:
    command = _resize(cluster_uuid, masters)
    return f"A resize of the masters is unfinished. Finish it first, with `{command}`."


def upgrade_again(cluster_uuid: str, workers: GroupRecord, template: str) -> str:
    option = "" if workers.is_default else f"--nodegroup {shlex.quote(workers.name)} "
    return (
        f"To try again, run `{_resize(cluster_uuid, workers)}`, and when that is "
        f"complete, `openstack coe cluster upgrade {option}{cluster_uuid} {template}`."
    )


def rotate_again(cluster_uuid: str, workers: GroupRecord) -> str:
    return (
        "A rotation of the CAs is unfinished, so the cluster takes no new node and no upgrade. "
        f"If it is UPDATE_FAILED, run `{_resize(cluster_uuid, workers)}`. "
        f"When it is complete, run `openstack coe ca rotate {cluster_uuid}`."
    )


def _resize(cluster_uuid: str, group: GroupRecord) -> str:
    name = shlex.quote(group.name)
    return f"openstack coe cluster resize --nodegroup {name} {cluster_uuid} {group.count}"
