"""An upgrade: a stack of jobs for the servers that there are, each after the one before."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from k8s_containerized_driver.rendering import archive, records
from k8s_containerized_driver.rendering.node import bundle, roles
from k8s_containerized_driver.rendering.stacks import jobs
from k8s_containerized_driver.rendering.stacks.stack import TEMPLATE_VERSION, Stack
from k8s_containerized_driver.spec.cluster import ClusterSpec
from k8s_containerized_driver.spec.options import checks as option_checks

CHECK_WORKER = ("check-node", "trust-cloud", "trust-registries", "pull-images")
CHECK_MASTER = ("check-control-plane", *CHECK_WORKER)
CONTROL_PLANE = ("snapshot-etcd", "upgrade-control-plane")
NODE = ("check-masters-version", "drain-self", "upgrade-node", "wait-until-ready", "uncordon-self")
UNDO = ("roll-back", "uncordon-self")
ADD_ONS = ("apply-manifests", "wait-for-add-ons")
STEPS = (*CHECK_MASTER, *CONTROL_PLANE, *NODE, *UNDO, *ADD_ONS)

CHECK_SECONDS = 900
STAGE_SECONDS = 600


@dataclass(frozen=True)
class Plan:
    # Each node's server, by its name. There are no masters in a node group's upgrade.
    masters: Mapping[str, str]
    workers: Mapping[str, str]
    batch_size: int
    # What the masters last reported.
    masters_version: str
    result: records.Upgraded


def render(name: str, spec: ClusterSpec, ca_certificate: str, plan: Plan) -> Stack:
    resources: jobs.Resources = {}
    files = {}
    for role, servers in ((roles.MASTER, plan.masters), (roles.WORKER, plan.workers)):
        if servers:
            # It stays on the node in place of the bootstrap's, and so has all that that had.
            scripts = bundle.scripts(STEPS, role)
            packed = archive.pack(bundle.files(spec, role, ca_certificate) | scripts)
            files[f"{role.name}.bundle"] = packed
            resources[role.name] = jobs.config(f"{role.name}.bundle")
    seconds = 0
    after: list[str] = []
    for stage in _stages(spec, plan):
        for job in stage:
            resources |= dataclasses.replace(job, after=after).resources()
        after = [job.name for job in stage]
        seconds += max(job.timeout for job in stage)
    template = {
        "heat_template_version": TEMPLATE_VERSION,
        "description": "An upgrade of a cluster of Magnum's. The next operation deletes it.",
        "parameters": {
            name: {"type": "string"} for name in ("format_version", "upgraded", "warnings")
        },
        "resources": resources,
        "outputs": {"masters_reports": {"value": _reports(plan)}},
    }
    # Only a create refuses these, so that a cluster that has the flag can still be upgraded.
    elections = option_checks.leader_election_problems(spec.labels, len(plan.masters))
    warnings = " ".join((*spec.warnings, *elections))
    parameters = {"format_version": str(bundle.FORMAT_VERSION), "warnings": warnings}
    return Stack(
        name,
        timeout_minutes=seconds // 60 + 10,
        template=json.dumps(template),
        files=files,
        parameters={**parameters, **records.as_parameters(plan.result)},
    )


def _reports(plan: Plan) -> list[object]:
    reports: list[object] = [
        {"get_attr": [f"control_plane_{i}", "data"]} for i in range(len(plan.masters))
    ]
    return reports or [json.dumps({"masters": {"kube_version": plan.masters_version}})]


def _stages(spec: ClusterSpec, plan: Plan) -> Iterator[list[jobs.Job]]:
    checks = [
        jobs.Job("check_masters", "master", plan.masters, CHECK_MASTER, CHECK_SECONDS),
        jobs.Job("check_workers", "worker", plan.workers, CHECK_WORKER, CHECK_SECONDS),
    ]
    if plan.masters or plan.workers:
        yield [job for job in checks if job.servers]
    masters = _batches(plan.masters, 1)
    for number, one in enumerate(masters):
        name = f"control_plane_{number}"
        yield [jobs.Job(name, "master", one, CONTROL_PLANE, STAGE_SECONDS, undo=UNDO[:1])]
    # A master's kubelet waits with the workers', since it may call any of the API servers.
    seconds = STAGE_SECONDS + spec.labels.node_drain_timeout
    for role, batches in (("master", masters), ("worker", _batches(plan.workers, plan.batch_size))):
        for number, batch in enumerate(batches):
            job = jobs.Job(f"{role}s_{number}", role, batch, NODE, seconds, undo=UNDO)
            yield [dataclasses.replace(job, masters_reports=_reports(plan))]
    if masters:
        yield [jobs.Job("add_ons", "master", masters[0], ADD_ONS, STAGE_SECONDS)]


def _batches(servers: Mapping[str, str], size: int) -> list[dict[str, str]]:
    items = list(servers.items())
    return [dict(items[start : start + size]) for start in range(0, len(items), size)]
