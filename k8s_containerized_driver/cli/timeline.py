"""draw the steps of each node's first boot as bars"""

from __future__ import annotations

import argparse
import shutil

from k8s_containerized_driver.cli import bars, tenant
from k8s_containerized_driver.clients import nodes
from k8s_containerized_driver.errors import DriverError

add_arguments = tenant.add_arguments


def run(arguments: argparse.Namespace) -> int:
    members = []
    with tenant.reading(arguments.cluster) as found:
        for stack_id in filter(None, dict.fromkeys(each["stack_id"] for each in found.groups)):
            outputs = found.heat.outputs(stack_id)
            for role in ("masters", "workers"):
                members += nodes.from_output(outputs.get(role))
    if not any(node.boot for node in members):
        name = arguments.cluster.strip()
        raise DriverError(f"No node of the cluster {name} has reported its steps yet.")
    boots = {node.name: node.boot for node in members if node.name}
    print(bars.draw(boots, shutil.get_terminal_size().columns))
    return 0
