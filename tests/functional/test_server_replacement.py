"""An upgrade moves a cluster to a new image or flavor, while clients use it."""

import re

from lab.build import images
from tests.functional import first_release, test_healing, traffic
from tests.functional import harness as h

NEW_IMAGE = "node-containerd2"
REPLACE = "upgrade_strategy=replace"


class ReplacementTest(h.LabTest):
    @classmethod
    def start_traffic(cls):
        cls.old_servers = cls.cluster.server_ids()
        cls.traffic = traffic.Traffic(cls.cluster)
        cls.addClassCleanup(cls.traffic.stop)

    def wait_for_step(self, words):
        def is_there():
            shown = self.cluster.show()
            if not shown["status"].endswith("IN_PROGRESS"):
                raise RuntimeError(f"{shown['status']}: {shown['status_reason']}")
            return words in (shown["status_reason"] or "")

        h.eventually(words, is_there, 1800)

    def run_the_given_commands(self):
        reason = self.cluster.expect("UPDATE_FAILED", 1800)["status_reason"]
        commands = dict.fromkeys(re.findall(r"`openstack coe (cluster .*?)`", reason))
        for command in sorted(commands, key=lambda each: "default-master" not in each):
            self.cluster.change(*command.split(), expect=None)
            self.cluster.expect("UPDATE_COMPLETE", 1800)

    def assertReplaced(self):
        servers = self.cluster.server_ids()
        self.assertEqual(
            (len(self.old_servers), set()), (len(servers), {*servers} & {*self.old_servers})
        )
        self.assertEqual(list(servers), sorted(self.cluster.nodes()))
        for node in self.cluster.nodes().values():
            self.assertIn("containerd://2.", node["status"]["nodeInfo"]["containerRuntimeVersion"])
            self.assertNotIn("unschedulable", node["spec"])
        self.traffic.check(self)
        self.cluster.expect_health("HEALTHY")


@h.slow
class OfOneMaster(ReplacementTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        labels = f"--labels=kube_tag={images.KUBE_TAG},node_drain_timeout=40"
        cls.cluster = cls.create("small", h.template(labels, image="node"))
        flavors = ("--flavor=m1.medium", "--master-flavor=m1.medium")
        cls.new = h.template(f"{labels},{REPLACE}", *flavors, image=NEW_IMAGE)
        cls.too_large = h.template(f"{labels},{REPLACE}", "--flavor=m1.huge", image="node")
        cls.cluster.expect("CREATE_COMPLETE")
        cls.start_traffic()

    def test_1_a_batch_that_the_quota_cannot_hold_is_refused_at_once(self):
        command = ("coe", "cluster", "upgrade", self.cluster.uuid, self.too_large)
        self.assertIn("Quota exceeded for ram", h.attempt("openstack", *command).stderr)
        self.assertEqual("CREATE_COMPLETE", self.cluster.show()["status"])

    def test_2_it_stops_at_a_disruption_budget(self):
        (worker,) = self.cluster.workers
        held = traffic.workload("Deployment", "held", h.web_pod_spec())
        self.cluster.apply(held, traffic.budget("held", maxUnavailable=0))
        self.cluster.upgrade(self.new, expect=None)
        reason = self.cluster.expect("UPDATE_FAILED", 1800)["status_reason"]
        self.assertHolds(reason, "not drained", "default/held-")
        (pod,) = self.cluster.objects("pods", "--selector=app=held")["items"]
        self.assertEqual((worker, True), (pod["spec"]["nodeName"], h.is_ready(pod)))

    def test_3_it_goes_on_once_the_budget_allows(self):
        kept = self.cluster.server_ids().items() - self.old_servers.items()
        self.cluster.kubectl("delete", "poddisruptionbudget", "held")
        self.run_the_given_commands()
        self.assertEqual(kept, self.cluster.server_ids().items())
        flavors = {each["flavor"]["original_name"] for each in self.cluster.servers().values()}
        self.assertEqual({"m1.medium"}, flavors)
        self.assertReplaced()


@h.slow
class OfTheFirstRelease(ReplacementTest):
    """Its template has auto_healing_enabled=true, which that release ignored."""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        options = ("--master-count=3", "--master-lb-enabled")
        options += ("--merge-labels", "--labels=octavia_enabled=false")
        with first_release.driver():
            cls.cluster = cls.create("first", first_release.template(), *options, nodes=2)
            cls.cluster.expect("CREATE_COMPLETE")
        labels = f"--labels=kube_tag={first_release.KUBE_TAG},{REPLACE},{test_healing.LABELS}"
        cls.new = h.template(labels, image=NEW_IMAGE)
        cls.start_traffic()

    def test_1_every_server_is_replaced_although_the_conductor_is_killed(self):
        self.cluster.upgrade(self.new, expect=None)
        self.wait_for_step("Step 14 of")
        h.service("magnum", "kill")
        h.service("magnum", "start")
        self.run_the_given_commands()
        self.assertReplaced()

    def test_2_it_heals_now_that_its_owner_has_asked(self):
        test_healing.check_that_a_worker_is_healed(self, self.cluster, self.traffic)
