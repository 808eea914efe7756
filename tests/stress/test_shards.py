"""A node group with more workers than one shard holds, against real Heat in an instant lab."""

from k8s_containerized_driver.rendering.stacks import shards
from lab import accounts, options
from tests.functional import harness as h

COUNT = shards.SIZE + 2


class Shards(h.LabTest):
    account = accounts.LARGE

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        if not options.current().instant:
            raise h.cannot_run("This needs: tools/lab up --instant")
        template = h.instant_template()
        cls.cluster = cls.create("shards", template, "--floating-ip-disabled", nodes=COUNT)
        cls.main = cls.cluster.expect("CREATE_COMPLETE")["stack_id"]

    def servers(self):
        found = self.cluster.servers("-node-")
        return {name.rpartition("-")[2]: each["id"] for name, each in found.items()}

    def shard(self, number):
        return h.resources(self.main)[shards.name(number)]["physical_resource_id"]

    def assert_all_are_listed(self):
        self.assertEqual(self.servers(), h.outputs(self.shard(0))["refs_map"])
        addresses = map(h.address, self.cluster.servers("-node-").values())
        self.assertCountEqual(addresses, self.cluster.show()["node_addresses"])

    def test_1_magnum_and_the_autoscaler_see_the_workers_of_every_shard(self):
        self.assertEqual({"gate", "64", "65"}, set(h.resources(self.shard(1))))
        self.assertEqual(COUNT, len(self.servers()))
        self.assert_all_are_listed()

    def test_2_a_removal_takes_the_named_workers_and_may_empty_a_shard(self):
        before = self.servers()
        self.cluster.resize(COUNT - 3, *(before.pop(index) for index in ("3", "64", "65")))
        self.assertEqual(before, self.servers())
        self.assertEqual({"gate"}, set(h.resources(self.shard(1))))
        self.assert_all_are_listed()

    def test_3_the_delete_takes_every_shard(self):
        self.cluster.delete()
        self.assertEqual({}, self.servers())
