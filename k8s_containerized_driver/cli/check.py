"""find problems in this cloud that would make a cluster fail, and suggest remedies"""

from __future__ import annotations

import argparse
import os
import textwrap

from k8s_containerized_driver.cli import common, operator
from k8s_containerized_driver.cli.preflight.findings import FAIL, WARN
from k8s_containerized_driver.spec import label_parsing

EPILOG = """\
Run this command where Magnum's conductor runs. It creates and deletes one small stack with no
server. It uses the login in the OS_* variables if they are set, or else Magnum's service user."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EPILOG
    operator.add_arguments(parser)
    parser.add_argument(
        "--heat-config-file",
        default=os.environ.get("HEAT_CONFIG_FILE"),
        metavar="FILE",
        help="Heat's config file, to read reauthentication_auth_method from; "
        "by default $HEAT_CONFIG_FILE",
    )
    parser.add_argument(
        "--image", action="append", default=[], metavar="NAME", help="also check this Glance image"
    )
    common.add_labels_flag(parser)


def run(arguments: argparse.Namespace) -> int:
    labels = label_parsing.split_flags(arguments.labels)
    operator.load_magnum("check", arguments)
    from k8s_containerized_driver.cli.preflight import checks

    levels = []
    for subject, finding in checks.run(labels, arguments.image, arguments.heat_config_file):
        levels.append(finding.level)
        print(f"{finding.level:4}  {subject}: {finding.text}", flush=True)
        if finding.remedy:
            print(textwrap.indent(f"Remedy: {finding.remedy}", " " * 6))
    print(f"Failures: {levels.count(FAIL)}. Warnings: {levels.count(WARN)}.")
    return int(FAIL in levels)
