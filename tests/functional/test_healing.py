"""Workers that stay NotReady are replaced."""

import time

from tests.functional import cloud_logins
from tests.functional import harness as h
from tests.functional.traffic import Traffic

LABELS = "auto_healing_enabled=true,auto_healing_delay=30"
CUT_OFF = "OUTPUT --protocol tcp --dport 6443 --jump DROP"


def check_that_a_worker_is_healed(test, cluster, traffic):
    before, dead = cluster.server_ids(), cluster.workers[0]
    traffic.check(test)
    h.power(dead, "cut")
    h.eventually("its replacement", lambda: dead not in cluster.workers, 600)
    test.assertHolds(cluster.expect("UPDATE_COMPLETE")["status_reason"], "Healing", dead)
    after = cluster.server_ids()
    test.assertEqual({(dead, before[dead])}, before.items() - after.items())
    test.assertEqual((len(before), list(after)), (len(after), cluster.ready_nodes()))
    events = cluster.objects("events", "--field-selector=reason=ReplacementRequested")["items"]
    test.assertEqual([dead], [each["involvedObject"]["name"] for each in events])
    # Calls to the dead worker's pod fail until Kubernetes has noticed its death.
    traffic.check_served()
    test.assertEqual(set(), traffic.lost_writes())


@h.slow
class Healing(h.LabTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.cluster = cls.create("healed", "k8s", "--merge-labels", f"--labels={LABELS}", nodes=2)
        cls.cluster.expect("CREATE_COMPLETE")
        cls.traffic = Traffic(cls.cluster)
        cls.addClassCleanup(cls.traffic.stop)

    def wait_for_report(self, words):
        def reported():
            return words in self.cluster.show()["health_status_reason"].get("healing", "")

        h.eventually(f"health to say '{words}'", reported, 300)

    def test_1_a_worker_whose_power_is_cut_is_replaced(self):
        check_that_a_worker_is_healed(self, self.cluster, self.traffic)

    def test_2_none_is_replaced_while_all_are_cut_off_from_the_masters(self):
        servers = self.cluster.server_ids()
        for name in self.cluster.workers:
            h.on(name, f"iptables --insert {CUT_OFF}")
        self.wait_for_report("no worker is Ready")
        # The delay passes, and the healer runs again.
        time.sleep(100)
        self.assertEqual(self.cluster.masters, self.cluster.ready_nodes())
        self.assertEqual(servers, self.cluster.server_ids())
        self.assertEqual("UPDATE_COMPLETE", self.cluster.show()["status"])

    def test_3_a_replacement_is_not_replaced_again(self):
        servers = self.cluster.server_ids()
        h.on(self.cluster.workers[0], f"iptables --delete {CUT_OFF}")
        self.wait_for_report("is itself a replacement")
        self.assertEqual(servers, self.cluster.server_ids())

    def test_4_the_healers_user_goes_with_the_cluster(self):
        self.traffic.stop()
        self.assertEqual(1, len(cloud_logins.left_in_keystone(self.cluster)))
        self.cluster.delete()
        self.assertEqual([], cloud_logins.left_in_keystone(self.cluster))
