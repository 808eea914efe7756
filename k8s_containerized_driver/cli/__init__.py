"""k8s-containerized: the driver's tools. Each command is a module in this package."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from k8s_containerized_driver.cli import (
    check,
    clusters,
    diagnose,
    images,
    labels,
    render,
    rotate_credential,
    settings,
    timeline,
)
from k8s_containerized_driver.cli.common import PROGRAM
from k8s_containerized_driver.errors import DriverError, Refused

COMMANDS = {
    "render": render,
    "labels": labels,
    "check": check,
    "clusters": clusters,
    "diagnose": diagnose,
    "images": images,
    "rotate-credential": rotate_credential,
    "settings": settings,
    "timeline": timeline,
}
FAILED, REFUSED, INTERRUPTED = 1, 2, 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Refused(f"{message}. See {self.prog} --help.")


def _parser() -> argparse.ArgumentParser:
    top = _Parser(prog=PROGRAM, description="Tools of the Magnum driver k8s_containerized_v1.")
    commands = top.add_subparsers(required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        parser = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        parser.set_defaults(run=module.run)
        module.add_arguments(parser)
    return top


def main(argv: Sequence[str] | None = None) -> int:
    status = 0
    try:
        arguments = _parser().parse_args(argv)
        status = arguments.run(arguments)
        sys.stdout.flush()
    except DriverError as error:
        print(f"{PROGRAM}: {error}", file=sys.stderr)
        return REFUSED if isinstance(error, Refused) else FAILED
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        # The reader, such as head, closed the pipe. Python's last flush would print an error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return status
