"""A cloud behind a private CA, with two regions, short tokens and neither Cinder nor Octavia."""

import json
import time

from lab import accounts, catalog, layout, tls
from tests.functional import harness as h
from tests.functional import operator
from tests.functional.test_check import check

TOKEN_SECONDS = 45


class PrivateCloud(h.LabTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        h.need("cinder", "octavia")
        for service in ("volumev3", "load-balancer"):
            cls.enterClassContext(operator.endpoint(service, catalog.INTERFACES, enabled=False))
        # As the old guides have it. Only an admin may make a public one.
        operator.as_admin(
            *("coe", "cluster", "template", "create", "old-guide", "--coe=kubernetes"),
            *("--image=node", "--external-network=public", "--network-driver=flannel"),
            *("--flavor=m1.small", "--master-flavor=m1.small"),
            f"--dns-nameserver={layout.CLOUD_ADDRESS}",
            *("--docker-storage-driver=overlay", "--public", "--floating-ip-disabled"),
        )
        cls.addClassCleanup(operator.as_admin, "coe", "cluster", "template", "delete", "old-guide")
        cls.addClassCleanup(h.delete_all, cls.clusters)
        with operator.option("keystone", "token", "expiration", TOKEN_SECONDS, restart=True):
            cls.cluster = cls.create("Prod_K8s.EU", "old-guide")
            # So that the token has certainly gone before Heat needs it for the servers.
            h.eventually("the stack", lambda: cls.cluster.show()["stack_id"])
            h.service("heat", "pause")
            time.sleep(TOKEN_SECONDS)
            h.service("heat", "resume")
            cls.shown = cls.cluster.expect("CREATE_COMPLETE")
        (cls.master,), (cls.worker,) = cls.cluster.masters, cls.cluster.workers

    def nodes(self):
        """The API has no floating IP, so it is asked from the master."""
        admin = "/etc/kubernetes/admin"
        call = f"curl -sf --cacert {admin}/ca.crt --cert {admin}/client.pem"
        found = json.loads(h.on(self.master, f"{call} https://127.0.0.1:6443/api/v1/nodes"))
        return {node["metadata"]["name"]: node for node in found["items"]}

    def test_1_the_old_guides_template_gives_ready_nodes_and_no_warning(self):
        self.assertIsNone(self.shown["status_reason"])
        self.assertRegex(self.worker, r"^prod-k8s-eu-\w{8}-node-0$")
        ready = [name for name, node in self.nodes().items() if h.is_ready(node)]
        self.assertEqual([self.master, self.worker], ready)

    def test_2_nodes_had_only_the_public_endpoints_behind_tls(self):
        login = h.on(self.worker, "cat /var/lib/heat-cfntools/cfn-init-data")
        internal = json.loads(login)["os-collect-config"]["heat"]["auth_url"]
        self.assertIn(layout.INTERNAL_ADDRESS, internal)
        for url in (internal, layout.KEYSTONE, layout.HEAT, f"http://{layout.REGISTRY}"):
            self.assertEqual(7, h.on(self.worker, f"curl {url}", call=h.attempt).returncode)
        self.assertIn(f"{catalog.registry()}/kubelet:", h.on(self.worker, "system-container list"))

    def test_3_check_passes_and_finds_a_missing_ca_and_region(self):
        self.assertIn("Failures: 0. Warnings: 0.", check()[1])
        with operator.option("magnum", "drivers", "openstack_ca_file", ""):
            failures, _ = check()
        self.assertEqual({"signal URL", "registry"}, set(failures))
        self.assertIn("openstack_ca_file", failures["signal URL"])
        with operator.option("magnum", "nova_client", "region_name", ""):
            self.assertIn("choose a region", check()[0]["catalog"])

    def test_4_a_second_nic_and_another_hostname_do_not_move_the_node(self):
        def addresses():
            node = self.nodes()[self.worker]
            flannel = node["metadata"]["annotations"]["flannel.alpha.coreos.com/public-ip"]
            return {flannel, node["status"]["addresses"][0]["address"]}

        before = addresses()
        h.on(
            self.worker,
            f"""
            ip link add a0 type veth peer a1; ip link set a0 up; ip link set a1 up
            ip address add 192.168.9.9/24 dev a0
            gateway=$(ip route show default | cut -d' ' -f3)
            ip route add {layout.PUBLIC_RANGE} via $gateway; ip route replace default dev a0
            hostname other.cloud.example
            systemctl restart kubelet flannel; sleep 12
            ip route replace default via $gateway
            """,
        )
        self.assertEqual(
            ({h.address(self.cluster.servers()[self.worker])},) * 2, (before, addresses())
        )
        self.assertEqual([self.master, self.worker], list(self.nodes()))

    def test_5_old_and_new_nodes_follow_the_cloud_to_another_ca(self):
        old_chain = tls.SERVER_FILE.read_text()
        root, chain = tls.issue("next")
        tls.CA_FILE.write_text(tls.CA_FILE.read_text() + root)
        self.cluster.upgrade("old-guide")
        self.addCleanup(self.serve, old_chain)
        self.serve(chain)
        # The old master must take this job from Heat, and the new worker must report.
        self.cluster.resize(2)
        self.cluster.resize(2)
        pull = f"system-container pull {catalog.registry()}/busybox:latest && echo pulled"
        self.assertEqual("pulled", h.on(self.worker, pull))

    def serve(self, chain):
        tls.SERVER_FILE.write_text(chain)
        h.service("tls", "kill")
        h.service("tls", "start")
        accounts.session.cache_clear()
        self.assertTrue(h.session(accounts.MEMBER).get_token())
