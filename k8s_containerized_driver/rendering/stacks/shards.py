"""Spreads a root stack's workers over several nested stacks, its shards.

Heat parses a stack's whole template again for each of its resources, so the cost of one stack grows
with the square of its size. Shard 0 is kube_minions, which the autoscaler reads. A worker stays in
its shard, and a shard stays in its stack even when it is empty.
"""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

FIRST = "kube_minions"
# This is a whole number of rounds of the lanes.
SIZE = 64
# A shard costs these resources besides its workers: its own stack and its gate.
RESOURCES = 2


def name(number: int) -> str:
    return f"{FIRST}_{number}" if number else FIRST


def file(number: int) -> str:
    return f"{name(number)}.yaml"


def is_shard(resource_name: str) -> bool:
    return bool(re.fullmatch(rf"{FIRST}(_\d+)?", resource_name))


def numbers_in(files: Iterable[str]) -> range:
    return range(sum(is_shard(each.removesuffix(".yaml")) for each in files))


def for_new_workers(occupied: Iterable[int]) -> Iterator[int]:
    """Yield a shard for each new worker. `occupied` has the shard of each worker that stays."""
    sizes = Counter(occupied)
    for number in itertools.count():
        yield from [number] * (SIZE - sizes[number])


def add_to(template: dict[str, Any], files: Iterable[str]) -> None:
    """Give the root template a resource like kube_minions for each further shard in `files`.

    Heat builds the shards in turn, so that they share the lanes. kube_minions is the last, because
    its refs_map lists the servers of them all.
    """
    if not (further := numbers_in(files)[1:]):
        return
    resources = template["resources"]
    first = resources[FIRST]
    properties = {key: each for key, each in first["properties"].items() if key != "others"}
    for number in further:
        after = [name(number - 1)] if number > 1 else first["depends_on"]
        own = {"type": file(number), "depends_on": after, "properties": properties}
        resources[name(number)] = own
    first["properties"] = properties | {"others": _merged("refs_map", further)}
    workers = template["outputs"]["workers"]
    workers["value"] = _merged("members", [0, *further])


def _merged(output: str, numbers: Iterable[int]) -> dict[str, object]:
    return {"map_merge": [{"get_attr": [name(each), output]} for each in numbers]}
