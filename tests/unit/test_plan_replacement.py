"""The plans of an upgrade that replaces servers."""

from oslotest import base

from k8s_containerized_driver.operations import replace_servers, resize, upgrade
from k8s_containerized_driver.spec.membership import Build
from tests.unit import planning, samples
from tests.unit.planning import WORKERS, members, record
from tests.unit.test_plan_masters import FIXED_ADDRESS, SHAPES, Cluster

VERSION = {"kube_tag": "v1.34.3"}
REPLACE = VERSION | {"upgrade_strategy": "replace"}


class Upgrade(base.BaseTestCase):
    def plan(self, labels, image="image", before=None, **fields):
        old = {"uuid": "old", "labels": VERSION, "flavor_id": "a", "master_flavor_id": "a"}
        new = old | {"uuid": "new", "labels": labels, "image_id": image} | fields
        seen = upgrade.Observed(
            members("master", 1),
            members("node", 2),
            master_builds={0: Build("image", "big")},
            worker_builds=dict.fromkeys((0, 1), Build("image", "small")),
            image=image,
        )
        target = upgrade.Target(WORKERS, old, new)
        return upgrade.plan(before or record(VERSION), target, seen, samples.site(), "name")

    def in_place(self, *arguments, **fields):
        jobs = self.plan(*arguments, **fields).jobs
        return [job.name for job in jobs if job.undo]

    def test_what_a_new_server_makes_needless_is_not_upgraded_in_place(self):
        everyone = ["control_plane_0", "masters_0", "workers_0", "workers_1"]
        self.assertEqual(everyone, self.in_place(VERSION, "newer"))
        self.assertEqual(everyone, self.in_place(REPLACE))
        self.assertEqual(everyone[:1], self.in_place(REPLACE | {"kube_tag": "v1.34.4"}, "newer"))
        self.assertEqual(everyone[:2], self.in_place(REPLACE, flavor_id="b"))
        self.assertEqual([], self.in_place(REPLACE, "newer"))
        # The same template again goes on with a replacement that has stopped.
        self.assertEqual([], self.in_place(REPLACE, flavor_id="b", uuid="old"))

    def test_a_flavor_changes_only_with_the_label_and_where_the_templates_differ(self):
        for labels, wanted, warnings in ((REPLACE, "b", 0), (VERSION, "small", 1)):
            plan = self.plan(labels, flavor_id="b")
            after = record(VERSION).upgraded_by([plan.record])
            self.assertEqual(("big", wanted), (after.masters.flavor, after.default_workers.flavor))
            self.assertEqual(warnings, len(plan.warnings))

    def test_a_flavor_that_had_to_wait_for_the_label_applies_with_it(self):
        waiting = record(VERSION).upgraded_by([self.plan(VERSION, flavor_id="b").record])
        self.assertEqual("b", self.plan(REPLACE, before=waiting).spec.workers.flavor)


class Masters(base.BaseTestCase):
    def test_all_are_replaced_with_one_spare_server_and_none_missing(self):
        for (labels, changes), count in ((SHAPES[0], 3), (SHAPES[1], 1), (SHAPES[2], 1)):
            cluster = Cluster(labels, masters=count, **changes)
            cluster.carry_out(replace_servers.master_steps(cluster.observed(), range(count)))
            sizes = {len(plan.record.masters.members) for plan in cluster.plans if plan.record}
            masters = cluster.record.masters
            self.assertEqual({count, count + 1}, sizes)
            self.assertEqual((count, False), (len(masters.members), masters.is_resizing))
            self.assertGreaterEqual(min(masters.members), count)
            if changes == FIXED_ADDRESS and not labels:
                self.assertIn("master_port_0", map(cluster.port_of, masters.members))

    def test_a_resize_gives_a_fixed_address_back_wherever_the_replacement_stopped(self):
        for stop_after in range(1, 8):
            cluster = Cluster(**FIXED_ADDRESS)
            cluster.carry_out(replace_servers.master_steps(cluster.observed(), [0])[:stop_after])
            cluster.resize(1)
            masters = cluster.record.masters
            ports = list(map(cluster.port_of, masters.members))
            self.assertEqual((["master_port_0"], False), (ports, masters.is_resizing), stop_after)

    def test_a_dead_master_with_the_fixed_address_does_not_block_an_unfinished_rotation(self):
        cluster = Cluster(masters=3, **FIXED_ADDRESS)
        cluster.lost = cluster.down = {0}
        self.assertEqual("finish 1", cluster.steps(1, has_unfinished_rotation=True)[-1])

    def test_a_new_master_that_does_not_join_costs_no_old_one(self):
        cluster = Cluster(masters=3)
        cluster.carry_out(replace_servers.master_steps(cluster.observed(), range(3))[:1])
        cluster.lost = cluster.never_joined = {3}
        self.assertEqual("finish 012", cluster.steps(3, is_complete=False)[-1])


class Workers(base.BaseTestCase):
    def setUp(self):
        super().setUp()
        self.first = planning.resize_plan(record(), resize.Change(succeeded=[0]))

    def removal(self, change, **states):
        plan = planning.resize_plan(self.first.record, change, members("node", 3, **states))
        return plan.servers.removed, plan.jobs[0].settings["must_drain"]

    def test_the_successor_is_made_first_and_the_count_stays(self):
        servers, count = self.first.servers, self.first.record.default_workers.count
        self.assertEqual(([2], [], 2), (list(servers.new), servers.removed, count))

    def test_any_later_resize_removes_the_old_worker_and_keeps_to_its_disruption_budgets(self):
        for change in (resize.Change(), resize.Change(2), resize.Change(3)):
            self.assertEqual(([0], True), self.removal(change))

    def test_a_worker_that_the_user_names_is_removed_even_undrained(self):
        self.assertEqual(([0], False), self.removal(resize.Change(2, ["test-0123abcd-node-0"])))

    def test_the_old_worker_stays_if_its_successor_does_not_join(self):
        self.assertEqual(([2], False), self.removal(resize.Change(2), lost=[2]))
