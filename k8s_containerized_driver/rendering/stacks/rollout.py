"""Renders a plan as one request to Heat. Heat keeps the order of the stages."""

from __future__ import annotations

import dataclasses
import datetime
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import yaml

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.rendering import archive, assets
from k8s_containerized_driver.rendering.node import bundle, cloud_config, later_secrets, roles
from k8s_containerized_driver.rendering.node.credentials import Authorities
from k8s_containerized_driver.rendering.node.definitions import CLOUD_INIT, TemplateDefinition
from k8s_containerized_driver.rendering.stacks import (
    cluster_stack,
    group_stack,
    jobs,
    joining,
    master_list,
    node_template,
    plain_server,
    ringing,
    shards,
)
from k8s_containerized_driver.rendering.stacks.stack import REVISION, TEMPLATE_VERSION, Stack
from k8s_containerized_driver.spec import arrivals
from k8s_containerized_driver.spec.arrivals import Arrivals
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
    arrivals: Arrivals = field(default_factory=Arrivals)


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
    # The servers of the masters that confirm new workers and ring the others, by name.
    masters: Mapping[str, str] = field(default_factory=dict)


def render(plan: Plan, inputs: Inputs) -> Stack:
    stored = {"record": plan.record.to_json()} if plan.record else {"owner": inputs.owner}
    revision = (inputs.existing.revision or 0) + 1 if inputs.existing else 0
    # Heat does not run a job again, so each update gives its jobs new names.
    prefix = f"{JOB_PREFIX}r{revision}_" if plan.servers or plan.masters else ""
    stack = _servers(plan, inputs, joining.failures_handle(prefix))
    parameters = {
        "format_version": FORMAT_VERSION,
        f"{REVISION}{revision}": inputs.request_id,
        **stored,
    }
    template = (json.loads if inputs.existing else yaml.safe_load)(stack.template)
    template["parameters"] = _declared(template["parameters"], stored, inputs.existing, revision)
    expected = _arrivals(plan, inputs, prefix)
    _add_stages(template, plan, inputs, prefix, expected)
    shards.add_to(template, stack.files)
    files = {**stack.files, **_bundles(plan, inputs, bool(expected.confirmations_handle))}
    if prefix:
        files[arrivals.FILE] = expected.to_json()
    else:
        files |= _add_rings(template, plan, inputs)
        _check_size(template, plan)
    return dataclasses.replace(
        stack,
        template=json.dumps(template, indent=1 if prefix else None, ensure_ascii=False),
        files=files,
        parameters={**stack.parameters, **parameters},
        timeout_minutes=stack.timeout_minutes + sum(each.timeout for each in plan.stages) // 60,
    )


def _servers(plan: Plan, inputs: Inputs, handle: str) -> Stack:
    """Return the stack without its jobs."""
    spec, servers = plan.spec, plan.servers
    new_nodes = (spec, inputs.definition, inputs.authorities, inputs.now)
    if plan.masters and inputs.existing:
        before = inputs.existing.template
        return master_list.changed(*new_nodes, plan.masters, before, inputs.later_secrets)
    if not servers:
        return Stack(plan.stack_name, 10, json.dumps(JOBS_ONLY))
    if servers.with_masters:
        return cluster_stack.render(*new_nodes, inputs.logins, handle)
    if not inputs.existing:
        return group_stack.new(*new_nodes, handle, servers, plan.stack_name, inputs.placement)
    existing = inputs.existing
    stack = group_stack.changed(*new_nodes, handle, servers, existing.template, existing.files)
    placement = {"placement": inputs.placement} if inputs.placement else {}
    return dataclasses.replace(stack, parameters=placement)


def _arrivals(plan: Plan, inputs: Inputs, prefix: str) -> Arrivals:
    """Return the workers' arrivals. An update also waits for earlier workers that still boot."""
    found = inputs.existing.arrivals if inputs.existing else Arrivals()
    if not plan.servers:
        return found
    times = node_template.deadlines(inputs.now, plan.spec.timeout_minutes, roles.WORKER)
    found = found.after_change(plan.servers.kept, plan.servers.new, times["report_by"])
    if not found.awaited:
        return found
    return dataclasses.replace(
        found,
        failures_handle=joining.failures_handle(prefix),
        confirmations_handle=joining.new_confirmations_handle(prefix),
    )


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


def _add_stages(
    template: dict[str, Any], plan: Plan, inputs: Inputs, prefix: str, expected: Arrivals
) -> None:
    resources = {n: each for n, each in template["resources"].items() if not _is_job(n)}
    for name in filter(shards.is_shard, resources):
        own = [each for each in resources[name].get("depends_on", []) if not _is_job(each)]
        resources[name] = {**resources[name], "depends_on": own}
    bundles: dict[str, jobs.Bundle] = {}

    def bundle_of(role: str) -> jobs.Bundle:
        return bundles.setdefault(role, jobs.Bundle(_bundle_file(plan, role), prefix + role))

    known_version = json.dumps({"masters": {"kube_version": plan.masters_version}})
    reports: list[object] = []
    after: list[str] = []
    for stage in plan.stages:
        gates = []
        if stage.servers:
            _prepare_workers(resources, after)
            gates.append(shards.FIRST)
        if stage.servers and expected.awaited:
            masters, ca = _masters(plan, inputs), inputs.authorities.kubernetes.certificate
            resources |= joining.resources(
                plan.spec, expected, masters, ca, bundle_of("master"), prefix, after
            )
            gates.append(joining.last_resource(prefix))
        for job in stage.jobs:
            name, its_bundle = prefix + job.name, bundle_of(job.role)
            resources |= jobs.resources(job, name, its_bundle, after, reports or [known_version])
            if job.blocks_next_stage and job.is_awaited:
                gates.append(name)
            if job.reports_masters_version:
                reports = [*reports, {"get_attr": [name, "data"]}]
        after = gates or after
    for each in bundles.values():
        resources |= each.resources()
    template["resources"] = resources
    if reports:
        template["outputs"] = {"masters_reports": {"value": reports}}


def _prepare_workers(resources: dict[str, Any], after: list[str]) -> None:
    group = resources[shards.FIRST]
    own = {"get_attr": ["addresses", "value"]}
    addresses = own if "addresses" in resources else {"get_param": ["placement", "values"]}
    group["depends_on"] += after
    group["properties"] = {**group["properties"], "shared": plain_server.shared(addresses)}


def _masters(plan: Plan, inputs: Inputs) -> Mapping[str, object]:
    if not (plan.servers and plan.servers.with_masters):
        return inputs.masters
    return {
        name: {"get_resource": f"{master_list.SERVER}{index}"}
        for index, name in enumerate(plan.spec.master_names)
    }


def _add_rings(template: dict[str, Any], plan: Plan, inputs: Inputs) -> dict[str, str]:
    """Add the job that rings the plan's workers, and return its file."""
    if not (schedule := ringing.schedule(plan)):
        return {}
    own = jobs.Bundle(f"{ringing.JOB}.bundle", f"{ringing.JOB}er")
    job = ringing.job(plan, inputs.masters)
    template["resources"] |= own.resources() | jobs.resources(job, job.name, own, ())
    settings = assets.to_json(bundle.basic_settings(plan.spec, roles.MASTER))
    files = {**bundle.for_job(job.steps), ringing.FILE: schedule, "settings.json": settings}
    return {own.file: archive.pack(files)}


def _check_size(template: Mapping[str, Any], plan: Plan) -> None:
    needed, limit = len(template["resources"]), plan.spec.site.resource_limit
    if 0 <= limit < needed:
        remedy = "Give a larger --max-batch-size, or have" if plan.replaces_bundles else "Have"
        raise Refused(
            f"The jobs to {plan.summary} need {needed} resources, and Heat's limit for a stack is "
            f"{limit}. {remedy} the operator raise max_resources_per_stack."
        )


def _is_job(resource_name: str) -> bool:
    return resource_name.startswith(JOB_PREFIX)


def _bundle_file(plan: Plan, role: str) -> str:
    return f"{role}.bundle" if plan.replaces_bundles or role == "worker" else JOB_BUNDLE


def _bundles(plan: Plan, inputs: Inputs, awaits_workers: bool) -> dict[str, str]:
    found = {}
    for role in (roles.MASTER, roles.WORKER):
        own = [job for job in plan.jobs if job.role == role.name]
        steps = [step for job in own for step in (*job.steps, *job.undo)]
        steps += [joining.STEP] if awaits_workers and role is roles.MASTER else []
        if not steps:
            continue
        if plan.replaces_bundles:
            ca_certificate = inputs.authorities.kubernetes.certificate
            files = bundle.files(plan.spec, role, ca_certificate) | bundle.for_job(steps, role)
        else:
            settings = assets.to_json({**bundle.basic_settings(plan.spec, role), **plan.settings})
            files = {**bundle.for_job(steps), **plan.files, "settings.json": settings}
        # A new cluster's logins are in its masters' user data. Its workers can read its jobs.
        if inputs.logins and not plan.servers:
            logins = cloud_config.files(plan.spec, inputs.logins)
            files |= archive.under(later_secrets.LOGINS, logins)
        found[_bundle_file(plan, role.name)] = archive.pack(files)
    return found
