"""A group of workers: its stack when it is new, and the change to that stack at a resize."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from k8s_containerized_driver.rendering import archive, assets, records
from k8s_containerized_driver.rendering.node import bundle, roles
from k8s_containerized_driver.rendering.stacks import jobs, member_list
from k8s_containerized_driver.rendering.stacks.stack import Stack
from k8s_containerized_driver.spec import labels_and_taints, names
from k8s_containerized_driver.spec.cluster import ClusterSpec

JOB_PREFIX = "job_"
JOB_BUNDLE = "job.bundle"
STEPS = DRAIN, SYNC, RESTART = "drain-leavers", "sync-nodes", "restart-autoscaler"
# For an agent to see its job, and for the API to answer.
START_SECONDS = 60
# Of several masters, one may still be trying after another has reported. It must stop soon, or it
# would apply an old list of nodes and labels after the next change.
SYNC_SECONDS = 180
LONE_MASTER_SYNC_SECONDS = 600


@dataclass(frozen=True)
class Change:
    state: records.GroupState
    members: Sequence[member_list.Member]
    # Those of the newborn.
    files: Mapping[str, str]
    # The masters that are up, with their servers. Without any, Kubernetes is not told.
    masters: Mapping[str, str]
    drain: bool
    sync: bool
    # Leaving nodes that there is no use in draining.
    dead: Sequence[str] = ()
    # All that the cluster has.
    group_names: Sequence[str] = ()
    restart_autoscaler: bool = False


def new(
    spec: ClusterSpec,
    newborn: member_list.NewMembers,
    placement: Mapping[str, object],
    state: records.GroupState,
) -> Stack:
    return Stack(
        name=spec.worker_prefix,
        timeout_minutes=spec.timeout_minutes,
        template=assets.render("nodegroup.yaml.j2"),
        files={**newborn.files, member_list.FILE: member_list.render(newborn.members)},
        parameters={
            "format_version": bundle.FORMAT_VERSION,
            "placement": placement,
            "affinity_policy": spec.site.affinity_policy,
            "warnings": " ".join(spec.warnings),
            **records.as_parameters(state),
        },
    )


def next_state(
    spec: ClusterSpec, old: records.GroupState, count: int, born: int, old_is_applied: bool
) -> records.GroupState:
    wanted = records.GroupState.of(spec)
    labels = [*old.labels, *([] if old_is_applied else old.former_labels)]
    taints = [*old.taints, *([] if old_is_applied else old.former_taints)]
    return dataclasses.replace(
        old,
        count=count,
        next_index=old.next_index + born,
        serial=old.serial + 1,
        labels=wanted.labels,
        taints=wanted.taints,
        former_labels=sorted(set(labels) - set(wanted.labels)),
        former_taints=[taint for taint in taints if taint not in wanted.taints],
    )


def changed(spec: ClusterSpec, template: Mapping[str, Any], change: Change) -> Stack:
    """`template` is the stack's own, so no server changes, whatever this driver would render."""
    resources = {
        name: resource
        for name, resource in template["resources"].items()
        if not name.startswith(JOB_PREFIX)
    }
    group = resources["kube_minions"]
    after = [name for name in group.get("depends_on", []) if not name.startswith(JOB_PREFIX)]
    files = {**change.files, member_list.FILE: member_list.render(change.members)}
    chosen = _jobs(spec, change) if change.masters else []
    for job in chosen:
        resources |= {job.config: jobs.config(JOB_BUNDLE), **job.resources()}
        after += [job.name] if DRAIN in job.steps else []
    if chosen:
        settings = assets.to_json(bundle.basic_settings(spec, roles.MASTER))
        files[JOB_BUNDLE] = archive.pack(bundle.scripts(STEPS) | {"settings.json": settings})
    resources["kube_minions"] = {**group, "depends_on": after}
    return Stack(
        name=spec.worker_prefix,
        timeout_minutes=spec.timeout_minutes + sum(job.timeout for job in chosen) // 60,
        template=json.dumps({**template, "resources": resources}),
        files=files,
        parameters=records.as_parameters(change.state),
    )


def _jobs(spec: ClusterSpec, change: Change) -> list[jobs.Job]:
    """Each has a fresh name, since Heat would not run one again that it has run."""
    prefix = f"{JOB_PREFIX}{change.state.serial}"
    known = ("next_index", "labels", "taints", "former_labels", "former_taints")
    group = {name: getattr(change.state, name) for name in known} | {
        "stem": names.worker(spec.worker_prefix, ""),
        "members": [member.index for member in change.members],
        "dead": list(change.dead),
        "cluster": spec.uuid[:8],
        "group_names": list(map(labels_and_taints.value_for, change.group_names)),
    }

    def job(name: str, step: str, seconds: int, *after: str) -> jobs.Job:
        return jobs.Job(
            name=f"{prefix}_{name}",
            config=f"{prefix}_config",
            servers=change.masters,
            steps=(step,),
            seconds=seconds,
            after=after,
            any_one=True,
            settings={"group": group},
        )

    drain = job("drain", DRAIN, START_SECONDS + spec.labels.node_drain_timeout)
    seconds = LONE_MASTER_SYNC_SECONDS if len(change.masters) == 1 else SYNC_SECONDS
    # A Node goes after its server, whose kubelet would otherwise register it again.
    sync = job("sync", SYNC, seconds, "kube_minions")
    # At once, since Magnum has the new count already, whatever becomes of the resize.
    restart = job("restart", RESTART, seconds)
    asked = ((drain, change.drain), (sync, change.sync), (restart, change.restart_autoscaler))
    return [each for each, wanted in asked if wanted]
