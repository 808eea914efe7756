"""Three masters, without Octavia and with it."""

import time

from tests.functional import etcd_checks
from tests.functional import harness as h

THREE = ("--master-count=3", "--master-lb-enabled", "--merge-labels")
# Longer than Kubernetes waits before it takes a silent node for not Ready.
PAST_THE_GRACE_PERIOD = 60
# Gives a node's bundle a CA and an insecure registry that the next bundle will not have.
ADD_TRUST = """
cd /var/lib/k8s-containerized/current
cat /etc/kubernetes/kubelet/ca.crt >>cloud-ca.pem
bash fragments/steps/trust-cloud.sh
for root in host ""; do install -D /dev/null $root/etc/containerd/certs.d/old.test/hosts.toml; done
"""
SHOW_TRUST = """
if openssl verify /var/lib/kubelet/pki/kubelet-client-current.pem &>/dev/null; then echo ca; fi
if [[ -e /etc/containerd/certs.d/old.test ]]; then echo registry; fi
"""


class ThreeMasters(h.LabTest):
    def write_through(self, server=None):
        options = [f"--server=https://{server}:6443"] if server else []
        name = f"written-{time.time_ns()}"
        command = ("create", "configmap", name, "--request-timeout=5s", *options)
        h.eventually("a write", lambda: self.cluster.kubectl(*command), 40)

    def wait_for_every_master(self):
        for master in self.cluster.masters:
            self.write_through(self.address_of(master))

    def address_of(self, master):
        return h.address(self.cluster.servers()[master], "floating")

    def power_on(self, master):
        h.power(master, "on")
        ready = ("get", "--raw=/readyz", f"--server=https://{self.address_of(master)}:6443")
        h.eventually(master, lambda: self.cluster.kubectl(*ready, "--request-timeout=5s"), 150)


@h.slow
class WithoutOctavia(ThreeMasters):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.cluster = cls.create("ha", "k8s-previous", *THREE, "--labels=octavia_enabled=false")
        cls.shown = cls.cluster.expect("CREATE_COMPLETE")

    def test_1_any_master_can_lose_its_power(self):
        self.assertEqual([], [b for b in h.cloud("loadbalancers") if b["name"].startswith("ha-")])
        (worker,) = self.cluster.workers

        def since_when_ready(through):
            node = self.cluster.objects("node", worker, f"--server=https://{through}:6443")
            self.assertTrue(h.is_ready(node))
            return next(c for c in node["status"]["conditions"] if c["type"] == "Ready")[
                "lastTransitionTime"
            ]

        masters = self.cluster.masters
        since = since_when_ready(self.address_of(masters[0]))
        for number, master in enumerate(masters):
            other = self.address_of(masters[number - 1])
            h.power(master, "cut")
            self.write_through(other)
            time.sleep(PAST_THE_GRACE_PERIOD)
            self.assertEqual(since, since_when_ready(other))
            reasons = self.cluster.expect_health("UNHEALTHY")
            self.assertIn("2 of 3 masters", reasons["etcd"])
            h.eventually(
                "health",
                lambda m=master: self.cluster.expect_health("UNHEALTHY")[f"{m}.Ready"] == "False",
            )
            self.power_on(master)

    def test_2_a_master_that_lost_its_data_rejoins(self):
        master = self.cluster.masters[1]
        h.on(master, "systemctl stop etcd; rm -r /var/lib/etcd/data")
        self.assertNotEqual(0, h.on(master, "systemctl start etcd", h.attempt).returncode)
        self.assertIn("run etcd-rejoin", h.on(master, "journalctl --lines=20 --unit=etcd"))
        h.on(master, "etcd-rejoin")
        self.wait_for_every_master()

    def test_2_a_rejoin_is_refused_while_the_quorum_needs_this_master(self):
        healthy, other, off = self.cluster.masters
        h.power(off, "cut")
        try:
            self.write_through(self.address_of(other))
            refusal = h.on(healthy, "etcd-rejoin", h.attempt).stderr
            self.assertHolds(
                refusal, "would lose its quorum", h.address(self.cluster.servers()[off])
            )
            self.write_through(self.address_of(healthy))
        finally:
            self.power_on(off)
        h.on(healthy, "etcd-rejoin")
        self.wait_for_every_master()

    def test_3_a_snapshot_is_restored_on_one_and_all_follow(self):
        etcd_checks.restores_a_config_map(self, self.cluster.masters[2])
        self.wait_for_every_master()
        self.cluster.expect_health("HEALTHY")

    def test_4_the_masters_are_upgraded_one_at_a_time(self):
        before = self.cluster.server_ids()
        worker = self.cluster.workers[0]
        h.on(worker, ADD_TRUST)
        self.assertEqual("ca\nregistry", h.on(worker, SHOW_TRUST))
        self.cluster.upgrade("k8s", expect=None)
        ask = (
            "curl -sf -m 5 --retry 3 --retry-all-errors --cacert /etc/kubernetes/kubelet/ca.crt"
            " --cert /var/lib/kubelet/pki/kubelet-client-current.pem https://127.0.0.1:6444/readyz"
        )
        while self.cluster.show()["status"] == "UPDATE_IN_PROGRESS":
            h.on(worker, ask)
            time.sleep(2)
        self.assertEqual("v1.34.3", self.cluster.expect("UPDATE_COMPLETE")["coe_version"])
        nodes = self.cluster.nodes().values()
        self.assertEqual({"v1.34.3"}, {n["status"]["nodeInfo"]["kubeletVersion"] for n in nodes})
        self.assertEqual(before, self.cluster.server_ids())
        self.assertEqual("", h.on(worker, SHOW_TRUST))


@h.slow
class WithOctavia(ThreeMasters):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        h.need("cinder", "octavia", "barbican")
        cls.before = h.inventory()
        labels = (
            "etcd_volume_size=2,etcd_volume_type=fast,boot_volume_size=4,"
            "master_lb_allowed_cidrs=198.18.0.1,kubecontroller_options=--cluster-signing-duration=4m"
        )
        cls.cluster = cls.create("balanced", "k8s", *THREE, f"--labels={labels}", nodes=0)
        cls.shown = cls.cluster.expect("CREATE_COMPLETE")

    def test_1_the_balancer_lets_in_only_the_allowed(self):
        (balancer,) = h.cloud("loadbalancers")
        (outside,) = (f for f in h.cloud("floatingips") if f["port_id"] == balancer["vip_port_id"])
        self.assertEqual(
            f"https://{outside['floating_ip_address']}:6443", self.shown["api_address"]
        )
        self.write_through()
        probe = f"timeout 3 bash -c ': </dev/tcp/{balancer['vip_address']}/6443'"
        self.assertEqual(124, h.on(self.cluster.masters[0], probe, h.attempt).returncode)

    def test_2_the_outside_address_survives_any_master(self):
        for master in self.cluster.masters:
            h.power(master, "cut")
            for _ in range(6):
                self.write_through()
            self.power_on(master)

    def test_3_etcd_is_on_its_volume_after_a_reboot(self):
        volumes = sorted((v["size"], v["volume_type"]) for v in h.cloud("volumes"))
        self.assertEqual([(2, "fast")] * 3 + [(4, "standard")] * 3, volumes)
        for master in self.cluster.masters:
            h.on(master, "mountpoint /var/lib/etcd; ls /var/lib/lab-volumes/*.files/data/member")

    def test_4_the_cas_are_in_barbican(self):
        secrets = [kind for kind, _ in h.inventory() - self.before if kind == "secrets"]
        # The three CAs and the conductor each have a certificate, a key and the key's passphrase.
        self.assertEqual(12, len(secrets))

    def test_4_kubelets_renew_their_certificates(self):
        def have_rotated(node):
            pki = h.on(node, "ls /var/lib/kubelet/pki")
            return min(pki.count(f"kubelet-{kind}-2") for kind in ("client", "server")) > 1

        for master in self.cluster.masters:
            h.eventually(master, lambda m=master: have_rotated(m), 240)
            health = f"--raw=/api/v1/nodes/{master}/proxy/healthz"
            self.assertEqual("ok", self.cluster.kubectl("get", health))

    def test_9_delete_leaves_nothing(self):
        self.cluster.delete()
        self.assertEqual(self.before, h.inventory())
