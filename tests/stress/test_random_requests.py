"""Random overlapping requests with faults, against real Magnum and Heat in an instant lab.

RANDOM_REQUESTS is the number of requests, and RANDOM_SEED the seed. A seed repeats the choices,
but not the timing.
"""

import collections
import concurrent.futures
import logging
import os
import sys
import traceback

from lab import accounts, options
from tests.functional import harness as h
from tests.model.lab_world import World
from tests.model.scenario import Scenario

REQUESTS = int(os.environ.get("RANDOM_REQUESTS", "500"))
SEED = int(os.environ.get("RANDOM_SEED", "0"))
CLUSTERS = 3
# Longer than the time between two of Magnum's status polls.
QUIET_SECONDS = 11
DEADLINE_SECONDS = 1500

# A burst opens more connections than a session keeps, and each would log a warning.
logging.getLogger("urllib3.connectionpool").setLevel(logging.ERROR)


def summary(tally, seconds):
    lines = [f"Seed {SEED}, {seconds / 60:.1f} minutes"]
    for subject in ("request", "receipt", "fault", "end state"):
        counts = {name: n for (kind, name), n in sorted(tally.items()) if kind == subject}
        details = ", ".join(f"{name}: {n}" for name, n in counts.items())
        lines.append(f"{sum(counts.values())} {subject}s ({details})")
    return "\n".join(lines)


class RandomRequests(h.LabTest):
    account = accounts.LARGE

    def test_no_server_is_lost_and_every_status_is_true(self):
        if not options.current().instant:
            raise h.cannot_run("This needs: tools/lab up --instant")
        world = World()
        self.addCleanup(world.delete_templates)
        scenarios = [
            Scenario(world, f"{SEED}.{number}", QUIET_SECONDS, DEADLINE_SECONDS)
            for number in range(CLUSTERS)
        ]
        with concurrent.futures.ThreadPoolExecutor(CLUSTERS) as pool:
            runs = [pool.submit(each.run, -(-REQUESTS // CLUSTERS)) for each in scenarios]
        tally = sum((each.tally for each in scenarios), collections.Counter())
        tally.update(("fault", each.trouble.value) for each in world.faults)
        print(summary(tally, world.now()), file=sys.__stderr__)
        # A cluster that breaks an invariant is left in the lab, to be looked at.
        errors = filter(None, (each.exception() for each in runs))
        if failures := ["".join(traceback.format_exception(error)) for error in errors]:
            self.fail("\n\n".join(failures))
        self.assertGreater(tally["receipt", "taken"], REQUESTS // 3)
