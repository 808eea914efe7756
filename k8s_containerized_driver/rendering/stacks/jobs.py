"""The Heat resources that carry a job to its nodes, and wait for their reports."""

from __future__ import annotations

import json
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field

from k8s_containerized_driver.rendering import assets
from k8s_containerized_driver.rendering.node import fragments
from k8s_containerized_driver.spec.plan import Job

GROUP = "k8s-containerized"
# A deployment is named JOB_on_NODE, so that a timeout can be traced to a node.
ON = "_on_"
INPUTS = ("job", "handle", "masters_reports", "bundle_id")


@dataclass(frozen=True)
class Bundle:
    """A bundle for jobs. It is deployed once, to an ID of its own, where the nodes fetch it.

    Heat sends a node all its deployments at each poll, for as long as their stack exists.
    """

    file: str
    # The start of its resources' names.
    name: str
    id: str = field(default_factory=lambda: str(uuid.uuid4()))

    def resources(self) -> dict[str, object]:
        script = fragments.shortened(assets.fragment("bin/fetch-job"))
        config = {"group": GROUP, "config": script, "inputs": [{"name": each} for each in INPUTS]}
        content = _deployment(server=self.id, input_values={"bundle": {"get_file": self.file}})
        return {
            self.name: {"type": "OS::Heat::SoftwareConfig", "properties": config},
            f"{self.name}_bundle": content | {"depends_on": [self.name]},
        }


def resources(
    job: Job,
    name: str,
    bundle: Bundle,
    after: Sequence[str],
    masters_reports: Sequence[object] = (),
) -> dict[str, object]:
    """Return the job's deployments, and a wait condition, because a deployment has no timeout.

    Each of `masters_reports` is the data of a wait condition, or a Heat function that gives it.
    """
    handle = f"{name}_handle"
    fields = ("steps", "undo", "seconds", "settings")
    inputs = {
        # As text, or Heat would take a node label called `repeat` for its function.
        "job": json.dumps({each: getattr(job, each) for each in fields}),
        "handle": {"get_attr": [handle, "signal"]},
        "masters_reports": {"list_join": ["", [list(masters_reports)]]},
        "bundle_id": bundle.id,
    }
    found: dict[str, object] = {handle: wait_handle(f"{bundle.name}_bundle", *after)}
    if job.is_awaited:
        count = 1 if job.one_report_is_enough else len(job.servers)
        found[name] = wait_condition(handle, count, job.timeout)
    for node, server in job.servers.items():
        config = {"get_resource": bundle.name}
        found[f"{name}{ON}{node}"] = _deployment(config=config, server=server, input_values=inputs)
    return found


def wait_handle(*after: str) -> dict[str, object]:
    properties = {"signal_transport": "HEAT_SIGNAL"}
    return {"type": "OS::Heat::WaitConditionHandle", "depends_on": after, "properties": properties}


def wait_condition(handle: str, count: int, seconds: int) -> dict[str, object]:
    properties = {"handle": {"get_resource": handle}, "count": count, "timeout": seconds}
    return {"type": "OS::Heat::WaitCondition", "properties": properties}


def _deployment(**properties: object) -> dict[str, object]:
    once = {"signal_transport": "NO_SIGNAL", "actions": ["CREATE"]}
    return {"type": "OS::Heat::SoftwareDeployment", "properties": properties | once}
