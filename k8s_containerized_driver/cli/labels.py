"""list the labels, with types and defaults"""

from __future__ import annotations

import argparse
import json
import textwrap

from k8s_containerized_driver.spec import labels


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=("text", "json", "rst"), default="text")


def run(arguments: argparse.Namespace) -> int:
    if arguments.format == "json":
        table = {
            name: {"type": d.kind.name, "default": d.default, "fixed": d.fixed, "help": d.help}
            for name, d in labels.DECLARED.items()
        }
        print(json.dumps(table, indent=2, default=str))
        return 0
    mark = "``" if arguments.format == "rst" else ""
    for name, declared in labels.DECLARED.items():
        facts = [declared.kind.name]
        if default := labels.spell(name, declared.default):
            facts.append(f"default {mark}{default}{mark}")
        if declared.fixed:
            facts.append("fixed at create")
        if declared.cluster_wide:
            facts.append("the same for all node groups")
        body = textwrap.fill(declared.help, 88, initial_indent="    ", subsequent_indent="    ")
        print(f"{mark}{name}{mark} ({'; '.join(facts)})\n{body}\n")
    return 0
