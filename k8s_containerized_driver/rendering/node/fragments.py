"""Finds the fragments that other fragments need, by reading their code."""

from __future__ import annotations

import re
from collections.abc import Iterable

from k8s_containerized_driver.rendering import assets

# Every bundle has these commands.
RUNNER = ("bin/run-steps", "bin/wc_notify")
# A fragment with such a line is left out of a worker's bundle, even if a fragment there names it.
MASTERS_ONLY = "\n# Only masters have this "
# A worker's bundle also lacks these statements, to save room in user data.
MASTERS_CODE = re.compile(r"(?m)^ *! is_master \|\| .*\n|^( *)if is_master; then\n(\1 .*\n)+\1fi\n")
COMMENT_LINE = re.compile(r"^ *#( .*)?$", re.MULTILINE)


def gather(
    roots: Iterable[str],
    directories: Iterable[str] = ("bin", "lib", "steps"),
    for_worker: bool = False,
) -> dict[str, str]:
    """Return the text of these fragments and of all that they need, by path in a bundle.

    A fragment needs each file in `directories` whose name is a word of its code: a library that it
    sources, a command or a step that it runs, or a jq program. Comments do not count.
    """
    paths = {
        path.partition("/")[2]: path for each in directories for path in assets.fragments_in(each)
    }
    found: dict[str, str] = {}
    pending = [*RUNNER, *roots]
    while pending:
        path = pending.pop()
        if path in found:
            continue
        text = assets.fragment(path)
        if not (for_worker and MASTERS_ONLY in text):
            found[path] = text = MASTERS_CODE.sub("", text) if for_worker else text
            words = re.findall(r"[\w.-]+", COMMENT_LINE.sub("", text))
            pending += [paths[word] for word in words if word in paths]
    return {f"fragments/{path}": text for path, text in sorted(found.items())}


def without_comments(text: str) -> str:
    return re.sub(r"\n+", "\n", COMMENT_LINE.sub("", text)).lstrip("\n")


def shortened(text: str) -> str:
    return re.sub(r"(?m)^( {4})+", "", without_comments(text))


def of_steps(steps: Iterable[str]) -> list[str]:
    return [f"steps/{step}.sh" for step in steps]


def run_by_units(host_files: Iterable[str]) -> list[str]:
    """Return the commands that the systemd units among these files of templates/host run."""
    units = "".join(assets.text(f"host/{name}") for name in host_files)
    return re.findall(r"/fragments/(bin/[\w-]+)", units)
