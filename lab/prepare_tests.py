"""Prepares this machine for a suite of tools/test: prepare_tests.py SUITE [OPTION OF up...]"""

import argparse
import dataclasses
import os
import sys

from lab import cli, host, lifecycle, object_stores, state
from lab.build import debian, images, opentofu, programs
from lab.options import current
from lab.processes import LabError, say

WITHOUT_A_LAB = {
    "unit": host.FOR_FRAGMENTS,
    "packaging": host.FOR_THE_LAB,
    "upstream": host.FOR_THE_LAB,
}


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("suite")
    cli.add_options(parser)
    arguments = parser.parse_args()
    if arguments.suite in WITHOUT_A_LAB:
        host.install_packages(WITHOUT_A_LAB[arguments.suite])
        if arguments.suite != "unit":
            # Build the tree, which has the tests' registry, before the tests run in parallel.
            debian.build_programs_tree()
        if arguments.suite == "upstream":
            debian.build_node_tree()
            images.fetch_programs()
        return
    if arguments.suite == "functional":
        object_stores.install()
        if os.environ.get("FULL_TESTS"):
            opentofu.install()
            programs.metrics_server()
    options = cli.options_of(arguments)
    lifecycle.up(options)
    # Ignore the extra services: a test that needs Cinder, Octavia or Barbican checks for it.
    running = dataclasses.replace(options, extras=current().extras)
    if state.SETTINGS.read_text().splitlines() != lifecycle.wanted_settings(running):
        raise LabError("The running lab is not the one to test. Run `tools/lab down` first.")


if __name__ == "__main__":
    try:
        main()
    except LabError as error:
        say(str(error))
        sys.exit(1)
