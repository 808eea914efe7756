"""Which address the masters let a kubelet have in its serving certificate."""

import json
import subprocess

from oslotest import base

from k8s_containerized_driver.rendering import assets


def node(name, address, ready="True"):
    addresses = [{"type": "InternalIP", "address": address}]
    conditions = [{"type": "Ready", "status": ready}]
    return {
        "metadata": {"name": name},
        "status": {"addresses": addresses, "conditions": conditions},
    }


def allowed(name, claimed):
    known = {"MASTER_0": "10.0.0.3", "MASTER_1": "10.0.0.4", "API_ADDRESS": "10.0.0.5"}
    values = ("--arg", "name", name, "--arg", "range", "10.0.0.0/23")
    values += ("--argjson", "masters", '["m0", "m1"]', "--argjson", "known", json.dumps(known))
    others = [node("live", "10.0.0.8"), node("removed", "10.0.0.9", "Unknown")]
    done = subprocess.run(
        ["jq", "--raw-output", *values, assets.fragment("lib/node-address.jq")],
        input=json.dumps({"items": [*others, node(name, claimed)]}),
        capture_output=True,
        text=True,
        check=False,
    )
    return done.stdout.strip() == claimed


class NodeAddress(base.BaseTestCase):
    def test_a_worker_may_have_a_free_address_of_the_nodes_range(self):
        claims = (
            "10.0.1.255",
            "10.0.0.9",
            "10.0.2.0",
            "127.0.0.1",
            "10.0.0.4",
            "10.0.0.5",
            "10.0.0.8",
            "::1",
        )
        self.assertEqual(list(claims[:2]), [each for each in claims if allowed("w", each)])

    def test_a_master_may_have_only_its_ports(self):
        self.assertEqual((True, False), (allowed("m1", "10.0.0.4"), allowed("m1", "10.0.0.3")))
