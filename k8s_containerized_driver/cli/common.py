"""Options and output that several commands share."""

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
        help="cluster labels, written as for `openstack coe cluster create`",
    )


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"{PROGRAM}: warning: {warning}", file=sys.stderr)
