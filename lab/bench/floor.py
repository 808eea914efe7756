"""The least that a resize would cost Heat if all workers were in one stack: empty resources."""

import json
from functools import partial

from k8s_containerized_driver.rendering.stacks.member_list import LANES
from lab.bench import cloud
from lab.bench.cloud import resource
from lab.processes import wait_for

TEMPLATE = {"heat_template_version": "wallaby", "resources": {"workers": resource("list.yaml")}}


def add_one(workers: int) -> float:
    """Return Heat's CPU time to add one empty resource to so many."""
    with cloud.stack("floor", TEMPLATE, files=_files(workers)) as made:
        wait_for("the stack", partial(cloud.stack_is_complete, made), cloud.LIMIT_SECONDS)
        cpu = cloud.heat_cpu_seconds()
        change = {"template": TEMPLATE, "files": _files(workers + 1)}
        cloud.session().patch(f"{cloud.stacks_url()}/floor/{made}", json=change)
        state = partial(cloud.query, "SELECT action, status FROM heat.stack WHERE id = %s", made)
        wait_for("the update", lambda: state() == [("UPDATE", "COMPLETE")], cloud.LIMIT_SECONDS)
        return cloud.heat_cpu_seconds() - cpu


def _files(workers: int) -> dict[str, str]:
    resources = {"start": resource("OS::Heat::None")} | {
        str(index): resource("OS::Heat::None", str(index - LANES) if index >= LANES else "start")
        for index in range(workers)
    }
    return {"list.yaml": json.dumps({"heat_template_version": "wallaby", "resources": resources})}
