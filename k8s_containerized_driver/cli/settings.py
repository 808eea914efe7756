"""print the version, image and labels that each node group of a cluster runs with"""

from __future__ import annotations

import argparse
import json

from k8s_containerized_driver.cli import tenant

add_arguments = tenant.add_arguments


def run(arguments: argparse.Namespace) -> int:
    # This is imported here because python-heatclient is slow to load.
    from k8s_containerized_driver.clients.stacks import Stacks

    with tenant.reading(arguments.cluster) as found:
        record = Stacks.read(found.heat, found.cluster, found.groups, {}).record
    shown = {
        group.name: {
            "count": group.count,
            "flavor": group.flavor,
            "image": group.settings.image,
            "labels": {n: text for n, text in group.settings.effective_labels.items() if text},
        }
        for group in record.groups.values()
    }
    print(json.dumps(shown, indent=2))
    return 0
