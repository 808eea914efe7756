"""Horizon's requests, replayed against Magnum, on servers that answer Heat at once."""

import uuid

from lab import accounts, layout
from tests.functional import harness as h
from tests.unit import horizon_forms

# The version that Horizon 2025.1 asks for. The later ones take the same requests.
VERSION = {"OpenStack-API-Version": "container-infra 1.10"}


def magnum(method, path, body=None):
    url = f"{layout.MAGNUM}/v1/{path}"
    return accounts.session().request(url, method, json=body, headers=VERSION).json()


class Horizon(h.LabTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.keypair = f"horizon-{uuid.uuid4().hex[:6]}"
        h.openstack("keypair", "create", cls.keypair)
        cls.addClassCleanup(h.openstack, "keypair", "delete", cls.keypair)
        # Cleanups run last first, and the clusters must go before their keypair.
        cls.addClassCleanup(h.delete_all, cls.clusters)

        offered = magnum("GET", f"clustertemplates/{h.instant_template()}")
        request = horizon_forms.template_request(
            offered["image_id"],
            h.openstack("network", "show", "public", "--format=value", "--column=id"),
            name=cls.keypair,
            network_driver="flannel",
            flavor_id="m1.small",
            master_flavor_id="m1.small",
            labels="etcd_snapshot_hours=1, auto_scaling_enabled=false",
        )
        typed = magnum("POST", "clustertemplates", request)
        cls.default = cls.submit(offered)
        cls.restricted = cls.submit(
            typed,
            node_count=0,
            master_lb_enabled=True,
            labels={
                "master_lb_floating_ip_enabled": True,
                "api_master_lb_allowed_cidrs": "192.0.2.0/24, 198.51.100.7/32",
            },
        )

    @classmethod
    def submit(cls, template, **fields):
        request = horizon_forms.cluster_request(template, cls.keypair, **fields)
        cls.clusters.append(h.Cluster.existing(magnum("POST", "clusters", request)["uuid"]))
        return cls.clusters[-1]

    def test_1_the_default_form_gives_a_public_api_and_no_warning(self):
        shown = self.default.expect("CREATE_COMPLETE")
        (master,) = self.default.servers("-master-").values()
        self.assertEqual(f"https://{h.address(master, 'floating')}:6443", shown["api_address"])
        self.assertNotIn("ignored", shown["status_reason"] or "")

    def test_2_the_resize_form_keeps_the_address_and_the_servers(self):
        address = self.default.expect("CREATE_COMPLETE")["api_address"]
        servers = self.default.server_ids()
        request = {"node_count": 2, "nodegroup": "default-worker"}
        magnum("POST", f"clusters/{self.default.uuid}/actions/resize", request)
        h.eventually("the second worker", lambda: len(self.default.workers) == 2)
        self.assertEqual(address, self.default.expect("UPDATE_COMPLETE")["api_address"])
        self.assertLess(set(servers.items()), set(self.default.server_ids().items()))

    def test_3_both_forms_give_a_public_api_for_the_allowed_ranges(self):
        shown = self.restricted.expect("CREATE_COMPLETE")
        public = {f"https://{each['floating_ip_address']}:6443" for each in h.cloud("floatingips")}
        self.assertIn(shown["api_address"], public)
        groups = [g for g in h.cloud("security_groups") if self.restricted.uuid[:8] in g["name"]]
        rules = [rule for group in groups for rule in group["security_group_rules"]]
        sources = {rule["remote_ip_prefix"] for rule in rules if rule["port_range_min"] == 6443}
        self.assertLessEqual({"192.0.2.0/24", "198.51.100.7/32"}, sources)
        self.assertNotIn("0.0.0.0/0", sources)
