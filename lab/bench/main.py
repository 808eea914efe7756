"""Run the benchmarks, and report each figure against its target."""

import argparse
import json
import multiprocessing
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median

from lab import lifecycle, state
from lab.bench import boot, floor, heat_load, idle
from lab.options import Options
from lab.processes import LabError, say

# The last Magnum release that has the in-tree driver.
MAGNUM = 22
AT_MOST = {
    "heat_wall_ratio": 0.45,
    "heat_cpu_ratio": 0.33,
    "resources_per_worker": 5,
    "growth_10x": 14,
    "boot_ratio": 0.9,
    "worker_overhead_mib": 150,
    "polls_per_node_minute": 2.5,
}
AT_LEAST = {"max_workers": 180}


@dataclass(frozen=True)
class Figure:
    key: str
    value: float
    basis: str

    @property
    def is_met(self) -> bool:
        return AT_LEAST.get(self.key, 0) <= self.value <= AT_MOST.get(self.key, self.value)

    def __str__(self) -> str:
        target = f">= {AT_LEAST[self.key]}" if self.key in AT_LEAST else f"<= {AT_MOST[self.key]}"
        verdict = "met" if self.is_met else "MISSED"
        return f"{self.key:22} {self.value:7.2f}  {target:8} {verdict:6}  {self.basis}"


def spread(values: Sequence[float], unit: str = "s") -> str:
    return f"{median(values):.1f} {unit} ({min(values):.1f} to {max(values):.1f})"


def ratio(key: str, ours: Sequence[float], theirs: Sequence[float]) -> Figure:
    return Figure(key, median(ours) / median(theirs), f"{spread(ours)} over {spread(theirs)}")


def logged(what: str, cost: heat_load.Cost) -> heat_load.Cost:
    say(f"  {what}: {cost.wall_seconds:.1f} s, {cost.cpu_seconds:.1f} s of Heat's CPU")
    return cost


def against_in_tree(runs: int) -> Iterator[Figure]:
    # Warm up, so that neither measurement includes what Heat loads on first use.
    heat_load.ours(1), heat_load.in_tree(1)
    makers: dict[str, Callable[[int], heat_load.Cost]] = {
        "this driver": heat_load.ours,
        "in-tree": heat_load.in_tree,
        "bare servers": partial(floor.create, report=False),
        "bare servers that report": partial(floor.create, report=True),
    }
    rounds = [[logged(name, make(50)) for name, make in makers.items()] for _ in range(runs)]
    for key, name in (("heat_wall_ratio", "wall_seconds"), ("heat_cpu_ratio", "cpu_seconds")):
        ours, theirs, *floors = (
            [getattr(cost, name) for cost in each] for each in zip(*rounds, strict=True)
        )
        figure = ratio(key, ours, theirs)
        beside = (
            f"{what} {median(costs) / median(theirs):.2f}, {spread(costs)}"
            for what, costs in zip(list(makers)[2:], floors, strict=True)
        )
        yield replace(figure, basis="; ".join((figure.basis, *beside)))


def growth(runs: int) -> Iterator[Figure]:
    heat_load.ours(1)
    small, large = (
        [logged(f"{workers} workers", heat_load.ours(workers)) for _ in range(runs)]
        for workers in (15, 150)
    )
    yield ratio("growth_10x", [c.cpu_seconds for c in large], [c.cpu_seconds for c in small])
    few, many = small[0].resources, large[0].resources
    yield Figure("resources_per_worker", (many - few) / 135, f"{few} for 15, {many} for 150")


def largest(_runs: int) -> Iterator[Figure]:
    workers = heat_load.largest_group()
    others = heat_load.slow_group(workers)
    basis = f"slow workers; meanwhile another tenant's {len(others)} stacks took {spread(others)}"
    yield Figure("max_workers", workers, basis)


def against_kubeadm(runs: int) -> Iterator[Figure]:
    ours, theirs, idles = [], [], []
    for _ in range(runs):
        with boot.ours() as (seconds, worker):
            ours.append(seconds)
            idles.append(idle.measure(worker))
        theirs.append(boot.kubeadm())
        say(f"  boot: {ours[-1]:.1f} s, and kubeadm {theirs[-1]:.1f} s")
    yield ratio("boot_ratio", ours, theirs)
    own = [each.anonymous_mib for each in idles]
    with_files = spread([each.proportional_mib for each in idles], "MiB")
    basis = f"{spread(own, 'MiB')}; with the programs' files {with_files}"
    yield Figure("worker_overhead_mib", median(own), basis)
    polls = [each.requests_per_minute for each in idles]
    yield Figure("polls_per_node_minute", median(polls), spread(polls, "a minute"))


PARTS: dict[str, Callable[[int], Iterator[Figure]]] = {
    "boot": against_kubeadm,
    "heat": against_in_tree,
    "growth": growth,
    "largest": largest,
}


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures to FILE")
    parser.add_argument("--runs", type=int, default=3, help="runs per measurement (default 3)")
    parser.add_argument("--only", action="append", choices=PARTS, help="run only this benchmark")
    given = parser.parse_args()
    if given.runs < 1:
        parser.error("--runs must be 1 or more")
    if given.json and (given.json.is_dir() or not given.json.parent.is_dir()):
        parser.error(f"--json cannot write {given.json}")
    return given


def measure(name: str, runs: int) -> list[Figure]:
    state.enter_network()
    say(f"Measuring: {name}")
    return list(PARTS[name](runs))


def main() -> int:
    given, figures = arguments(), []
    if state.supervisor_pid():
        raise LabError("The benchmarks need a lab of their own. First run: tools/lab down")
    for name in dict.fromkeys(given.only or PARTS):
        lifecycle.up(Options(MAGNUM, instant=name != "boot"))
        try:
            # Use a new process, because it enters this lab's network and caches this lab's tokens.
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
                measured = pool.submit(measure, name, given.runs).result()
        finally:
            lifecycle.down()
        print(*measured, sep="\n", flush=True)
        figures += measured
        if given.json:
            found = {each.key: round(each.value, 3) for each in figures}
            given.json.write_text(json.dumps(found, indent=1) + "\n")
    return int(not all(each.is_met for each in figures))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except LabError as error:
        say(str(error))
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
