"""Why a stack failed, in a sentence that names the node."""

from __future__ import annotations

import re
from collections.abc import Iterator

from k8s_containerized_driver.operations import reasons
from k8s_containerized_driver.operations.heat import Heat, Resource, StackState
from k8s_containerized_driver.spec import names

# A stack that times out cancels those nested in it.
TIMEOUT = re.compile(r"WaitConditionTimeout|^Timed out|[Tt]imed out$|aborted|Stack \w+ cancelled")
NAMES_SHOWN = 5


def explain(heat: Heat, stack: StackState) -> str:
    unfinished = list(_unfinished(heat, stack))
    for node, resource in unfinished:
        if resource.status.endswith("FAILED") and not _is_timeout(resource.reason):
            # From the node's own stack: each parent in turn puts a space after every colon.
            nested = heat.get(resource.nested_stack_id) if resource.nested_stack_id else None
            own = nested.reason if nested and nested.state == "FAILED" else resource.reason
            return _sentence(node, own)
    if stack.state == "FAILED" and not _is_timeout(stack.reason):
        return _sentence(None, stack.reason)
    return _timed_out([node or resource.name for node, resource in unfinished] or [stack.name])


def _is_timeout(heat_reason: str) -> bool:
    """Heat's own. A node's report may speak of a timeout too, and then it says more."""
    return "WaitConditionFailure" not in heat_reason and bool(TIMEOUT.search(heat_reason))


def _unfinished(heat: Heat, stack: StackState) -> Iterator[tuple[str | None, Resource]]:
    """Each resource with the name of the node that it is, if it is one."""
    for resource in _not_complete(heat, stack):
        if resource.name == "kube_minions" and resource.physical_id:
            minions = heat.get(resource.physical_id)
            if members := _not_complete(heat, minions) if minions else []:
                yield from ((names.worker(stack.name, each.name), each) for each in members)
                continue
        master = re.fullmatch(r"kube_master_(\d+)", resource.name)
        yield names.master(stack.name, master[1]) if master else None, resource


def _not_complete(heat: Heat, stack: StackState) -> list[Resource]:
    found = (each for each in heat.resources(stack) if not each.status.endswith("COMPLETE"))
    return sorted(found, key=lambda each: (len(each.name), each.name))


def _sentence(node: str | None, heat_reason: str) -> str:
    # A node's own report needs nothing of Heat's around it.
    if report := re.search(r"WaitConditionFailure: .*?(Node \S+ failed.*)", heat_reason, re.DOTALL):
        return reasons.tidy(report[1])
    return reasons.tidy(
        f"Heat failed on node {node}: {heat_reason}" if node else f"Heat: {heat_reason}"
    )


def _timed_out(awaited: list[str]) -> str:
    more = f" and {len(awaited) - NAMES_SHOWN} more" if awaited[NAMES_SHOWN:] else ""
    return (
        f"Timed out waiting for {', '.join(awaited[:NAMES_SHOWN])}{more}. A node that reports "
        "nothing is not running, or cannot reach Keystone and Heat: "
        "`openstack console log show NODE` tells which."
    )
