"""find what in this cloud would stop a cluster, and say what to do about it"""

from __future__ import annotations

import argparse
import importlib.util
import os
import textwrap
import warnings

from k8s_containerized_driver.cli import common
from k8s_containerized_driver.cli.preflight.findings import FAIL, WARN
from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.spec import label_parsing

EPILOG = """\
Run it where Magnum's conductor runs. It makes one small stack with no server, and deletes it:
as the tenant of the OS_* variables if they are set, and otherwise as Magnum's service user."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EPILOG
    parser.add_argument(
        "--config-file",
        action="append",
        metavar="FILE",
        help="Magnum's; by default $MAGNUM_CONFIG_FILE, or else where Magnum looks",
    )
    parser.add_argument(
        "--heat-config-file",
        default=os.environ.get("HEAT_CONFIG_FILE"),
        metavar="FILE",
        help="Heat's, for the one setting that its API does not show; by default $HEAT_CONFIG_FILE",
    )
    parser.add_argument(
        "--image", action="append", default=[], metavar="NAME", help="a Glance image to check too"
    )
    common.add_labels_flag(parser)


def run(arguments: argparse.Namespace) -> int:
    labels = label_parsing.split_flags(arguments.labels)
    if not importlib.util.find_spec("magnum"):
        raise Refused("check needs Magnum. Run it where magnum_conductor runs.")
    # OpenStack's libraries warn of one another, which is nothing to the reader.
    warnings.showwarning = lambda *_: None
    # Only now, since the other commands are to work without Magnum.
    from k8s_containerized_driver.cli.preflight import checks
    from k8s_containerized_driver.clients import magnum_api

    magnum_api.configure(
        arguments.config_file or [*filter(None, [os.getenv("MAGNUM_CONFIG_FILE")])]
    )
    levels = []
    for subject, finding in checks.run(labels, arguments.image, arguments.heat_config_file):
        levels.append(finding.level)
        print(f"{finding.level:4}  {subject}: {finding.text}", flush=True)
        if finding.remedy:
            print(textwrap.indent(f"Remedy: {finding.remedy}", " " * 6))
    print(f"Failures: {levels.count(FAIL)}. Warnings: {levels.count(WARN)}.")
    return int(FAIL in levels)
