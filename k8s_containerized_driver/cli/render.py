"""write what the driver would send to Heat"""

from __future__ import annotations

import argparse
import json
from pathlib import Path

import yaml

from k8s_containerized_driver.cli import common
from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.rendering import example
from k8s_containerized_driver.rendering.node import definitions
from k8s_containerized_driver.spec import label_parsing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--name", default="example", help="the cluster's name")
    common.add_labels_flag(parser)
    parser.add_argument("--master-count", type=int, default=1, metavar="N")
    parser.add_argument("--node-count", type=int, default=1, metavar="N")
    parser.add_argument("--os-distro", default=definitions.DEFAULT_OS_DISTRO, metavar="DISTRO")
    parser.add_argument("--output-dir", type=Path, required=True, metavar="DIR")


def run(arguments: argparse.Namespace) -> int:
    parsed = label_parsing.parse(label_parsing.split_flags(arguments.labels))
    stack = example.stack(
        parsed,
        definitions.for_distro(arguments.os_distro),
        name=arguments.name,
        masters=arguments.master_count,
        workers=arguments.node_count,
    )
    files = {
        "kubecluster.yaml": stack.template,
        "environment.yaml": yaml.safe_dump({"parameters": dict(stack.parameters)}),
        "labels.json": json.dumps(vars(parsed.labels), indent=2, default=str) + "\n",
        **stack.files,
        **{f"{role}.user-data": text for role, text in stack.example_user_data.items()},
    }
    try:
        arguments.output_dir.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (arguments.output_dir / name).write_text(text, encoding="utf-8")
    except OSError as error:
        raise Refused(f"Cannot write {error.filename}: {error.strerror}.") from None
    common.warn(parsed.warnings)
    print(f"Wrote {', '.join(sorted(files))} in {arguments.output_dir}, with throwaway keys.")
    return 0
