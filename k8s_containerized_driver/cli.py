"""k8s-containerized: the driver's offline tools. They need neither Magnum nor a cloud."""

from __future__ import annotations

import argparse
import datetime
import json
import os
import sys
import textwrap
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import yaml

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.rendering import cluster_stack, credentials, definitions
from k8s_containerized_driver.spec import cluster, label_parsing, labels

PROGRAM = "k8s-containerized"
REFUSED = 2


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Refused(f"{message}. See {self.prog} --help.")


def _parser() -> argparse.ArgumentParser:
    top = _Parser(prog=PROGRAM, description="Tools of the Magnum driver k8s_containerized_v1.")
    commands = top.add_subparsers(required=True, metavar="COMMAND")
    render = commands.add_parser("render", help="write what the driver would send to Heat")
    render.set_defaults(run=_render)
    render.add_argument("--name", default="example", help="the cluster's name")
    render.add_argument(
        "--labels",
        action="append",
        default=[],
        metavar="NAME=VALUE[,NAME=VALUE...]",
        help="as `openstack coe cluster create` takes them",
    )
    render.add_argument("--master-count", type=int, default=1, metavar="N")
    render.add_argument("--node-count", type=int, default=1, metavar="N")
    render.add_argument("--os-distro", default=definitions.DEFAULT_OS_DISTRO, metavar="DISTRO")
    render.add_argument("--output-dir", type=Path, required=True, metavar="DIR")
    listing = commands.add_parser("labels", help="list the labels, with types and defaults")
    listing.set_defaults(run=_labels)
    listing.add_argument("--format", choices=("text", "json", "rst"), default="text")
    return top


def _render(arguments: argparse.Namespace) -> None:
    parsed = label_parsing.parse(label_parsing.split_flags(arguments.labels))
    definition = definitions.for_distro(arguments.os_distro)
    spec = cluster.ClusterSpec(
        uuid=str(uuid.UUID(int=0)),
        name=arguments.name,
        os_distro=arguments.os_distro,
        labels=parsed.labels,
        network=cluster.Network("public", None, (), floating_ips=True),
        masters=cluster.Group("default-master", arguments.master_count, "node", "m1.small"),
        workers=cluster.Group("default-worker", arguments.node_count, "node", "m1.small"),
        site=cluster.Site(heat_url="https://heat.example/v1/{project_id}"),
        warnings=parsed.warnings,
        load_balancer=bool(parsed.labels.octavia_enabled),
    )
    authorities = credentials.Authorities(
        *(credentials.example_authority("example") for _ in "123")
    )
    now = datetime.datetime.now(datetime.timezone.utc)
    stack = cluster_stack.render(spec, definition, authorities, now)
    files = {
        "kubecluster.yaml": stack.template,
        "environment.yaml": yaml.safe_dump({"parameters": dict(stack.parameters)}),
        "labels.json": json.dumps(vars(spec.labels), indent=2, default=str) + "\n",
        **stack.files,
        **{f"{role}.user-data": text for role, text in stack.example_user_data.items()},
    }
    try:
        arguments.output_dir.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (arguments.output_dir / name).write_text(text, encoding="utf-8")
    except OSError as error:
        raise Refused(f"Cannot write {error.filename}: {error.strerror}.") from None
    for warning in spec.warnings:
        print(f"{PROGRAM}: warning: {warning}", file=sys.stderr)
    print(f"Wrote {', '.join(sorted(files))} in {arguments.output_dir}, with throwaway keys.")


def _labels(arguments: argparse.Namespace) -> None:
    if arguments.format == "json":
        table = {
            name: {"type": d.kind.name, "default": d.default, "fixed": d.fixed, "help": d.help}
            for name, d in labels.DECLARED.items()
        }
        print(json.dumps(table, indent=2, default=str))
        return
    mark = "``" if arguments.format == "rst" else ""
    for name, declared in labels.DECLARED.items():
        facts = [declared.kind.name]
        if default := labels.spell(name, declared.default):
            facts.append(f"default {mark}{default}{mark}")
        if declared.fixed:
            facts.append("fixed at create")
        body = textwrap.fill(declared.help, 88, initial_indent="    ", subsequent_indent="    ")
        print(f"{mark}{name}{mark} ({'; '.join(facts)})\n{body}\n")


def main(argv: Sequence[str] | None = None) -> int:
    try:
        arguments = _parser().parse_args(argv)
        arguments.run(arguments)
        sys.stdout.flush()
    except Refused as error:
        print(f"{PROGRAM}: {error}", file=sys.stderr)
        return REFUSED
    except BrokenPipeError:
        # The reader, such as head, has had enough. Python would complain when it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0
