"""The plans that create and delete clusters and node groups, and that rotate a credential."""

import dataclasses
from unittest import mock

from oslotest import base

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.operations import create, create_nodegroup, delete, rotate_credential
from k8s_containerized_driver.operations.resize import Change
from k8s_containerized_driver.operations.support import add_ons
from k8s_containerized_driver.rendering.node.cloud_config import Login, Logins
from k8s_containerized_driver.spec import releases
from k8s_containerized_driver.spec.plan import Servers
from k8s_containerized_driver.spec.record import Record
from tests.unit import planning, samples
from tests.unit.planning import GPU, group_plan, members, record

CINDER = {"cinder_csi_enabled": "true"}


class Cluster(base.BaseTestCase):
    def test_one_stage_makes_the_masters_and_the_workers(self):
        plan = create.plan(samples.spec(workers=3), record(workers=3), "login")
        self.assertEqual([Servers(range(3), with_masters=True)], [s.servers for s in plan.stages])

    def test_only_a_cluster_whose_add_ons_need_logins_gets_them(self):
        for labels, name in (({}, ""), (CINDER, "login")):
            self.assertEqual(name, create.plan(samples.spec(labels), record(), "login").login_name)

    def test_the_stack_stores_the_record_and_is_given_each_parameter(self):
        stack = planning.created()
        self.assertEqual(record(), Record.from_json(stack.parameters["record"]))
        self.assertEqual(set(planning.template(stack)["parameters"]), set(stack.parameters))

    def test_a_retired_version_is_refused_for_a_new_cluster_and_a_running_one_can_grow(self):
        old = {"kube_tag": "v1.33.4"}
        retired = dataclasses.replace(releases.RELEASES[33], retired=True)
        with mock.patch.dict(releases.RELEASES, {33: retired}):
            error = self.assertRaises(Refused, create.plan, samples.spec(old), record(old), "")
            self.assertIn("use Kubernetes 1.34 or later", str(error))
            self.assertEqual(
                "v1.33.4", planning.resize_plan(record(old), Change(3)).spec.labels.kube_tag
            )

    def test_the_autoscalers_limit_holds_the_node_count(self):
        self.assertEqual(3, add_ons.autoscalers_limit(samples.spec(workers=2)))
        self.assertRaises(Refused, add_ons.autoscalers_limit, samples.spec({"max_node_count": "1"}))

    def test_a_delete_takes_the_main_stack_last(self):
        self.assertEqual(
            [["gpu", "up"], ["main"]], delete.plan("main", ["gpu", "main", "up"]).stages
        )


class NodeGroup(base.BaseTestCase):
    def test_it_has_the_clusters_settings_and_its_own_on_top(self):
        cluster = record({"kube_tag": "v1.33.4", "node_drain_timeout": "20"})
        plan = group_plan(cluster, {"availability_zone": "west", "unknown": "x"}, count=2)
        has = plan.spec.labels
        self.assertEqual(
            ("v1.33.4", 20, "west"), (has.kube_tag, has.node_drain_timeout, has.availability_zone)
        )
        self.assertEqual({"availability_zone": "west"}, plan.record.groups[GPU].own_labels)
        self.assertIn("unknown", *plan.warnings)

    def test_its_stack_stores_only_its_own_part_of_the_record(self):
        stack = planning.rendered(group_plan(record()))
        self.assertEqual("test-0123abcd-gpu-abcd", stack.name)
        self.assertEqual([GPU], list(Record.from_json(stack.parameters["record"]).groups))
        self.assertEqual(set(planning.template(stack)["parameters"]), set(stack.parameters))

    def test_it_cannot_change_a_fixed_label_or_pass_the_masters(self):
        for own, words in (
            ({"flannel_network_cidr": "10.8.0.0/16"}, "is fixed"),
            ({"kube_tag": "v1.35.0"}, "past the masters"),
            ({"availability_zon": "west"}, "Did you mean"),
        ):
            self.assertIn(words, str(self.assertRaises(Refused, group_plan, record(), own)))
        self.assertTrue(group_plan(record(), {"flannel_network_cidr": "10.100.0.0/16"}))

    def test_labels_that_magnum_copied_from_an_upgraded_cluster_are_not_its_own(self):
        upgraded, stale = record({"kube_tag": "v1.34.3"}), {"kube_tag": "v1.33.4", "a": "b"}
        own = create_nodegroup.own_labels
        self.assertEqual({"c": "d"}, own(upgraded, stale | {"c": "d"}, stale))
        self.assertEqual({"kube_tag": "v1.33.4"}, own(upgraded, {"kube_tag": "v1.33.4"}, stale))
        self.assertEqual({}, own(upgraded, {"kube_tag": "v1.34.3"}, stale))

    def test_a_delete_drains_every_node_first(self):
        plan = planning.resize_plan(planning.with_group(record(), count=2), Change(0), group=GPU)
        self.assertEqual(([0, 1], "drain"), (plan.servers.removed, plan.jobs[0].name))
        self.assertEqual("test-0123abcd-gpu-abcd", plan.stack_name)


class Credential(base.BaseTestCase):
    def plan(self, masters):
        return rotate_credential.plan(
            samples.spec(CINDER, masters=3),
            masters,
            ["add-ons"],
            {"credential/kept": "earlier"},
            samples.NOW,
        )

    def test_it_waits_for_a_master_that_is_off_and_not_for_one_that_is_deleted(self):
        (job,) = self.plan(members("master", 3, down=[0, 1], lost=[1])).jobs
        self.assertEqual(["master-id-0", "master-id-2"], list(job.servers.values()))

    def test_with_no_master_left_it_keeps_the_logins_for_a_recovery(self):
        plan = self.plan(members("master", 1, lost=[0]))
        stack = planning.rendered(plan, logins=Logins(Login("id", "the-secret")))
        self.assertIn("the-secret", "".join(samples.unpack(stack.files["job.bundle"]).values()))
        self.assertNotIn('"OS::Heat::WaitCondition"', stack.template)

    def test_the_secret_is_in_the_bundle_and_in_no_parameter(self):
        logins = Logins(Login("id", "the-secret"))
        stack = planning.rendered(self.plan(members("master", 3)), logins=logins, owner="user")
        self.assertIn("the-secret", "".join(samples.unpack(stack.files["job.bundle"]).values()))
        self.assertNotIn("the-secret", stack.template + str(stack.parameters))
        self.assertEqual("user", stack.parameters["owner"])
        self.assertEqual("earlier", samples.unpack(stack.files["job.bundle"])["credential/kept"])
