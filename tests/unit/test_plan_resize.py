"""The plans of a resize, and of a node group's update and delete, which share its code."""

import dataclasses

from hypothesis import given
from hypothesis import strategies as st
from oslotest import base

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.operations.resize import Change
from k8s_containerized_driver.rendering.stacks import member_list
from k8s_containerized_driver.spec.plan import Servers
from tests.unit import planning, samples
from tests.unit.planning import WORKERS, members, record, resize_plan

TAINT = {"key": "t", "effect": "NoSchedule"}


def node(index):
    return f"test-0123abcd-node-{index}"


def order(plan):
    return ["servers" if each.servers else [job.name for job in each.jobs] for each in plan.stages]


class Members(base.BaseTestCase):
    def test_growth_uses_new_indexes_and_needs_no_job(self):
        plan = resize_plan(record(), Change(4))
        self.assertEqual((Servers(range(2, 4), [0, 1], []), []), (plan.servers, plan.jobs))
        stored = plan.record.groups[WORKERS]
        self.assertEqual((4, 4), (stored.count, stored.next_index))

    def test_growth_skips_the_index_of_a_worker_that_the_record_does_not_count(self):
        plan = resize_plan(record(workers=2), Change(4), members("node", 3))
        self.assertEqual(Servers(range(3, 4), [0, 1, 2], []), plan.servers)

    def test_a_named_node_is_drained_then_deleted_and_then_its_node_object(self):
        plan = resize_plan(record(workers=3), Change(2, {node(0)}))
        self.assertEqual(Servers(range(3, 3), [1, 2], [0]), plan.servers)
        self.assertEqual([["drain"], "servers", ["sync"]], order(plan))

    def test_a_named_node_is_replaced_if_the_count_stays(self):
        plan = resize_plan(record(), Change(2, {node(0)}))
        self.assertEqual(Servers(range(2, 3), [1], [0]), plan.servers)

    def test_a_lost_node_is_replaced_and_a_dead_one_is_not_drained(self):
        plan = resize_plan(record(), Change(2), members("node", 2, lost=[0], down=[0]))
        self.assertEqual(Servers(range(2, 3), [1], [0]), plan.servers)
        self.assertEqual([[], "servers", ["sync"]], order(plan))

    def test_the_same_count_repairs_a_settled_cluster_and_else_plans_nothing(self):
        self.assertIsNone(resize_plan(record(), Change(2)))
        for seen in ({"was_settled": True}, {"is_complete": False}):
            self.assertEqual(
                [[], "servers", ["sync"]], order(resize_plan(record(), Change(2), **seen))
            )

    def test_with_no_master_running_servers_change_and_a_warning_says_what_did_not(self):
        plan = resize_plan(record(), Change(1), masters=members("master", 1, down=[0]))
        self.assertEqual(([1], []), (plan.servers.removed, plan.jobs))
        self.assertIn("No master was running", *plan.warnings)

    def test_the_autoscaler_is_restarted_after_another_users_resize(self):
        scaled = record({"auto_scaling_enabled": "true"})
        (restart,) = resize_plan(scaled, Change(3)).jobs
        self.assertEqual(("restart", False), (restart.name, restart.blocks_next_stage))
        self.assertEqual([], resize_plan(scaled, Change(3), is_from_autoscaler=True).jobs)

    def test_other_groups_count_against_the_subnets_size(self):
        small = planning.with_group(record({"fixed_subnet_cidr": "10.0.0.0/28"}), count=8)
        self.assertIn("too small", str(self.assertRaises(Refused, resize_plan, small, Change(4))))

    @samples.seeded(30)
    @given(st.permutations(range(8)), st.integers(1, 5), st.randoms())
    def test_shrinks_that_arrive_in_any_order_remove_only_named_nodes(self, victims, size, random):
        requests = [(7 - number, node(victims[number])) for number in range(size)]
        random.shuffle(requests)
        current, workers, removed = record(workers=8), members("node", 8), set()
        for count, name in requests:
            others = [each for _, each in requests]
            if plan := resize_plan(current, Change(count, {name}), workers, named_by_others=others):
                servers, current = plan.servers, plan.record
                removed |= set(servers.removed)
                everyone = members("node", servers.new.stop)
                workers = [everyone[index] for index in (*servers.kept, *servers.new)]
        self.assertEqual(set(victims[:size]), removed & set(range(8)))


class LabelsAndTaints(base.BaseTestCase):
    def test_an_update_keeps_the_recorded_count_and_every_member(self):
        plan = resize_plan(record(workers=3), Change(node_labels={"a": "1"}))
        self.assertEqual(Servers(range(3, 3), [0, 1, 2], []), plan.servers)
        self.assertEqual({"a": "1"}, plan.jobs[0].settings["group"]["labels"])

    def test_a_resize_keeps_the_recorded_labels_and_taints(self):
        labelled = resize_plan(record(), Change(node_labels={"a": "1"}, node_taints=[TAINT])).record
        workers = resize_plan(labelled, Change(3)).spec.workers
        self.assertEqual(({"a": "1"}, "t"), (workers.node_labels, workers.node_taints[0].key))

    def test_removed_ones_are_remembered_until_an_update_has_completed(self):
        had = {"node_labels": {"a": "1", "b": "1"}, "node_taints": [TAINT], "former_labels": ["z"]}
        before = record().with_groups(dataclasses.replace(record().default_workers, **had))
        for is_complete, former in ((True, ["a"]), (False, ["a", "z"])):
            change = Change(node_labels={"b": "2"}, node_taints=[])
            new = resize_plan(before, change, is_complete=is_complete).record.groups[WORKERS]
            self.assertEqual((former, [TAINT]), (new.former_labels, new.former_taints))

    def test_an_update_needs_a_running_master(self):
        change, off = Change(node_labels={"a": "1"}), members("master", 1, down=[0])
        self.assertRaises(Refused, resize_plan, record(), change, masters=off)


class InHeat(base.BaseTestCase):
    def setUp(self):
        super().setUp()
        self.stack = planning.created(workers=3)

    def shrunk(self, stack, revision):
        update = planning.rendered(resize_plan(record(workers=3), Change(2)), stack, revision)
        return dataclasses.replace(update, files={**stack.files, **update.files})

    def test_only_the_jobs_and_the_list_of_members_change(self):
        second = self.shrunk(self.shrunk(self.stack, 0), 1)
        before, after = (planning.template(each)["resources"] for each in (self.stack, second))
        self.assertEqual(["router_interface", "job_r2_drain"], after["kube_minions"]["depends_on"])
        self.assertIn("kube_minions", after["job_r2_sync_handle"]["depends_on"])
        after["kube_minions"]["depends_on"].pop()
        self.assertEqual(
            {name: each for name, each in before.items() if not name.startswith("job_r0_")},
            {name: each for name, each in after.items() if not name.startswith("job_r2_")},
        )
        listed = (member_list.parse(each.files) for each in (self.stack, second))
        self.assertEqual(next(listed)[:2], next(listed))

    def test_an_update_needs_the_revision_before_it_and_claims_its_own(self):
        second = self.shrunk(self.shrunk(self.stack, 0), 1)
        declared = planning.template(second)["parameters"]
        self.assertEqual(
            {"revision_1": {"type": "string"}, "revision_2": {"type": "string", "immutable": True}},
            {name: each for name, each in declared.items() if name.startswith("revision_")},
        )
        self.assertEqual({"format_version", "record", "revision_2"}, set(second.parameters))

    def test_a_replacement_needs_room_beside_the_worker_that_leaves(self):
        def replace(*indexes):
            plan = resize_plan(record(workers=3), Change(3, set(map(node, indexes))))
            spec = dataclasses.replace(plan.spec, site=samples.site(resource_limit=78))
            return planning.rendered(dataclasses.replace(plan, spec=spec), self.stack)

        self.assertIn(node(3), replace(0).files[member_list.FILE])
        self.assertIn("Resize to 1 first", str(self.assertRaises(Refused, replace, 0, 1)))
