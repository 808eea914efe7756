"""Renders a plan as one request to Heat. Heat keeps the order of the stages."""

from __future__ import annotations

import dataclasses
import datetime
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from k8s_containerized_driver.rendering import archive, assets
from k8s_containerized_driver.rendering.node import bundle, cloud_config, later_secrets, roles
from k8s_containerized_driver.rendering.node.credentials import Authorities
from k8s_containerized_driver.rendering.node.definitions import CLOUD_INIT, TemplateDefinition
from k8s_containerized_driver.rendering.stacks import cluster_stack, group_stack, jobs, master_list
from k8s_containerized_driver.rendering.stacks.stack import REVISION, TEMPLATE_VERSION, Stack
from k8s_containerized_driver.spec.plan import Plan
from k8s_containerized_driver.spec.record import FORMAT_VERSION

# In a node group's stack, the resources of the last update's jobs start with this.
JOB_PREFIX = "job_"
# The file with the steps of the masters' jobs, unless they bring a whole new bundle.
JOB_BUNDLE = "job.bundle"
FORMAT_1_PARAMETERS = ("shape", "group_state", "warnings")
JOBS_ONLY = {
    "heat_template_version": TEMPLATE_VERSION,
    "description": "Jobs for a Kubernetes cluster of Magnum's. Change it only through Magnum.",
    "parameters": {"format_version": {"type": "number"}},
    "resources": {},
}


@dataclass(frozen=True)
class Existing:
    """The stack that a plan updates, as Heat has it."""

    template: Mapping[str, Any]
    files: Mapping[str, str]
    # None for a stack of format 1.
    revision: int | None


@dataclass(frozen=True)
class Inputs:
    """What rendering needs beside the plan. Each plan uses only some of it."""

    request_id: str
    now: datetime.datetime
    authorities: Authorities
    definition: TemplateDefinition = CLOUD_INIT
    existing: Existing | None = None
    # For a further node group, if it is new or the masters have changed: the output
    # worker_placement of the cluster's stack.
    placement: Mapping[str, object] = field(default_factory=dict)
    logins: cloud_config.Logins | None = None
    # For a plan that adds masters: the logins and keys that jobs have brought since the create.
    later_secrets: Mapping[str, str] = field(repr=False, default_factory=dict)
    # The ID of the user who owns the logins.
    owner: str = ""


def render(plan: Plan, inputs: Inputs) -> Stack:
    stored = {"record": plan.record.to_json()} if plan.record else {"owner": inputs.owner}
    stack = _servers(plan, inputs)
    template = json.loads(stack.template) if plan.jobs or inputs.existing else None
    revision = (inputs.existing.revision or 0) + 1 if inputs.existing else 0
    parameters = {
        "format_version": FORMAT_VERSION,
        f"{REVISION}{revision}": inputs.request_id,
        **stored,
    }
    stack = dataclasses.replace(stack, parameters={**stack.parameters, **parameters})
    if template is None:
        return stack

    template["parameters"] = _declared(template["parameters"], stored, inputs.existing, revision)
    # Heat does not run a job again, so each update gives its jobs new names.
    prefix = f"{JOB_PREFIX}r{revision}_" if inputs.existing else ""
    _add_stages(template, plan, prefix)
    seconds = sum(max((job.timeout for job in each.jobs), default=0) for each in plan.stages)
    return dataclasses.replace(
        stack,
        template=json.dumps(template),
        files={**stack.files, **_bundles(plan, inputs)},
        timeout_minutes=stack.timeout_minutes + seconds // 60,
    )


def _servers(plan: Plan, inputs: Inputs) -> Stack:
    """Return the stack without its jobs."""
    spec, servers = plan.spec, plan.servers
    new_nodes = (spec, inputs.definition, inputs.authorities, inputs.now)
    if plan.masters and inputs.existing:
        before = inputs.existing.template
        return master_list.changed(*new_nodes, plan.masters, before, inputs.later_secrets)
    if not servers:
        return Stack(plan.stack_name, 10, json.dumps(JOBS_ONLY))
    if servers.with_masters:
        return cluster_stack.render(*new_nodes, inputs.logins)
    if not inputs.existing:
        return group_stack.new(*new_nodes, inputs.placement)
    existing = inputs.existing
    stack = group_stack.changed(*new_nodes, servers, existing.template, existing.files)
    placement = {"placement": inputs.placement} if inputs.placement else {}
    return dataclasses.replace(stack, parameters=placement)


def _declared(
    before: Mapping[str, Any], stored: Mapping[str, str], existing: Existing | None, revision: int
) -> dict[str, Any]:
    """Return the template's parameters, which make an update a compare-and-swap.

    Heat refuses the update if another request has written this revision, since the parameter is
    immutable. It also refuses if the stack is further on: then it has no value for the previous
    revision. So a late request of a stalled conductor cannot undo a newer one.
    """
    outdated = (REVISION, *FORMAT_1_PARAMETERS)
    declared = {name: each for name, each in before.items() if not name.startswith(outdated)}
    declared |= {name: {"type": "string"} for name in stored}
    if existing and existing.revision is not None:
        declared[f"{REVISION}{existing.revision}"] = {"type": "string"}
    return declared | {f"{REVISION}{revision}": {"type": "string", "immutable": True}}


def _add_stages(template: dict[str, Any], plan: Plan, prefix: str) -> None:
    resources = {n: each for n, each in template["resources"].items() if not _is_job(n)}
    if group := resources.get("kube_minions"):
        own = [name for name in group.get("depends_on", []) if not _is_job(name)]
        resources["kube_minions"] = {**group, "depends_on": own}
    known_version = json.dumps({"masters": {"kube_version": plan.masters_version}})
    reports: list[object] = []
    after: list[str] = []
    for stage in plan.stages:
        gates = []
        if stage.servers:
            resources["kube_minions"]["depends_on"] += after
            gates.append("kube_minions")
        for job in stage.jobs:
            name, config = prefix + job.name, prefix + job.role
            resources[config] = jobs.config(_bundle_file(plan, job.role))
            resources |= jobs.resources(job, name, config, after, reports or [known_version])
            if job.blocks_next_stage and job.is_awaited:
                gates.append(name)
            if job.reports_masters_version:
                reports = [*reports, {"get_attr": [name, "data"]}]
        after = gates or after
    template["resources"] = resources
    if reports:
        template["outputs"] = {"masters_reports": {"value": reports}}


def _is_job(resource_name: str) -> bool:
    return resource_name.startswith(JOB_PREFIX)


def _bundle_file(plan: Plan, role: str) -> str:
    return f"{role}.bundle" if plan.replaces_bundles or role == "worker" else JOB_BUNDLE


def _bundles(plan: Plan, inputs: Inputs) -> dict[str, str]:
    found = {}
    for role in (roles.MASTER, roles.WORKER):
        own = [job for job in plan.jobs if job.role == role.name]
        if not (steps := [step for job in own for step in (*job.steps, *job.undo)]):
            continue
        if plan.replaces_bundles:
            ca_certificate = inputs.authorities.kubernetes.certificate
            files = bundle.files(plan.spec, role, ca_certificate) | bundle.scripts(steps, role)
        else:
            settings = assets.to_json({**bundle.basic_settings(plan.spec, role), **plan.settings})
            files = {**bundle.scripts(steps), **plan.files, "settings.json": settings}
        if inputs.logins:
            logins = cloud_config.files(plan.spec, inputs.logins)
            files |= archive.under(later_secrets.LOGINS, logins)
        found[_bundle_file(plan, role.name)] = archive.pack(files)
    return found
