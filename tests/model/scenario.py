"""One user's clusters, one after another: send a burst, wait for rest, check the invariants.

The world is the simulation or the lab. It has these members:

    profile                     a generator.Profile
    now(), sleep(seconds)
    faults                      every fault that has begun, in any scenario
    new_cluster()               a cluster that is not created yet

A cluster has these:

    start(burst)                send the requests and start the faults, each after its delay
    observe()                   a history.Snapshot, or None if the cloud does not answer
    is_quiet(seen)              whether all of the burst is over, as far as the world can tell
    review(burst)               complete the burst's records with what is known by now
"""

from __future__ import annotations

import collections
import math
import random

from tests.model.generator import Generator
from tests.model.history import Burst, Kind, Request, Snapshot
from tests.model.invariants import Invariants

LOOK_SECONDS = 4


class Violation(AssertionError):
    """An invariant does not hold. The message has the seed and the history."""

    def __init__(self, seed, breaches, history):
        self.breaches = list(dict.fromkeys(breaches))
        super().__init__("\n".join([f"Seed {seed}:", *self.breaches, "History:", *history]))


class Scenario:
    def __init__(self, world, seed, quiet_seconds, deadline_seconds):
        """A cluster is at rest when nothing has changed for `quiet_seconds`."""
        self._world, self._seed = world, seed
        self._quiet_seconds, self._deadline_seconds = quiet_seconds, deadline_seconds
        self._generator = Generator(random.Random(seed), world.profile)
        self.history = []
        self.tally = collections.Counter()

    def run(self, requests):
        """Send that many requests, and then delete the last cluster."""
        state = Snapshot()
        while requests > 0 or state.status:
            if not state.status:
                cluster, invariants = self._world.new_cluster(), Invariants()
            if requests > 0:
                burst = self._generator.burst(state, requests)
            else:
                burst = Burst(state, [Request(Kind.DELETE)], [])
            requests -= len(burst.requests)
            state = self.play(cluster, invariants, burst)

    def play(self, cluster, invariants, burst):
        """Return the cluster's state at rest after the burst, or raise Violation."""
        world, start = self._world, self._world.now()
        cluster.start(burst)
        looks, breaches = self._wait_for_rest(cluster)
        after = looks[-1][1]
        burst.faults = [
            each
            for each in world.faults
            if each.ended >= start and (not each.server or each.server in burst.before.servers)
        ]
        burst.seen.update(*(seen.servers for _, seen in looks))
        cluster.review(burst)
        self._record(burst, start, after)
        breaches = breaches or list(_breaches(invariants, burst, looks, self.history))
        if breaches:
            raise Violation(self._seed, breaches, self.history)
        return after

    def _wait_for_rest(self, cluster):
        """Return each different snapshot with its time, and a breach if there was no rest."""
        world, looks = self._world, []
        deadline, busy_at = world.now() + self._deadline_seconds, world.now()
        while world.now() < deadline:
            world.sleep(LOOK_SECONDS)
            time, seen = world.now(), cluster.observe()
            if seen is None:
                busy_at = time
                continue
            if not looks or seen != looks[-1][1]:
                looks.append((time, seen))
                busy_at = time
            elif seen.is_in_progress or not cluster.is_quiet(seen):
                busy_at = time
            elif time - busy_at >= self._quiet_seconds:
                return looks, []
        breach = f"The cluster is not at rest after {self._deadline_seconds} s."
        return looks or [(math.inf, Snapshot())], [breach]

    def _record(self, burst, start, after):
        events = [(each.sent, f"{each}: {each.receipt.value}") for each in burst.requests]
        events += [(each.began, f"FAULT: {each}") for each in burst.faults]
        self.history.append(f"Burst at {start:.0f} s")
        self.history += [f"  {time:.2f} {text}" for time, text in sorted(events)]
        self.history.append(f"  {self._world.now():.2f} {after}")
        self.tally.update(("request", each.kind.value) for each in burst.requests)
        self.tally.update(("receipt", each.receipt.value) for each in burst.requests)
        self.tally["end state", after.status or "deleted"] += 1


def _breaches(invariants, burst, looks, history):
    arrived = max((each.arrived for each in burst.possible()), default=math.inf)
    for time, seen in looks[:-1]:
        if time > arrived and (early := list(invariants.while_waiting(burst, seen))):
            history.append(f"  Before that, at {time:.2f}: {seen}")
            yield from (f"Before the cluster was at rest: {each}" for each in early)
            break
    yield from invariants.at_rest(burst, looks[-1][1])
