"""Helpers for the commands that read Magnum's configuration, and so run beside its conductor."""

from __future__ import annotations

import argparse
import importlib.util
import os
import warnings

from k8s_containerized_driver.errors import Refused


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config-file",
        action="append",
        metavar="FILE",
        help="Magnum's config file; by default $MAGNUM_CONFIG_FILE, or else Magnum's default paths",
    )


def load_magnum(command: str, arguments: argparse.Namespace) -> None:
    """Call this before importing a module that needs Magnum. Other commands work without it."""
    if not importlib.util.find_spec("magnum"):
        raise Refused(f"{command} needs Magnum. Run it where magnum_conductor runs.")
    # Hide the deprecation warnings of OpenStack's libraries, which the operator cannot act on.
    warnings.showwarning = lambda *_: None
    from k8s_containerized_driver.clients import magnum_api

    magnum_api.configure(
        arguments.config_file or [*filter(None, [os.getenv("MAGNUM_CONFIG_FILE")])]
    )
