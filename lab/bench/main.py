"""Run the benchmarks, and report each figure against its target."""

import argparse
import json
import multiprocessing
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from lab import lifecycle, state
from lab.bench import boot, cloud, heat_load, idle, large
from lab.options import Options
from lab.processes import LabError, say

# The last Magnum release that has the in-tree driver.
MAGNUM = 22
# With slow boots, the in-tree driver's waits fill Heat's threads, and it can take most of an hour.
PATIENCE_SECONDS = 600
AT_MOST = {
    "heat_wall_ratio": 0.45,
    "heat_cpu_ratio": 0.33,
    "slow_boot_ratio": 0.6,
    "resources_per_worker": 2,
    "growth_10x": 11,
    "resize_growth_10x": 3,
    "boot_ratio": 0.7,
    "worker_overhead_mib": 150,
    "polls_per_node_minute": 0.25,
    "idle_poll_kib": 8,
}
AT_LEAST = {"max_workers": 400, "cluster_workers": 1000}


@dataclass(frozen=True)
class Figure:
    key: str
    value: float
    basis: str

    @property
    def is_met(self) -> bool:
        return AT_LEAST.get(self.key, 0) <= self.value <= AT_MOST.get(self.key, self.value)

    def __str__(self) -> str:
        limits = ((">=", AT_LEAST), ("<=", AT_MOST))
        target = "".join(f"{sign} {of[self.key]}" for sign, of in limits if self.key in of)
        verdict = "MISSED" if not self.is_met else "met" if target else ""
        return f"{self.key:22} {self.value:7.2f}  {target:8} {verdict:6}  {self.basis}"


def spread(values: Sequence[float], unit: str = "s") -> str:
    extremes = f" ({min(values):.1f} to {max(values):.1f})" if len(values) > 1 else ""
    return f"{median(values):.1f} {unit}{extremes}"


def ratio(key: str, ours: Sequence[float], theirs: Sequence[float]) -> Figure:
    return Figure(key, median(ours) / median(theirs), f"{spread(ours)} over {spread(theirs)}")


def logged(what: str, cost: heat_load.Cost) -> heat_load.Cost:
    say(f"  {what}: {cost.wall_seconds:.1f} s, {cost.cpu_seconds:.1f} s of Heat's CPU")
    return cost


def against_in_tree(runs: int, workers: int = 50, prefix: str = "") -> Iterator[Figure]:
    # Warm up, so that neither measurement includes what Heat loads on first use.
    heat_load.ours(1), heat_load.in_tree(1)
    makers = {"this driver": heat_load.ours, "in-tree": heat_load.in_tree}
    rounds = [[logged(name, make(workers)) for name, make in makers.items()] for _ in range(runs)]
    both = list(zip(*rounds, strict=True))
    yield ratio(f"{prefix}heat_wall_ratio", *([c.wall_seconds for c in each] for each in both))
    yield ratio(f"{prefix}heat_cpu_ratio", *([c.cpu_seconds for c in each] for each in both))


def on_real_services(runs: int) -> Iterator[Figure]:
    cloud.lift_server_group_quota()
    return against_in_tree(runs, 20, "real_")


def slow_boots(_runs: int) -> Iterator[Figure]:
    heat_load.ours(1), heat_load.in_tree(1)
    ours = logged("this driver", heat_load.ours(80, "slow")).wall_seconds
    try:
        theirs = heat_load.in_tree(80, "slow", PATIENCE_SECONDS).wall_seconds
    except heat_load.OutOfTime:
        basis = f"at most: {ours:.1f} s, and the in-tree driver was stopped at {PATIENCE_SECONDS} s"
        yield Figure("slow_boot_ratio", ours / PATIENCE_SECONDS, basis)
    else:
        yield ratio("slow_boot_ratio", [ours], [theirs])


def growth(runs: int) -> Iterator[Figure]:
    heat_load.ours(1)
    creates, resizes = {}, {}
    for size in (15, 150):
        costs = [heat_load.create_and_add_one(size) for _ in range(runs)]
        creates[size] = [logged(f"{size} workers", each) for each, _ in costs]
        resizes[size] = [logged("one more", each).cpu_seconds for _, each in costs]
    yield ratio("growth_10x", *([c.cpu_seconds for c in creates[size]] for size in (150, 15)))
    few, many = creates[15][0].resources, creates[150][0].resources
    yield Figure("resources_per_worker", (many - few) / 135, f"{few} for 15, {many} for 150")
    yield ratio("resize_growth_10x", resizes[150], resizes[15])


def largest(_runs: int) -> Iterator[Figure]:
    workers, other = large.largest_group(), large.OtherTenant()
    costs = large.life_cycle(workers, other)
    basis = f"meanwhile another tenant's {len(other.seconds)} stacks took {spread(other.seconds)}"
    yield Figure("max_workers", workers, basis)
    yield Figure("cluster_workers", large.WORKERS, "; ".join(map(": ".join, costs.items())))


def against_kubeadm(runs: int) -> Iterator[Figure]:
    ours, theirs = [], []
    for run in range(runs):
        with boot.ours() as (seconds, cluster, worker):
            ours.append(seconds)
            if run == 0:
                seen = idle.measure(cluster, worker)
        theirs.append(boot.kubeadm())
        say(f"  boot: {ours[-1]:.1f} s, and kubeadm {theirs[-1]:.1f} s")
    yield ratio("boot_ratio", ours, theirs)
    with_files = f"with the programs' files {seen.proportional_mib:.0f} MiB"
    yield Figure("worker_overhead_mib", seen.anonymous_mib, with_files)
    start = f"a job started within {seen.job_start_seconds:.0f} s"
    yield Figure("polls_per_node_minute", seen.requests_per_minute, start)
    yield Figure("idle_poll_kib", seen.poll_kib, "after an upgrade")


PARTS: dict[str, Callable[[int], Iterator[Figure]]] = {
    "boot": against_kubeadm,
    "heat": against_in_tree,
    "real": on_real_services,
    "slow": slow_boots,
    "growth": growth,
    "largest": largest,
}
ON_REAL_SERVICES = ("boot", "real")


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
        lifecycle.up(Options(MAGNUM, instant=name not in ON_REAL_SERVICES))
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
