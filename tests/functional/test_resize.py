"""Resizes, node groups and refused upgrades, on servers that answer Heat at once."""

import time

from lab import accounts, layout
from tests.functional import cloud_logins, operator
from tests.functional import harness as h


class Resizes(h.LabTest):
    account = accounts.LARGE

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.before = h.inventory()
        cls.template = h.template("--labels=kube_tag=v1.33.4")
        cls.cluster = cls.create("sizes", cls.template, nodes=7)
        cls.cluster.expect("CREATE_COMPLETE")

    def indexes(self):
        return sorted(int(name.rpartition("-")[2]) for name in self.cluster.workers)

    def ask(self, count, *remove):
        """Without the client, which takes longer to start than these requests are apart."""
        body = {"node_count": count, "nodes_to_remove": remove}
        headers = {"OpenStack-API-Version": "container-infra latest"}
        h.session().post(f"{self.cluster.url}/actions/resize", json=body, headers=headers)

    @h.slow
    def test_00_a_create_that_heat_has_completes_though_the_conductor_is_killed(self):
        self.addCleanup(h.service, "magnum", "start")
        started = self.create("started", h.instant_template())
        h.eventually("a stack", lambda: started.show()["stack_id"])
        # This one's request is held up in the conductor, on its way to Heat. test_98 looks at it.
        self.addCleanup(h.service, "heat", "resume")
        h.service("heat", "pause")
        type(self).dropped = self.create("dropped", h.instant_template())
        h.service("magnum", "kill")
        h.service("heat", "resume")
        h.service("magnum", "start")
        self.assertEqual(1, len(started.expect("CREATE_COMPLETE")["node_addresses"]))

    @h.slow
    def test_00_another_projects_stack_is_not_taken_for_the_clusters(self):
        """It stays for the tests that follow, the delete among them."""
        admin = h.session(accounts.ADMIN)
        stacks = f"{layout.HEAT}/v1/{admin.get_project_id()}/stacks"
        body = {
            "stack_name": f"sizes-{self.cluster.uuid[:8]}.upgrade-9",
            "tags": f"k8s-containerized-{self.cluster.uuid}",
            "template": {"heat_template_version": "wallaby"},
        }
        made = admin.post(stacks, json=body).json()["stack"]["id"]
        self.addClassCleanup(admin.delete, f"{stacks}/{body['stack_name']}/{made}")
        self.assertIsNone(self.cluster.resize(7)["status_reason"])

    def test_01_an_unknown_entry_removes_nothing(self):
        shown = self.cluster.resize(5, "0", "no-such", expect="UPDATE_FAILED")
        failed = "The resize of default-worker to 5 nodes failed."
        self.assertHolds(shown["status_reason"], failed, "'no-such'", "nothing was removed")
        self.assertEqual(7, self.cluster.show()["node_count"])
        self.assertEqual(list(range(7)), self.indexes())

    def test_02_nodes_are_named_by_id_name_address_or_index(self):
        servers = list(self.cluster.servers("-node-").values())
        shown = self.cluster.resize(
            2,
            servers[0]["id"].upper(),
            f" {servers[1]['name']}",
            h.address(servers[2]),
            h.address(servers[3], "floating"),
            "5",
        )
        kept = [servers[4], servers[6]]
        self.assertEqual([s["id"] for s in kept], list(self.cluster.server_ids().values())[1:])
        self.assertEqual([h.address(s, "floating") for s in kept], shown["node_addresses"])

    @h.slow
    def test_03_overlapping_resizes_end_at_the_last_count_and_lose_no_removal(self):
        for request in ((5,), (4, "4"), (3, "6")):
            self.ask(*request)
            time.sleep(1)
        self.assertEqual(3, self.cluster.expect("UPDATE_COMPLETE")["node_count"])
        self.assertEqual([7, 8, 9], self.indexes())

    @h.slow
    def test_04_a_server_that_is_off_or_gone_goes_first(self):
        h.power(self.cluster.workers[0], "off")
        h.openstack("server", "delete", "--wait", self.cluster.workers[1])
        self.cluster.resize(1)
        self.assertEqual([9], self.indexes())

    @h.slow
    def test_05_to_zero_and_back_by_update_with_the_master_off(self):
        h.power(self.cluster.masters[0], "off")
        self.assertEqual([], self.cluster.resize(0)["node_addresses"])
        h.power(self.cluster.masters[0], "on")
        self.cluster.change("cluster", "update", self.cluster.uuid, "--node-count=1")
        self.assertEqual([10], self.indexes())

    @h.slow
    def test_06_an_upgrade_that_cannot_work_is_refused_and_changes_nothing(self):
        before = self.cluster.groups(), self.cluster.show()["status"]
        for options, words in (
            (["--labels=kube_tag=v1.35.0"], "skip a minor version"),
            (["--labels=kube_tag=v1.33.1"], "cannot go to a lower version"),
            (["--labels=kube_tag=v1.34"], "expected a full version"),
            (["--labels=etcd_tag=3.7.0"], "one minor version at a time"),
            (["--labels=flannel_network_cidr=10.8.0.0/16"], "flannel_network_cidr is fixed"),
            (["--master-lb-enabled"], "master_lb_enabled"),
        ):
            command = ("coe", "cluster", "upgrade", self.cluster.uuid, h.template(*options))
            self.assertHolds(h.attempt("openstack", *command).stderr, words, "HTTP 400")
        self.assertEqual(before, (self.cluster.groups(), self.cluster.show()["status"]))

    @h.slow
    def test_07_after_an_upgrade_only_later_servers_have_the_new_image(self):
        before = self.cluster.servers()
        image = h.openstack("image", "show", "--format=value", "--column=id", "silent")
        shown = self.cluster.upgrade(h.template(image="silent"), "--max-batch-size=5")
        self.assertEqual("v1.34.3", shown["coe_version"])
        self.cluster.resize(2, expect=None)
        (new,) = h.eventually("a new server", lambda: self.cluster.servers().keys() - before.keys())
        self.assertEqual(image, self.cluster.servers()[new]["image"]["id"])
        # It never reports, and removing it does not wait for its timeout.
        self.cluster.resize(1, new)
        self.assertEqual(before, self.cluster.servers())

    @h.slow
    def test_08_a_failed_group_fails_the_cluster_until_it_is_deleted(self):
        create = ("nodegroup", "create", self.cluster.uuid, "--image=instant")
        for name, option, words in (
            ("big", "--flavor=m1.huge", "Quota exceeded"),
            ("marked", "--node-labels=a b=c", "'a b'"),
        ):
            shown = self.cluster.change(*create, name, option, expect="UPDATE_FAILED")
            self.assertIn(words, shown["status_reason"])
            self.assertIn(words, self.cluster.group(name)["status_reason"])
            self.cluster.change("nodegroup", "delete", self.cluster.uuid, name)
            self.assertIsNone(self.cluster.group(name))

    def test_09_a_group_has_its_own_flavor_zone_and_volumes(self):
        h.need("cinder")
        labels = "--labels=availability_zone=other,boot_volume_size=5,boot_volume_type=fast"
        options = ("--flavor=m1.medium", "--image=instant", "--node-count=2", labels)
        self.cluster.change("nodegroup", "create", self.cluster.uuid, "Big_ones", *options)
        servers = self.cluster.servers("-big-ones-").values()
        self.assertEqual(
            [("m1.medium", "other", "")] * 2,
            [
                (s["flavor"]["original_name"], s["OS-EXT-AZ:availability_zone"], s["image"])
                for s in servers
            ],
        )
        self.assertEqual(
            [(5, "fast")] * 2, [(v["size"], v["volume_type"]) for v in h.cloud("volumes")]
        )
        group = self.cluster.group("Big_ones")
        self.assertEqual(("CREATE_COMPLETE", 2), (group["status"], len(group["node_addresses"])))
        self.assertIn("kube_minions", h.resources(group["stack_id"]))

    @h.slow
    def test_10_a_change_of_limits_ends_without_heat(self):
        h.need("cinder")
        self.cluster.change("nodegroup", "update", self.cluster.uuid, "Big_ones", "--max-nodes=9")
        self.assertEqual("UPDATE_COMPLETE", self.cluster.group("Big_ones")["status"])

    @h.slow
    def test_11_a_cluster_outlives_the_user_who_made_it(self):
        user = cloud_logins.new_member("leaver")
        cluster = self.create("orphan", h.instant_template(), "--os-username=leaver")
        self.assertEqual(user.id, cluster.expect("CREATE_COMPLETE")["user_id"])
        operator.keystone().users.delete(user)
        cluster.resize(2, "0")
        self.assertEqual(["1", "2"], [name[-1] for name in cluster.workers])

    @h.slow
    def test_98_the_create_that_the_killed_conductor_held_ends_truly(self):
        """Heat may or may not have read the request from its socket."""
        shown = self.dropped.settle()
        if self.dropped.servers():
            self.assertEqual(
                ("CREATE_COMPLETE", 1), (shown["status"], len(shown["node_addresses"]))
            )
        else:
            self.assertEqual("CREATE_FAILED", shown["status"])
            self.assertIn("The conductor stopped", shown["status_reason"])

    def test_99_delete_takes_the_groups_too(self):
        h.delete_all(self.clusters)
        self.assertEqual(self.before, h.inventory())
