"""One create lives through every fault that can pass."""

import re
import time

from lab import layout
from lab.machines import record
from tests.functional import harness as h

FROZEN_SECONDS = 7 * 60
REGISTRY_AWAY_SECONDS = 3 * 60
# A job prints the same words, but under the name of bash.
END_OF_FIRST_BOOT = re.compile(r"k8s-containerized\[\d+\]: k8s-containerized: ready after")


def console(server):
    return record.find(server).console_log.read_text(errors="replace")


def block_heat_until_reboot(server):
    port = layout.HEAT.rpartition(":")[2]
    h.on(server, f"iptables -I OUTPUT -p tcp --dport {port} -j REJECT")


@h.slow
class Outages(h.LabTest):
    def reach(self, server, text, seconds=180):
        h.eventually(f"{server} to say {text}", lambda: text in console(server), seconds)

    def test_a_create_outlasts_a_registry_a_master_and_heat_that_are_away(self):
        h.service("registry", "kill")
        self.addCleanup(h.service, "registry", "start")
        cluster = self.create("outages", "k8s", "--timeout=30", nodes=2)
        h.eventually(
            "the servers",
            lambda: [s["status"] for s in cluster.servers().values()] == ["ACTIVE"] * 3,
        )
        (master,), (cut_off, other) = cluster.masters, cluster.workers
        self.reach(master, "pull-images")
        block_heat_until_reboot(master)
        # A worker reports its success to its Node, so this one stays cut off to the end.
        block_heat_until_reboot(cut_off)
        time.sleep(REGISTRY_AWAY_SECONDS)
        h.service("registry", "start")

        # By now the workers are joining, and the controller manager holds its lease.
        self.reach(master, "start-kubelet")
        self.reach(other, "start-pod-network")
        h.power(master, "freeze")
        try:
            time.sleep(FROZEN_SECONDS)
        finally:
            h.power(master, "thaw")
        self.assertEqual("CREATE_IN_PROGRESS", cluster.show()["status"])
        self.assertNotIn("ready after", console(master))

        self.reach(master, "could not report", 300)
        h.power(master, "cut")
        h.power(master, "on")
        cluster.expect("CREATE_COMPLETE")
        self.assertEqual(1, len(END_OF_FIRST_BOOT.findall(console(master))))
        h.eventually("every node", lambda: cluster.ready_nodes() == list(cluster.servers()))
        self.assertPodsTalk(cluster, cut_off, other)

    def test_a_master_that_never_comes_back_is_named_as_the_cause(self):
        cluster = self.create("frozen", "k8s", "--timeout=3")
        (master,) = h.eventually("the master", lambda: cluster.masters)
        h.eventually("its console", lambda: cluster.servers()[master]["status"] == "ACTIVE")
        self.reach(master, "start-kubelet")
        h.power(master, "freeze")
        reason = cluster.expect("CREATE_FAILED")["status_reason"]
        self.assertIn(f"the API server on {master} is not ready", reason)
