"""What the commands share."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterable

PROGRAM = "k8s-containerized"


def add_labels_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--labels",
        action="append",
        default=[],
        metavar="NAME=VALUE[,NAME=VALUE...]",
        help="as `openstack coe cluster create` takes them",
    )


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"{PROGRAM}: warning: {warning}", file=sys.stderr)
