"""Masters are added, replaced and removed, while clients use the cluster."""

import json
import re

from lab import catalog
from lab.build import images
from tests.functional import cloud_logins, first_release
from tests.functional import harness as h
from tests.functional.traffic import Traffic

MASTERS = "default-master"
PROXY_CONFIG = "cat /etc/kubernetes/api-proxy/haproxy.cfg"
# A master of the first release has no etcdctl command.
ETCD_MEMBERS = (
    "cd /var/lib/k8s-containerized/current/fragments; BUNDLE=$PWD/..; source lib/etcd.sh;"
    " etcdctl_at 127.0.0.1 member list"
)


class MasterTest(h.LabTest):
    @classmethod
    def start_traffic(cls):
        cls.api_address = cls.cluster.settle()["api_address"]
        cls.workers = cls.worker_ids()
        cls.traffic = Traffic(cls.cluster)
        cls.addClassCleanup(cls.traffic.stop)

    @classmethod
    def worker_ids(cls):
        return {name: each["id"] for name, each in cls.cluster.servers("-node-").items()}

    def resize(self, count, *indexes, **options):
        self.cluster.resize(count, *indexes, group=MASTERS, **options)

    def delete_server(self, index):
        ((name, server),) = self.cluster.servers(f"-master-{index}").items()
        h.session().delete(f"{catalog.api('nova')}/servers/{server['id']}")
        h.eventually("Nova to delete the server", lambda: name not in self.cluster.masters)

    def assertMasters(self, *indexes):
        """Nova, Magnum, etcd, Kubernetes and every node's proxy agree on the masters."""
        masters, shown = self.cluster.servers("-master-"), self.cluster.show()
        self.assertEqual(list(indexes), [int(name.rpartition("-")[2]) for name in masters])
        self.assertEqual(self.api_address, shown["api_address"])
        self.assertEqual(
            [len(indexes)] * 2, [shown["master_count"], len(shown["master_addresses"])]
        )
        members = [line.split(", ") for line in h.on(min(masters), ETCD_MEMBERS).splitlines()]
        self.assertEqual(dict.fromkeys(masters, "false"), {each[2]: each[5] for each in members})
        self.assertEqual(list(self.cluster.servers()), sorted(self.cluster.nodes()))
        addresses = set(map(h.address, masters.values()))
        for node in self.cluster.servers():
            self.assertEqual(addresses, set(re.findall(r"([\d.]+):6443", h.on(node, PROXY_CONFIG))))
        self.assertLessEqual(self.workers.items(), self.worker_ids().items())
        self.traffic.check(self)
        self.cluster.expect_health("HEALTHY")


@h.slow
class OnAFloatingIp(MasterTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.before = h.inventory()
        cls.cluster = cls.create("moving", "k8s")
        cls.start_traffic()

    def test_1_an_even_count_is_refused_at_once(self):
        command = ("coe", "cluster", "resize", self.cluster.uuid, 2, f"--nodegroup={MASTERS}")
        self.assertIn("etcd needs an odd number", h.attempt("openstack", *command).stderr)

    def test_2_it_grows_to_three_although_the_conductor_is_killed(self):
        self.resize(3, expect=None)
        h.eventually("the new servers", lambda: len(self.cluster.masters) == 3)
        h.service("magnum", "kill")
        h.service("magnum", "start")
        reason = self.cluster.expect("UPDATE_FAILED")["status_reason"]
        self.assertHolds(reason, "The conductor stopped", f"resize --nodegroup {MASTERS}")
        self.resize(3)
        self.assertMasters(0, 1, 2)

    def test_3_the_deleted_master_that_had_the_address_is_replaced(self):
        self.delete_server(0)
        self.resize(3)
        self.assertMasters(1, 2, 3)

    def test_4_it_shrinks_to_the_master_that_is_not_named(self):
        self.resize(1, 1, 2)
        self.assertMasters(3)
        self.assertEqual(2, [kind for kind, _ in h.inventory() - self.before].count("floatingips"))

    def test_5_the_only_master_is_replaced(self):
        self.resize(1, 3)
        self.assertMasters(4)

    def test_6_it_is_deleted_whole(self):
        self.traffic.stop()
        self.cluster.delete()
        self.assertEqual(self.before, h.inventory())


@h.slow
class BehindALoadBalancer(MasterTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        h.need("cinder", "octavia")
        options = ("--master-lb-enabled", "--merge-labels", "--labels=etcd_volume_size=2")
        cls.cluster = cls.create("balanced", "k8s", *options)
        cls.start_traffic()

    def assertMasters(self, *indexes):
        super().assertMasters(*indexes)
        pool = h.resources(self.cluster.show()["stack_id"])["api_pool"]["physical_resource_id"]
        members = h.session().get(f"{catalog.api('octavia')}/v2/lbaas/pools/{pool}/members").json()
        self.assertEqual(
            set(map(h.address, self.cluster.servers("-master-").values())),
            {each["address"] for each in members["members"]},
        )

    def test_1_it_grows_to_three(self):
        self.resize(3)
        self.assertMasters(0, 1, 2)

    def test_2_a_shrink_without_a_quorum_changes_nothing(self):
        servers, others = self.cluster.server_ids(), self.cluster.masters[1:]
        for name in others:
            h.power(name, "cut")
        self.resize(1, expect="UPDATE_FAILED")
        shown = self.cluster.show()
        self.assertIn("not a healthy member of etcd", shown["status_reason"])
        self.assertEqual((3, servers), (shown["master_count"], self.cluster.server_ids()))
        h.restore_lab()
        self.cluster.expect_health("HEALTHY")

    def test_3_a_worker_that_was_off_finds_the_master_that_is_left(self):
        (worker,) = self.cluster.workers
        self.traffic.check(self)
        h.power(worker, "off")
        self.resize(1, 0, 1)
        h.power(worker, "on")
        (master,) = self.cluster.servers("-master-").values()
        wanted = [h.address(master)]
        h.eventually(
            "the worker's proxy",
            lambda: re.findall(r"([\d.]+):6443", h.on(worker, PROXY_CONFIG)) == wanted,
        )
        self.cluster.expect_health("HEALTHY")


@h.slow
class OnAFixedAddress(MasterTest):
    """No client outside the cluster can reach it, so the tests call the API from a master."""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.old, cls.new = (
            h.template("--floating-ip-disabled", f"--labels=kube_tag={tag}", image="node")
            for tag in (images.PREVIOUS_KUBE_TAG, images.KUBE_TAG)
        )
        labels = ("--merge-labels", "--labels=auto_scaling_enabled=true")
        cls.cluster = cls.create("fixed", cls.old, "--floating-ip-disabled", *labels)
        cls.api_address = cls.cluster.expect("CREATE_COMPLETE")["api_address"]

    def assertNodesRun(self, version):
        self.assertEqual(self.api_address, self.cluster.show()["api_address"])
        command = f"kubectl --server={self.api_address} get nodes --output=json"
        nodes = json.loads(h.on(self.cluster.masters[-1], command))["items"]
        self.assertEqual(
            dict.fromkeys(self.cluster.servers(), version),
            {n["metadata"]["name"]: n["status"]["nodeInfo"]["kubeletVersion"] for n in nodes},
        )

    def test_1_new_masters_get_the_logins_of_the_last_rotation(self):
        self.assertIn("accepted", cloud_logins.rotate(self.cluster))
        self.resize(3)
        self.assertNodesRun(images.PREVIOUS_KUBE_TAG)
        for master in self.cluster.masters:
            config = h.on(master, "cat /etc/kubernetes/autoscaler/cloud.conf")
            self.assertTrue(cloud_logins.access(cloud_logins.parse(config)), master)

    def test_2_a_shrink_cannot_remove_the_master_that_has_the_address(self):
        servers = self.cluster.server_ids()
        self.resize(1, 0, expect="UPDATE_FAILED")
        self.assertIn("a shrink cannot remove", self.cluster.show()["status_reason"])
        self.assertEqual(servers, self.cluster.server_ids())

    def test_3_the_address_passes_to_the_replacement(self):
        self.resize(3, 0)
        self.assertEqual(["1", "2", "3"], [name[-1] for name in self.cluster.masters])
        self.assertNodesRun(images.PREVIOUS_KUBE_TAG)

    def test_4_the_new_masters_are_upgraded_in_place(self):
        servers = self.cluster.server_ids()
        self.cluster.upgrade(self.new)
        self.assertEqual(servers, self.cluster.server_ids())
        self.assertNodesRun(images.KUBE_TAG)

    def test_5_a_shrink_keeps_the_master_that_has_the_address(self):
        self.resize(1)
        self.assertEqual(["3"], [name[-1] for name in self.cluster.masters])
        self.assertNodesRun(images.KUBE_TAG)


@h.slow
class OfTheFirstRelease(MasterTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        with first_release.driver():
            cls.cluster = cls.create("first", first_release.template())
            cls.cluster.expect("CREATE_COMPLETE")
            cls.cluster.change("nodegroup", "create", cls.cluster.uuid, "more")
        cls.start_traffic()

    def test_1_it_grows_to_three(self):
        self.resize(3)
        self.assertMasters(0, 1, 2)

    def test_2_a_deleted_master_is_replaced(self):
        self.delete_server(1)
        self.resize(3)
        self.assertMasters(0, 2, 3)

    def test_3_it_shrinks_to_one_and_new_workers_find_that_one(self):
        self.resize(1, 0)
        self.cluster.resize(2)
        self.cluster.resize(2, group="more")
        self.assertMasters(2)
