"""The kinds of limit that the driver puts on a flag."""

from __future__ import annotations

import posixpath
from collections.abc import Callable
from dataclasses import dataclass

from k8s_containerized_driver.spec.options import flags


@dataclass(frozen=True)
class Rule:
    allows: Callable[[str], bool]
    # Why the flag is limited, and what to do. The text never includes the user's value.
    advice: str
    # Whether the values of a repeated flag accumulate, and so are checked together.
    is_list: bool = False


Rules = dict[str, Rule]


def never(advice: str) -> Rule:
    return Rule(lambda _: False, advice)


def only(advice: str, *allowed: object) -> Rule:
    return Rule(lambda value: value in map(str, allowed), advice)


def switch(advice: str, needed: bool) -> Rule:
    return Rule(lambda value: flags.BOOLEANS.get(value) is needed, advice)


def path(advice: str, allowed: str) -> Rule:
    return Rule(lambda value: posixpath.normpath(value) == allowed, advice)


def from_label(name: str, value: object) -> Rule:
    return only(f"it must agree with the label {name}. Set that label instead", value)


def own_files(service: str, names: dict[str, str]) -> Rules:
    """Return rules for flags that name the driver's files. `names` has each flag's file name."""
    advice = "the driver makes that file and relies on it. Remove the flag"
    return {flag: path(advice, f"/etc/kubernetes/{service}/{name}") for flag, name in names.items()}


ALL_ADDRESSES = ("0.0.0.0", "::")
EXITS = never("the service would exit without serving. Remove the flag")
PER_NODE = never("each node has its own value, which the driver sets. Remove the flag")
OTHER_API = never("the driver decides how each service reaches the API. Remove the flag")
