"""draw the steps of each node's first boot as bars"""

from __future__ import annotations

import argparse
import shutil

from k8s_containerized_driver.cli import bars, tenant
from k8s_containerized_driver.clients import nodes
from k8s_containerized_driver.errors import DriverError
from k8s_containerized_driver.spec import names

add_arguments = tenant.add_arguments


def run(arguments: argparse.Namespace) -> int:
    # This is imported here because it is slow to load, and most commands do not need it.
    from k8s_containerized_driver.clients import reports

    boots: dict[str, nodes.Boot | None] = {}
    with tenant.reading(arguments.cluster) as found:
        stacks = found.heat.of_cluster(found.cluster["uuid"], found.cluster["project_id"])
        for stack in sorted(stacks, key=lambda each: each.name):
            # The names of stacks of jobs have a dot.
            if "." not in names.first_stack(stack.name):
                boots |= reports.boots(found.heat, stack)
    if not any(boots.values()):
        name = arguments.cluster.strip()
        raise DriverError(f"No node of the cluster {name} has reported its steps yet.")
    print(bars.draw(boots, shutil.get_terminal_size().columns))
    return 0
