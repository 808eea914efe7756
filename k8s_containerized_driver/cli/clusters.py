"""list this driver's clusters in all projects, with version, format, health and expiry"""

from __future__ import annotations

import argparse
import json
from collections.abc import Mapping, Sequence

from k8s_containerized_driver.cli import common, operator

COLUMNS = {
    "uuid": "UUID",
    "name": "NAME",
    "project_id": "PROJECT",
    "status": "STATUS",
    "version": "VERSION",
    "format": "FORMAT",
    "health": "HEALTH",
    "certificates_expire": "EXPIRY",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    operator.add_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print a JSON list instead of a table")


def run(arguments: argparse.Namespace) -> int:
    operator.load_magnum("clusters", arguments)
    from k8s_containerized_driver.cli.inspection import listing

    rows, problems = listing.clusters()
    print(json.dumps(rows, indent=2) if arguments.json else table(rows))
    common.warn(problems)
    return int(bool(problems))


def table(rows: Sequence[Mapping[str, object]]) -> str:
    # A tenant chooses a cluster's name, which must not steer the operator's terminal.
    def cell(value: object) -> str:
        return "".join(each if each.isprintable() else "?" for each in str(value or "-"))

    lines = [list(COLUMNS.values()), *([cell(row[key]) for key in COLUMNS] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
