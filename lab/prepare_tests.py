"""Readies this machine for tools/test: prepare_tests.py unit|functional"""

import sys

from lab import host, lifecycle, state
from lab.processes import LabError, say


def main(suite: str) -> None:
    if suite == "unit":
        host.install_packages(host.FOR_FRAGMENTS)
        return
    lifecycle.up(magnum=None, instant=False)
    if state.SETTINGS.read_text().splitlines() != lifecycle.wanted_settings(instant=False):
        raise LabError("The running lab is not the one to test. Run `tools/lab down` first.")


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except LabError as error:
        say(str(error))
        sys.exit(1)
