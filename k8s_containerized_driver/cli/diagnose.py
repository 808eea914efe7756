"""write a cluster's support bundle, which holds no secret"""

from __future__ import annotations

import argparse
import base64
import functools
import os
from pathlib import Path

from k8s_containerized_driver import clock
from k8s_containerized_driver.cli import common, operator
from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.rendering import archive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("cluster", help="the cluster's name or UUID")
    parser.add_argument(
        "--output", type=Path, metavar="FILE", help="by default diagnose-UUID-TIME.tar.gz"
    )
    operator.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    operator.load_magnum("diagnose", arguments)
    from k8s_containerized_driver.cli.inspection import listing, support_bundle

    cluster = listing.find(arguments.cluster)
    name = f"diagnose-{cluster.uuid}-{clock.now():%Y%m%d-%H%M%S}"
    path = arguments.output or Path(f"{name}.tar.gz")
    files, problems = support_bundle.collect(cluster)
    try:
        with open(path, "xb", opener=functools.partial(os.open, mode=0o600)) as file:
            file.write(base64.b64decode(archive.pack(archive.under(name, files))))
    except OSError as error:
        raise Refused(f"Cannot write {path}: {error.strerror}.") from None
    common.warn(problems)
    print(path)
    return 0
