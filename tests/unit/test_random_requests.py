"""Random overlapping requests with faults, against Magnum's real conductor on simulated time.

To repeat one seed: RANDOM_SEED=7 python -m testtools.run tests.unit.test_random_requests
"""

import contextlib
import functools
import itertools
import logging
import os

from oslotest import base

from k8s_containerized_driver import conf
from k8s_containerized_driver.clients import magnum_api
from tests.model.history import MASTERS, WORKERS, Burst, Fault, Kind, Request, Snapshot, Trouble
from tests.model.invariants import Invariants
from tests.model.scenario import Scenario, Violation
from tests.model.simulation import seams
from tests.model.simulation.world import World, simulated

REQUESTS_PER_SEED = 15
# Longer than a request's lease and one turn of the health job together.
QUIET_SECONDS = 140
DEADLINE_SECONDS = 2 * 3600
# These are empty once every cluster is deleted.
TABLES = ("cluster", "nodegroup", "x509keypair")

# oslotest would keep, and stestr print, two lines for each status poll.
for noisy in ("magnum", "oslo_db", "stevedore"):
    logging.getLogger(noisy).setLevel(logging.WARNING)


def seeds():
    if seed := os.environ.get("RANDOM_SEED"):
        return [int(seed)]
    return range(100 if os.environ.get("FULL_TESTS") else 2)


@contextlib.contextmanager
def workers_per_stack(count):
    conf.options()
    magnum_api.CONF.set_override("workers_per_stack", count, conf.GROUP)
    try:
        yield
    finally:
        magnum_api.CONF.clear_override("workers_per_stack", conf.GROUP)


def simulate(seed):
    """Return the tally of one seed's requests, or raise Violation."""
    # With an odd seed, a node group is soon spread over several stacks.
    with simulated(seed) as world, workers_per_stack(2 if seed % 2 else 25):
        scenario = Scenario(world, seed, QUIET_SECONDS, DEADLINE_SECONDS)
        try:
            scenario.run(REQUESTS_PER_SEED)
        except Violation as violation:
            breaches = [*violation.breaches, *world.crashes]
            history = [*scenario.history, "The last burst in detail:", *world.trace]
            raise Violation(seed, breaches, history) from None
        left = [f"The table {name} still has a row." for name in TABLES if seams.rows(name)]
        if world.crashes or left:
            raise Violation(seed, [*world.crashes, *left], [*scenario.history, *world.trace])
        return scenario.tally


def player(world):
    """Return a function that plays a burst on one new cluster, and returns what it leaves."""
    scenario = Scenario(world, 0, QUIET_SECONDS, DEADLINE_SECONDS)
    return functools.partial(scenario.play, world.new_cluster(), Invariants())


def indexes(snapshot):
    return [each.index for each in snapshot.servers_of(WORKERS)]


class RandomRequests(base.BaseTestCase):
    def test_no_server_is_lost_and_every_status_is_true(self):
        for seed in seeds():
            tally = simulate(seed)
            self.assertGreater(tally["receipt", "taken"], 0, f"Seed {seed} reached no driver.")

    def after_a_late_write(self, late, seconds, count):
        """Resize two workers to `late`, which Heat takes late, and then twice to `count`."""
        with simulated(0) as world, workers_per_stack(2):
            play = player(world)
            seen = play(Burst(Snapshot(), [Request(Kind.CREATE, count=2)], []))
            both = [Request(Kind.RESIZE, count=late), Request(Kind.RESIZE, count=count, delay=20)]
            seen = play(Burst(seen, both, [Fault(Trouble.WRITE_LATE, 0, seconds)]))
            return seen, play(Burst(seen, [Request(Kind.RESIZE, count=count)], []))

    def test_a_late_write_to_one_stack_of_a_group_cannot_undo_a_later_resize(self):
        # The first resize's write is an update of the first stack, or the create of a second.
        for late, count in ((0, 3), (3, 1), (3, 2)):
            seen, _ = self.after_a_late_write(late, 150, count)
            self.assertEqual(list(range(count)), indexes(seen), f"from {late} to {count}")

    def test_a_late_write_that_meets_a_resize_leaves_a_true_count_and_no_name_twice(self):
        # The second resize starts its work about 75 s after the first one's write was sent.
        for (late, count), seconds in itertools.product(((0, 3), (3, 1)), (70, 77, 84, 91)):
            case = f"from {late} to {count}, {seconds} s late"
            seen, repeated = self.after_a_late_write(late, seconds, count)
            self.assertEqual(seen.groups[WORKERS].count, len(indexes(seen)), case)
            self.assertEqual(count, len(set(indexes(repeated))), case)

    def test_a_late_write_cannot_bring_back_node_labels_that_were_taken_back(self):
        if not World.profile.has_node_labels:
            self.skipTest("This release of Magnum has no node labels.")

        def labelling(value, delay=0):
            return Request(Kind.GROUP_UPDATE, patch={"node_labels": {"n": value}}, delay=delay)

        with simulated(0) as world:
            play = player(world)
            seen = play(Burst(Snapshot(), [Request(Kind.CREATE, count=1)], []))
            seen = play(Burst(seen, [labelling("kept")], []))
            late = Fault(Trouble.WRITE_LATE, 0, 200)
            play(Burst(seen, [labelling("taken-back"), labelling("kept", 100)], [late]))
            (stack,) = world.heat.top_stacks()
            self.assertNotIn("taken-back", stack.given["record"])

    def test_no_worker_is_added_once_every_master_is_deleted_but_one_can_be_removed(self):
        with simulated(0) as world:
            play = player(world)
            seen = play(Burst(Snapshot(), [Request(Kind.CREATE, count=2)], []))
            faults = [Fault(Trouble.SERVER_LOST, -1, server=seen.servers_of(MASTERS)[0])]
            seen = play(Burst(seen, [Request(Kind.RESIZE, count=3)], faults))
            self.assertIn("every master has been deleted", seen.groups[WORKERS].reason)
            seen = play(Burst(seen, [Request(Kind.GROUP_CREATE, "g1", 1)], []))
            self.assertIn("every master has been deleted", seen.groups["g1"].reason)
            self.assertEqual((2, 1), (len(seen.servers), len(seen.stacks)))
            self.assertEqual([0], indexes(play(Burst(seen, [Request(Kind.RESIZE, count=1)], []))))

    def test_a_delete_wins_over_a_create_that_heat_is_running(self):
        with simulated(0) as world:
            requests = [Request(Kind.CREATE, count=3), Request(Kind.DELETE, delay=10)]
            burst = Burst(Snapshot(), requests, [])
            self.assertEqual(Snapshot(), player(world)(burst))
            self.assertIn("is DELETE_FAILED", "".join(world.trace))
            self.assertNotIn("saves cluster as DELETE_FAILED", "".join(world.trace))
