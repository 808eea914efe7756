"""A cluster's life on whichever release of Magnum the lab runs, beside its other drivers."""

import re

from lab import accounts, databases, layout, options
from lab.build import images
from tests.functional import harness as h
from tests.functional.test_check import check


class Release(h.LabTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.booted = not options.current().instant
        cls.before = h.inventory()
        cls.cluster = cls.create("release", "k8s-previous")

    def assertRuns(self, version, workers):
        shown = self.cluster.show()
        self.assertEqual((version, workers), (shown["coe_version"], len(shown["node_addresses"])))
        if self.booted:
            self.assertEqual(list(self.cluster.servers()), self.cluster.ready_nodes())
            nodes = self.cluster.nodes().values()
            self.assertEqual({version}, {n["status"]["nodeInfo"]["kubeletVersion"] for n in nodes})

    def test_1_create(self):
        self.cluster.expect("CREATE_COMPLETE")
        self.assertRuns(images.PREVIOUS_KUBE_TAG, 1)
        if self.booted:
            self.cluster.expect_health("HEALTHY")

    def test_2_resize(self):
        (first,) = self.cluster.workers
        self.cluster.resize(2)
        self.cluster.resize(1, first)
        self.assertNotIn(first, self.cluster.workers)
        self.assertRuns(images.PREVIOUS_KUBE_TAG, 1)

    def test_3_upgrade(self):
        before, labels = self.cluster.server_ids(), self.cluster.show()["labels"]
        self.assertEqual(labels, self.cluster.upgrade("k8s")["labels"])
        self.assertRuns(images.KUBE_TAG, 1)
        self.assertEqual(before, self.cluster.server_ids())
        said = h.attempt(
            "openstack", "coe", "cluster", "upgrade", self.cluster.uuid, "k8s-previous"
        )
        self.assertIn("lower version", said.stderr)
        self.cluster.expect("UPDATE_COMPLETE")

    def test_4_a_node_group_of_any_name(self):
        labels = self.cluster.show()["labels"]
        own = ("--labels=kubelet_options=--eviction-hard=memory.available<99Mi", "--merge-labels")
        self.cluster.change("nodegroup", "create", self.cluster.uuid, "GPU Pool (é)", *own)
        self.assertEqual(labels, self.cluster.show()["labels"])
        if self.booted:
            self.cluster.resize(1)
            self.assertEqual(list(self.cluster.servers()), self.cluster.ready_nodes())
            self.cluster.expect_health("HEALTHY")

    def test_5_the_other_drivers_keep_their_images(self):
        script = (
            "from magnum.drivers.common.driver import Driver\n"
            "for kind, each in Driver.get_drivers().items():\n"
            "    print(kind[1], each['entry_point_name'])"
        )
        listed = h.run(layout.MAGNUM_VENV / "bin/python", "-I", "-c", script)
        owners = dict(re.findall(r"(?m)^(\S+) (\S+)$", listed))
        ours = {distro for distro, name in owners.items() if name == "k8s_containerized_v1"}
        self.assertEqual({"k8s-containerized", "k8s-containerized-coreos"}, ours)
        self.assertEqual("k8s_capi_helm_v1", owners["ubuntu"])
        in_tree = "k8s_fedora_coreos_v1" if options.current().magnum < 23 else None
        self.assertEqual(in_tree, owners.get("fedora-coreos"))

    def test_6_check_finds_nothing_but_the_registry_that_instant_leaves_unfilled(self):
        failures, said = check()
        self.assertLessEqual(set(failures), set() if self.booted else {"registry"}, said)
        self.assertEqual(options.current().magnum < 23, "trustee domain" in said)

    def test_7_a_cluster_with_another_drivers_stack_is_not_dropped(self):
        cluster = self.create("foreign", "k8s", "--labels=kube_tag=refused")
        cluster.expect("CREATE_FAILED")
        request = {"stack_name": "in-tree", "template": {"heat_template_version": "wallaby"}}
        stack = h.heat("stacks", "POST", json=request)["stack"]["id"]
        with databases.connect(autocommit=True) as database:
            database.query(f"UPDATE magnum.cluster SET stack_id='{stack}' WHERE name='foreign'")
        h.openstack("coe", "cluster", "delete", "foreign")
        h.eventually("the refusal", lambda: cluster.show()["status"] == "DELETE_FAILED")
        self.assertIn("Another driver made the stack in-tree", cluster.show()["status_reason"])
        h.openstack("stack", "delete", "--yes", "--wait", stack)
        cluster.delete()

    def test_9_delete(self):
        self.cluster.delete()
        self.assertEqual(self.before, h.inventory())
        users = h.session(accounts.ADMIN).get(f"{layout.KEYSTONE}/v3/users").json()["users"]
        self.assertEqual([], [user for user in users if self.cluster.uuid in user["name"]])
