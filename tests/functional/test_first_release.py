"""A booted cluster of the first release, with a further node group, under today's driver."""

import json

from lab import layout
from lab.build import images
from tests.functional import first_release
from tests.functional import harness as h
from tests.functional.policies import Policies

NEW = images.KUBE_TAG


@h.slow
class FirstRelease(h.LabTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.before = h.inventory()
        with first_release.driver():
            cls.cluster = cls.create("first", first_release.template())
            cls.cluster.expect("CREATE_COMPLETE")
            options = ("--labels=node_drain_timeout=60", "--node-labels=disk=ssd")
            cls.cluster.change("nodegroup", "create", cls.cluster.uuid, "more", *options)
        (cls.master,) = cls.cluster.masters
        cls.cluster.kubectl("create", "secret", "generic", "precious", "--from-literal=k=v")
        cls.snapshot = h.on(cls.master, "etcd-snapshot")
        cls.cluster.kubectl("delete", "secret", "precious")
        cls.servers, cls.labels = cls.cluster.server_ids(), cls.magnums_labels()

    @classmethod
    def magnums_labels(cls):
        return [each["labels"] for each in (cls.cluster.show(), *cls.cluster.groups())]

    def formats(self):
        stacks = (h.heat(f"stacks/{each['stack_id']}")["stack"] for each in self.cluster.groups())
        return [each["parameters"]["format_version"] for each in stacks]

    def versions(self):
        nodes = self.cluster.nodes().values()
        return {node["status"]["nodeInfo"]["kubeletVersion"] for node in nodes}

    def test_1_a_resize_migrates_its_stack_and_replaces_no_server(self):
        self.assertEqual(["1", "1", "1"], self.formats())
        self.cluster.resize(2)
        self.assertEqual(["2", "2", "1"], self.formats())
        self.assertEqual(list(self.cluster.servers()), self.cluster.ready_nodes())
        self.assertEqual({images.PREVIOUS_KUBE_TAG}, self.versions())
        self.cluster.resize(1)
        self.assertEqual(self.servers, self.cluster.server_ids())

    def test_2_the_cluster_and_its_node_group_are_upgraded_in_place(self):
        new = h.template(f"--labels=kube_tag={NEW},auto_healing_enabled=true", image="node")
        self.assertEqual(NEW, self.cluster.upgrade(new)["coe_version"])
        self.cluster.upgrade(new, "--nodegroup=more")
        self.assertEqual({NEW}, self.versions() | {g["version"] for g in self.cluster.groups()})
        self.assertEqual(self.servers, self.cluster.server_ids())
        shown = json.loads(h.run("k8s-containerized", "settings", self.cluster.uuid))
        self.assertEqual("60", shown["more"]["labels"]["node_drain_timeout"])
        self.assertNotEqual("first", shown["more"]["labels"]["flannel_tag"])
        self.assertEqual("false", shown["default-master"]["labels"]["auto_healing_enabled"])
        for name, node in self.cluster.nodes().items():
            self.assertNotIn("topology.kubernetes.io/zone", node["metadata"]["labels"])
            self.assertNotIn("network-policy", h.on(name, "system-container list"))

    def test_3_its_old_snapshot_is_restored(self):
        h.on(self.master, f"etcd-restore {self.snapshot}")
        secret = h.eventually("the API", lambda: self.cluster.objects("secret", "precious"))
        self.assertEqual({"k": "dg=="}, secret["data"])
        h.eventually("the nodes' new versions", lambda: self.versions() == {NEW}, 180)

    def test_4_its_node_group_grows_with_the_new_version_and_its_node_label(self):
        self.cluster.resize(2, group="more")
        self.assertEqual(["2", "2", "2"], self.formats())
        self.assertEqual(2, len(self.cluster.objects("nodes", "-ldisk=ssd")["items"]))
        self.assertEqual({NEW}, self.versions())
        self.assertPodsTalk(self.cluster, *self.cluster.servers("-more-"))
        self.assertLessEqual(self.servers.items(), self.cluster.server_ids().items())

    def test_5_it_gets_policies_and_the_new_defaults_once_its_owner_asks(self):
        labels = f"kube_tag={NEW},network_policy_enabled=true,production_defaults_enabled=true"
        self.cluster.upgrade(h.template(f"--labels={labels}", image="node"))
        (worker,) = set(self.cluster.workers) - set(self.cluster.servers("-more-"))
        labels = self.cluster.nodes()[worker]["metadata"]["labels"]
        self.assertIn(labels["topology.kubernetes.io/zone"], layout.ZONES)
        policies = Policies(self.cluster, worker, next(iter(self.cluster.servers("-more-"))))
        policies.deny_all()
        policies.expect()

    def test_6_it_is_deleted_with_its_labels_untouched(self):
        self.assertEqual(self.labels, self.magnums_labels())
        self.cluster.delete()
        self.assertEqual(self.before, h.inventory())


class Revisions(h.LabTest):
    def test_a_revision_that_does_not_exist_is_named(self):
        self.assertIn("no git revision 'nothing'", h.attempt(h.LAB, "driver", "nothing").stderr)
