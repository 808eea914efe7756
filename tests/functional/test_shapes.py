"""The choices that shape a stack, on servers that answer Heat at once."""

from lab import accounts, catalog
from tests.functional import harness as h


@h.slow
class Shapes(h.LabTest):
    account = accounts.LARGE

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        instant = h.instant_template()
        private = h.template("--floating-ip-disabled", "--labels=availability_zone=other")
        cls.no_workers = cls.create(
            "none",
            instant,
            "--labels=cost_centre=4711",
            "--master-count=5",
            "--master-lb-enabled",
            nodes=0,
        )
        cls.many = cls.create("x" * 60, instant, "--floating-ip-disabled", nodes=23)
        cls.public = cls.create("public", private, "--floating-ip-enabled")
        labels = "master_lb_floating_ip_enabled=Yes,master_lb_allowed_cidrs=198.18.0.1"
        cls.api_only = cls.create("api-only", private, f"--labels={labels}")

    def addresses(self, cluster, kind):
        return [h.address(server, kind) for server in cluster.servers().values()]

    def test_five_masters_no_workers_and_an_unknown_label(self):
        shown = self.no_workers.expect("CREATE_COMPLETE")
        self.assertEqual(([], 5), (shown["node_addresses"], len(self.no_workers.servers())))
        self.assertIn("cost_centre", shown["status_reason"])

    def test_more_workers_than_lanes_and_no_floating_ips(self):
        shown = self.many.expect("CREATE_COMPLETE")
        self.assertEqual({None}, set(self.addresses(self.many, "floating")))
        master, *workers = self.addresses(self.many, "fixed")
        self.assertEqual(f"https://{master}:6443", shown["api_address"])
        self.assertEqual((23, sorted(workers)), (len(workers), sorted(shown["node_addresses"])))

    def test_the_autoscalers_names_are_there(self):
        stack = self.many.expect("CREATE_COMPLETE")["stack_id"]
        minions = h.resources(stack)["kube_minions"]["physical_resource_id"]
        servers = self.many.servers("-node-")
        self.assertEqual(
            {n.rpartition("-")[2]: s["id"] for n, s in servers.items()},
            h.outputs(minions)["refs_map"],
        )
        members = h.resources(minions)
        # In any other state it would be counted as a node.
        self.assertEqual("CHECK_COMPLETE", members["gate"]["resource_status"])
        self.assertEqual("OS::Nova::Server", members["0"]["resource_type"])

    def test_the_clusters_floating_ip_flag_wins_and_the_zone_applies(self):
        shown = self.public.expect("CREATE_COMPLETE")
        floating = self.addresses(self.public, "floating")
        self.assertEqual(floating, shown["master_addresses"] + shown["node_addresses"])
        servers = self.public.servers().values()
        self.assertEqual({"other"}, {server["OS-EXT-AZ:availability_zone"] for server in servers})
        members = [group["members"] for group in h.cloud("server_groups")]
        for server in servers:
            self.assertIn([server["id"]], members)

    def test_only_the_api_is_public_and_only_to_some(self):
        shown = self.api_only.expect("CREATE_COMPLETE")
        master, worker = self.addresses(self.api_only, "floating")
        self.assertEqual((f"https://{master}:6443", None), (shown["api_address"], worker))
        groups = [g for g in h.cloud("security_groups") if self.api_only.uuid[:8] in g["name"]]
        rules = [rule for group in groups for rule in group["security_group_rules"]]
        sources = {rule["remote_ip_prefix"] for rule in rules if rule["port_range_min"] == 6443}
        self.assertEqual({"198.18.0.1/32", None}, sources)
        self.assertNotIn(22, [rule["port_range_min"] for rule in rules])
        self.assertIn("availability_zone did not apply: use --merge-labels", shown["status_reason"])

    def test_a_subnet_that_overlaps_the_pods_is_refused(self):
        url = f"{catalog.api('neutron')}/v2.0"
        network = (
            h.session()
            .post(f"{url}/networks", json={"network": {"name": "clash"}})
            .json()["network"]
        )
        self.addCleanup(h.session().delete, f"{url}/networks/{network['id']}")
        subnet = {"network_id": network["id"], "cidr": "10.100.4.0/24", "ip_version": 4}
        h.session().post(f"{url}/subnets", json={"subnet": subnet})
        cluster = self.create("clash", h.instant_template(), "--fixed-network=clash")
        reason = cluster.expect("CREATE_FAILED")["status_reason"]
        self.assertHolds(reason, "10.100.4.0/24", "flannel_network_cidr", "overlap")
