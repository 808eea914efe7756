"""Creates, resizes and deletes one large cluster, while another tenant uses Heat."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from lab import accounts
from lab.bench import cloud
from lab.processes import LabError, say, wait_for

WORKERS = 1000
# Another tenant's stack counts as starved if it takes longer than this.
STARVED_SECONDS = 60
PAUSE_SECONDS = 20
SMALL_STACK = {
    "heat_template_version": "wallaby",
    "resources": {"network": {"type": "OS::Neutron::Net"}},
}


@dataclass
class OtherTenant:
    """Each call creates and deletes a small stack, unless the last was a moment ago."""

    seconds: list[float] = field(default_factory=list)
    _next: float = 0

    def __call__(self) -> None:
        if (start := time.monotonic()) < self._next:
            return
        with cloud.stack("small", SMALL_STACK, accounts.ADMIN) as small:
            is_done = partial(cloud.stack_is_complete, small)
            wait_for("another tenant's stack", is_done, STARVED_SECONDS)
            self.seconds.append(time.monotonic() - start)
        self._next = time.monotonic() + PAUSE_SECONDS


def largest_group() -> int:
    """Return the maximum node group size, as stated in the driver's refusal of a larger group."""
    with cloud.cluster("silent", WORKERS, labels=cloud.WIDE) as cluster:
        wait_for("the refusal", lambda: cluster.failure, 120)
        failure = str(cluster.failure)
        if cluster.stack_id or not (room := re.search(r"(?:room for|0 to) (\d+)", failure)):
            raise LabError(f"{WORKERS} workers in one group were not refused up front: {failure}")
    return int(room[1])


def life_cycle(largest: int, other: OtherTenant) -> dict[str, str]:
    """Return what each step cost. Three groups start together, and one is the largest."""
    half = (WORKERS - largest) // 2
    sizes = {"a": largest, "b": half, "c": WORKERS - largest - half}
    costs: dict[str, str] = {}

    @contextmanager
    def step(name: str) -> Iterator[None]:
        start, cpu = time.monotonic(), cloud.heat_cpu_seconds()
        yield
        cpu = cloud.heat_cpu_seconds() - cpu
        costs[name] = f"{time.monotonic() - start:.0f} s and {cpu:.0f} s of Heat's CPU"
        say(f"  {name}: {costs[name]}")

    with cloud.cluster("slow", 0, labels=cloud.WIDE) as cluster:
        cluster.wait()
        cluster.settle(0)
        with step("create"):
            for name, count in sizes.items():
                cluster.add_group(name, count)
            cluster.settle(WORKERS, other)
        with step("remove one"):
            cluster.resize(largest - 1, "a", "7")
            cluster.settle(WORKERS - 1, other)
        with step("add two"):
            cluster.resize(half + 2, "b")
            cluster.settle(WORKERS + 1, other)
        with step("delete"):
            cluster.delete()
    return costs
