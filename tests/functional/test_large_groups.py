"""What makes a large node group cheap: plain servers, one wait for all, and several stacks."""

import json
import time

from keystoneauth1 import session
from keystoneauth1.identity import v3

from lab import accounts, layout
from tests.functional import harness as h
from tests.functional import operator
from tests.functional.worker_checks import user_data


class LargeGroups(h.LabTest):
    account = accounts.LARGE

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.before = h.inventory()
        limit = operator.option("magnum", "k8s_containerized", "workers_per_stack", 2, restart=True)
        cls.enterClassContext(limit)
        cls.cluster = cls.create("large", h.instant_template(), "--floating-ip-disabled", nodes=2)
        cls.main = cls.cluster.expect("CREATE_COMPLETE")["stack_id"]

    def by_index(self):
        servers = self.cluster.servers("-node-")
        return {name.rpartition("-")[2]: each["id"] for name, each in servers.items()}

    def minions(self):
        """Return the stack that the autoscaler reads."""
        return h.resources(self.cluster.group()["stack_id"])["kube_minions"]["physical_resource_id"]

    def test_1_a_full_stack_is_left_alone_and_the_autoscaler_still_finds_every_server(self):
        shown = self.cluster.resize(3)
        self.assertEqual("CREATE_COMPLETE", h.heat(f"stacks/{self.main}")["stack"]["stack_status"])
        self.assertEqual({"gate", "2"}, set(h.resources(self.minions())))
        self.assertEqual(self.by_index(), h.outputs(self.minions())["refs_map"])
        workers = self.cluster.servers("-node-").values()
        self.assertEqual(list(map(h.address, workers)), shown["node_addresses"])
        self.assertIn(
            set(self.by_index().values()), [set(g["members"]) for g in h.cloud("server_groups")]
        )
        ports = [each for each in h.cloud("ports") if each["device_id"] in self.by_index().values()]
        self.assertEqual([2, 2, 2], [len(each["security_groups"]) for each in ports])

    def test_2_one_resize_removes_from_one_stack_and_adds_to_another(self):
        before = self.by_index()
        self.cluster.resize(3, h.address(self.cluster.servers()[self.cluster.workers[0]]))
        after = self.by_index()
        self.assertEqual(["1", "2", "3"], list(after))
        self.assertEqual([before["1"], before["2"]], [after["1"], after["2"]])

    @h.slow
    def test_3_an_upgrade_rings_the_workers_of_every_stack(self):
        self.cluster.upgrade(h.template(), "--max-batch-size=2")

    def test_4_no_signal_of_a_worker_completes_the_wait(self):
        group = (
            "nodegroup",
            "create",
            self.cluster.uuid,
            "mute",
            "--image=silent",
            "--node-count=2",
        )
        self.cluster.change(*group, expect=None)
        one, _ = h.eventually(
            "both", lambda: len(found := self.cluster.servers("-mute-")) == 2 and found
        )
        parts = h.eventually("its user data", lambda: user_data(one))
        node = json.loads(next(text for name, text in parts.items() if name.endswith("node.json")))
        login = json.loads(parts["cfn-init-data"])["os-collect-config"]["heat"]
        fields = {name: login[name] for name in ("auth_url", "user_id", "password", "project_id")}
        client = session.Session(v3.Password(**fields))
        stack = f"{layout.HEAT}/v1/{login['project_id']}/stacks/{node['STACK']}"
        signal = f"{stack}/resources/{node['HANDLE']}/signal"
        for name in (*self.cluster.servers("-mute-"), *self.cluster.masters, "waiting", "reports"):
            client.post(signal, json={"id": name, "status": "SUCCESS"})
        for path in ("resources", "events", "template", "files"):
            self.assertEqual(403, client.get(f"{stack}/{path}", raise_exc=False).status_code)
        time.sleep(15)
        self.assertEqual("CREATE_IN_PROGRESS", self.cluster.group("mute")["status"])
        self.assertIn("0 of 2 nodes are ready", self.cluster.group("mute")["status_reason"])

    def test_5_the_delete_takes_every_stack_and_port(self):
        self.cluster.delete()
        self.assertEqual(self.before, h.inventory())
