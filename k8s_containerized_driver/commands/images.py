"""list, copy and build the container images"""

from __future__ import annotations

import argparse

from k8s_containerized_driver.commands import common
from k8s_containerized_driver.spec import images, label_parsing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    verbs = parser.add_subparsers(required=True, metavar="COMMAND")
    common.add_labels_flag(verbs.add_parser("list", help="print each image's reference"))


def run(arguments: argparse.Namespace) -> int:
    parsed = label_parsing.parse(label_parsing.split_flags(arguments.labels))
    common.warn(parsed.warnings)
    print("\n".join(images.references(parsed.labels).values()))
    return 0
