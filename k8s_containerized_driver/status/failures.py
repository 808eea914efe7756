"""Why a stack failed, in a sentence that names the node."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Sequence

from k8s_containerized_driver.clients import reasons, reports
from k8s_containerized_driver.clients.cloud import Cloud
from k8s_containerized_driver.clients.heat import Heat, Resource, StackState
from k8s_containerized_driver.errors import DriverError
from k8s_containerized_driver.rendering.stacks import jobs, joining, member_list, shards
from k8s_containerized_driver.spec import names

# A stack that times out cancels those nested in it.
TIMEOUT = re.compile(r"WaitConditionTimeout|^Timed out|[Tt]imed out$|aborted|Stack \w+ cancelled")
NAMES_SHOWN = 5
WAIT = "OS::Heat::WaitCondition"


def explain(heat: Heat, stack: StackState) -> str:
    unfinished = list(_unfinished(heat, stack))
    for node, resource in unfinished:
        if resource.status.endswith("FAILED") and not _is_timeout(resource.reason):
            # Use the reason of the node's own stack, since each parent adds spaces after colons.
            nested = heat.get(resource.nested_stack_id) if resource.nested_stack_id else None
            own = nested.reason if nested and nested.state == "FAILED" else resource.reason
            return _sentence(node, own)
    if stack.state == "FAILED" and not _is_timeout(stack.reason):
        return _sentence(None, stack.reason)
    resources = heat.resources(stack)
    awaited = _awaited_by_jobs(resources)
    if any(_is_join(each) for _, each in unfinished):
        booting = [node for node, _ in unfinished if node]
        awaited = _not_joined(heat, stack, resources, booting) or awaited
    return _timed_out(awaited or [node or each.name for node, each in unfinished] or [stack.name])


def master_of(stack: StackState, resource_name: str) -> str | None:
    found = re.fullmatch(r"kube_master_(\d+)", resource_name)
    return names.master(stack.name, found[1]) if found else None


def blockers(heat: Heat, cloud: Cloud, stack: StackState, project_id: str) -> str:
    """Name the ports that made a delete fail. Neutron says only that something is in use."""
    failed = (each for each in heat.resources(stack) if each.status == "DELETE_FAILED")
    held = {each.physical_id for each in failed if each.physical_id}
    found = []
    with contextlib.suppress(DriverError):
        found = cloud.neutron.ports_using(project_id, held)
    return f"Delete these ports, and then ask again: {listed(found)}." if found else ""


def _awaited_by_jobs(resources: list[Resource]) -> list[str]:
    """Return the nodes that have not reported. A timed-out condition quotes those that have."""
    waits = {
        each.name: each.reason
        for each in resources
        if each.type == WAIT and not each.status.endswith("COMPLETE")
    }
    deployments = sorted(each.name.partition(jobs.ON) for each in resources)
    return [
        node
        for job, _, node in deployments
        if node and job in waits and f"Node {node} is ready" not in waits[job]
    ]


def _is_join(resource: Resource) -> bool:
    return resource.name.endswith((f"_{joining.JOB}", joining.last_resource("_")))


def _not_joined(
    heat: Heat, stack: StackState, resources: list[Resource], booting: list[str]
) -> list[str]:
    """Return the new nodes that have not reported, or none if it is the masters that are silent."""
    handles = (each.name for each in resources if joining.CONFIRMATIONS in each.name)
    if not booting and not any(heat.signals(stack, each) for each in handles):
        return []
    arrivals = reports.read(heat, stack, heat.files(stack))
    workers = (names.worker(stack.name, i) for i in sorted([*arrivals.awaited, *arrivals.failed]))
    return list(dict.fromkeys([*booting, *workers]))


def _is_timeout(heat_reason: str) -> bool:
    """Return whether Heat timed out. A node's own report of a timeout does not count."""
    return "WaitConditionFailure" not in heat_reason and bool(TIMEOUT.search(heat_reason))


def _unfinished(heat: Heat, stack: StackState) -> Iterator[tuple[str | None, Resource]]:
    """Yield each unfinished resource, with its node's name if the resource is a node."""
    for resource in _not_complete(heat, stack):
        if shards.is_shard(resource.name) and resource.physical_id:
            nested = heat.get(resource.physical_id)
            parts = _not_complete(heat, nested) if nested else []
            if members := [each for each in parts if member_list.is_member(each.name)]:
                yield from ((names.worker(stack.name, each.name), each) for each in members)
                continue
        yield master_of(stack, resource.name), resource


def _not_complete(heat: Heat, stack: StackState) -> list[Resource]:
    found = (each for each in heat.resources(stack) if not each.status.endswith("COMPLETE"))
    # The workers come last, since a master's failure is the cause of theirs.
    return sorted(found, key=lambda r: (_is_join(r), shards.is_shard(r.name), len(r.name), r.name))


def _sentence(node: str | None, heat_reason: str) -> str:
    # A node's own report is shown without Heat's prefixes.
    if report := re.search(r"WaitConditionFailure: .*?(Node \S+ failed.*)", heat_reason, re.DOTALL):
        # A wait condition joins the reasons of all the nodes that have failed so far.
        return reasons.tidy(re.split(r";(?=Node \S+ failed)", report[1])[0])
    return reasons.tidy(
        f"Heat failed on node {node}: {heat_reason}" if node else f"Heat: {heat_reason}"
    )


def _timed_out(awaited: list[str]) -> str:
    return (
        f"Timed out waiting for {listed(awaited)}. A node that reports nothing is not running, "
        "or cannot reach Keystone and Heat: `openstack console log show NODE` tells which."
    )


def listed(nodes: Sequence[str]) -> str:
    more = f" and {len(nodes) - NAMES_SHOWN} more" if nodes[NAMES_SHOWN:] else ""
    return ", ".join(nodes[:NAMES_SHOWN]) + more
