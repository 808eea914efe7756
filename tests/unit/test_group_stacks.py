"""A node group that has outgrown one stack."""

import dataclasses

from oslotest import base

from k8s_containerized_driver.operations.resize import Change
from k8s_containerized_driver.operations.support import group_stacks
from tests.unit import planning
from tests.unit.planning import WORKERS

FIRST = "test-0123abcd"
LATER = f"{FIRST}.workers-25"


class Plans(base.BaseTestCase):
    def plans(self, count, change, labels=None, unfinished=(), unconfirmed=(), **seen):
        """The first 25 workers are in the first stack, and any others in a later one."""
        record = planning.record(labels, workers=count)
        later = [LATER] if count > 25 else []
        group = dataclasses.replace(record.groups[WORKERS], open_stack="".join(later))
        workers = [
            dataclasses.replace(each, stack=FIRST if each.index < 25 else LATER)
            for each in planning.members("node", count)
        ]
        whole = planning.resize_plan(
            record.with_groups(group), change, workers, later_stacks=later, **seen
        )
        return group_stacks.split(whole, group, workers, unfinished, unconfirmed)

    def summary(self, plans):
        return [
            (p.stack_name, list(p.servers.new), p.servers.removed, [j.name for j in p.jobs])
            for p in plans
        ]

    def test_a_stack_with_room_grows_and_a_full_one_is_left_alone(self):
        self.assertEqual([(FIRST, [24, 25], [], [])], self.summary(self.plans(24, Change(26))))
        (plan,) = self.plans(25, Change(26))
        self.assertEqual([(LATER, [25], [], [])], self.summary([plan]))
        self.assertEqual(([], 25), (plan.servers.kept, len(plan.servers.others)))
        self.assertEqual([WORKERS], list(plan.record.groups))

    def test_the_autoscaler_restarts_when_its_own_request_opens_another_stack(self):
        scaled = {"labels": {"auto_scaling_enabled": "true"}, "is_from_autoscaler": True}
        for count, jobs in ((25, ["restart"]), (26, [])):
            (plan,) = self.plans(count, Change(count + 1), **scaled)
            self.assertEqual(jobs, [each.name for each in plan.jobs])

    def test_a_removal_changes_only_the_stack_of_that_worker(self):
        plans = self.plans(27, Change(26, {f"{FIRST}-node-3"}))
        self.assertEqual([(FIRST, [], [3], ["drain", "sync"])], self.summary(plans))

    def test_several_stacks_change_between_one_drain_and_one_sync(self):
        plans = self.plans(27, Change(27, {f"{FIRST}-node-3"}))
        self.assertEqual(
            [(LATER, [27], [], ["drain"]), (FIRST, [], [3], ["sync"])], self.summary(plans)
        )
        records = [each.record.groups[WORKERS] for each in plans]
        self.assertEqual([(1, [3]), (2, [])], [(each.serial, each.drained) for each in records])

    def test_a_stack_that_failed_is_updated_again(self):
        plans = self.plans(27, Change(27), unfinished=[FIRST], is_complete=False)
        self.assertEqual([(FIRST, [], [], ["sync"])], self.summary(plans))

    def test_a_stack_with_an_unconfirmed_write_is_written_before_workers_are_added(self):
        change, scaled = Change(28, {f"{FIRST}-node-3"}), {"auto_scaling_enabled": "true"}
        plans = self.plans(27, change, scaled, unconfirmed=[LATER, FIRST], is_complete=False)
        self.assertEqual(
            [(FIRST, [], [3], ["drain", "restart"]), (LATER, [27, 28], [], ["restart", "sync"])],
            self.summary(plans),
        )

    def test_no_record_counts_a_worker_or_opens_a_stack_before_heat_has_it(self):
        plans = self.plans(50, Change(52), unconfirmed=[FIRST], is_complete=False)
        records = [each.record.groups[WORKERS] for each in plans]
        self.assertEqual(
            [(50, LATER), (52, f"{FIRST}.workers-50")], [(r.count, r.open_stack) for r in records]
        )

    def test_a_worker_that_a_stopped_change_has_drained_goes_with_the_next(self):
        record = planning.record()
        record = record.with_groups(dataclasses.replace(record.groups[WORKERS], drained=[0]))
        servers = planning.resize_plan(record, Change(2)).servers
        self.assertEqual(([0], range(2, 3)), (servers.removed, servers.new))
