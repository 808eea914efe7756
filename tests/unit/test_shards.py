"""The nested stacks that hold a large stack's workers, and what Heat validates of them."""

from oslotest import base

from k8s_containerized_driver.operations.resize import Change
from k8s_containerized_driver.rendering.stacks import member_list, shards
from tests.unit import planning, samples

COUNT = 2 * shards.SIZE + 1


class Shards(base.BaseTestCase):
    @classmethod
    def setUpClass(cls):
        cls.settings = {"workers": COUNT, "network": samples.network(floating_ips=False)}
        cls.stack = planning.created(**cls.settings)

    def shard_by_index(self, stack):
        return {each.index: each.shard for each in member_list.parse(stack.files)}

    def test_the_shards_are_built_in_turn_and_the_first_lists_them_all(self):
        self.assertEqual({i: i // 64 for i in range(COUNT)}, self.shard_by_index(self.stack))
        resources = planning.template(self.stack)["resources"]
        self.assertEqual(["router_interface"], resources["kube_minions_1"]["depends_on"])
        self.assertEqual(["kube_minions_1"], resources["kube_minions_2"]["depends_on"])
        self.assertEqual(
            [{"get_attr": [f"kube_minions_{number}", "refs_map"]} for number in (1, 2)],
            resources["kube_minions"]["properties"]["others"]["map_merge"],
        )

    def test_a_removal_moves_no_worker_and_every_shard_waits_for_the_drain(self):
        named = {f"test-0123abcd-node-{index}" for index in (0, COUNT - 1)}
        plan = planning.resize_plan(planning.record(**self.settings), Change(COUNT - 2, named))
        after = planning.rendered(plan, self.stack)
        self.assertEqual({i: i // 64 for i in range(1, COUNT - 1)}, self.shard_by_index(after))
        # The empty shard stays. Heat would otherwise delete its last server after the job `sync`.
        self.assertIn("kube_minions_2.yaml", after.files)
        resources = planning.template(after)["resources"]
        self.assertIn("job_r1_drain", resources["kube_minions_1"]["depends_on"])
        self.assertIn("kube_minions", resources["job_r1_sync_handle"]["depends_on"])

    def test_new_workers_fill_the_first_shard_that_has_room(self):
        found = shards.for_new_workers([0] * 63 + [1] * 64 + [2])
        self.assertEqual([0, 2, 2], [next(found) for _ in range(3)])

    def test_a_validation_sees_nothing_that_heat_would_look_up_for_each_worker(self):
        (nested,) = member_list.parse(planning.created(workers=1).files)
        plain = member_list.parse(self.stack.files)[0].properties
        subnet = plain["networks"][0]["subnet"]
        for each in (nested.properties["image"], plain["image"], plain["flavor"], subnet):
            function = each["str_replace"]
            self.assertEqual({"get_resource": "gate"}, function["template"])
            self.assertEqual("", function["params"]["gate"])

    def test_the_autoscalers_workers_are_all_in_the_shard_that_it_reads(self):
        settings = self.settings | {"workers": 20}
        before = planning.created(**settings)
        for is_its_own, expected in ((True, {0}), (False, {0, 1})):
            record = planning.record(**settings)
            plan = planning.resize_plan(record, Change(70), is_from_autoscaler=is_its_own)
            after = planning.rendered(plan, before)
            self.assertEqual(expected, set(self.shard_by_index(after).values()))
