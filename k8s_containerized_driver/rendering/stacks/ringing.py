"""The masters' job that rings each worker when its own job is due. An idle worker seldom polls."""

from __future__ import annotations

from collections.abc import Mapping

from k8s_containerized_driver.rendering.stacks import jobs
from k8s_containerized_driver.spec import names
from k8s_containerized_driver.spec.plan import REPORT_SECONDS, Job, Plan

JOB, STEP = "ring", "ring-workers"
FILE = "rings"


def schedule(plan: Plan) -> str:
    """Return the file that the step reads. It is empty if no worker gets a job."""
    lines, seconds = [], 0
    for stage in plan.stages:
        own = stage.timeout + REPORT_SECONDS
        due = [
            f"{job.name}{jobs.ON}{node} {node} {server} {seconds + own}\n"
            for job in stage.jobs
            for node, server in job.servers.items()
            if not node.startswith(names.master(plan.spec.prefix, ""))
        ]
        lines += due
        seconds = own if due else seconds + own
    return "".join(lines)


def job(plan: Plan, masters: Mapping[str, object]) -> Job:
    seconds = sum(stage.timeout + REPORT_SECONDS for stage in plan.stages)
    return Job(JOB, JOB, masters, (STEP,), seconds, is_awaited=False)
