"""What workers and masters have told Heat about the workers' first boots."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from k8s_containerized_driver import clock
from k8s_containerized_driver.clients import nodes
from k8s_containerized_driver.clients.heat import Heat, StackState
from k8s_containerized_driver.rendering.stacks import joining
from k8s_containerized_driver.spec import arrivals, names
from k8s_containerized_driver.spec.arrivals import Arrivals


def read(heat: Heat, stack: StackState, files: Mapping[str, str]) -> Arrivals:
    """Return the stack's arrivals, with the news since its last update. `files` are the stack's."""
    stored = Arrivals.from_json(files.get(arrivals.FILE, "{}"))
    if not stored.confirmations_handle:
        return stored
    confirmed = heat.signals(stack, stored.confirmations_handle)
    signals = {} if joining.REPORTS in confirmed else heat.signals(stack, stored.failures_handle)
    failed = {name for name, each in signals.items() if each["status"] == "FAILURE"}
    reports = confirmed.get(joining.REPORTS, {}).get("data", {})
    return stored.with_news(
        waiting_in(confirmed),
        {int(index): text for index, text in reports.items()},
        [index for index in stored.awaited if names.worker(stack.name, index) in failed],
        clock.now().timestamp(),
    )


def waiting_in(confirmations: Mapping[str, Any]) -> list[int] | None:
    """Return the workers that the masters still wait for, or None if no master has said."""
    if joining.REPORTS in confirmations:
        return []
    waiting: list[int] | None = confirmations.get(joining.WAITING, {}).get("data")
    return waiting


def end_wait_for_workers(heat: Heat, failed: StackState) -> None:
    """End the wait that goes on in a stack that failed because a server could not be made.

    Heat cannot cancel a failed stack, and its next update would last until that wait timed out.
    The signal confirms no worker, so the next update still waits for the ones that it keeps.
    """
    body = {"id": "driver", "status": "SUCCESS", "reason": "A later update takes over"}
    for each in heat.resources(failed):
        if each.name.endswith(f"_{joining.JOB}") and each.status == "CREATE_IN_PROGRESS":
            heat.signal(failed, joining.failures_handle(each.name.removesuffix(joining.JOB)), body)


def boots(heat: Heat, stack: StackState) -> dict[str, nodes.Boot | None]:
    """Return the first boot of each node in the stack, by the node's name."""
    outputs, passed_on = heat.outputs(stack.id), read(heat, stack, heat.files(stack)).reports
    found = {node.name: node.boot for node in nodes.from_output(outputs.get("masters"))}
    for node in nodes.from_output(outputs.get("workers")):
        report = f'{{"node": {passed_on.get(node.index)}}}'
        found[node.name] = node.boot or nodes.reported_boot(report)
    return {name: boot for name, boot in found.items() if name}
