"""The Heat resources that carry a job to its nodes, and wait for their reports."""

from __future__ import annotations

import json
from collections.abc import Sequence

from k8s_containerized_driver.rendering import assets
from k8s_containerized_driver.spec.plan import Job

GROUP = "k8s-containerized"
# A deployment is named JOB_on_NODE, so that a timeout can be traced to a node.
ON = "_on_"


def resources(
    job: Job, name: str, config_name: str, after: Sequence[str], masters_reports: Sequence[object]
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
    }
    found: dict[str, object] = {
        handle: {
            "type": "OS::Heat::WaitConditionHandle",
            "depends_on": [config_name, *after],
            "properties": {"signal_transport": "HEAT_SIGNAL"},
        },
    }
    if job.is_awaited:
        found[name] = {
            "type": "OS::Heat::WaitCondition",
            "properties": {
                "handle": {"get_resource": handle},
                "count": 1 if job.one_report_is_enough else len(job.servers),
                "timeout": job.timeout,
            },
        }
    for node, server in job.servers.items():
        found[f"{name}{ON}{node}"] = {
            "type": "OS::Heat::SoftwareDeployment",
            "properties": {
                "config": {"get_resource": config_name},
                "server": server,
                "input_values": inputs,
                "signal_transport": "NO_SIGNAL",
                "actions": ["CREATE"],
            },
        }
    return found


def config(bundle_file: str) -> dict[str, object]:
    inputs: list[object] = [{"name": name} for name in ("job", "handle", "masters_reports")]
    return {
        "type": "OS::Heat::SoftwareConfig",
        "properties": {
            "group": GROUP,
            "config": assets.fragment("bin/start-job"),
            "inputs": [*inputs, {"name": "bundle", "default": {"get_file": bundle_file}}],
        },
    }
