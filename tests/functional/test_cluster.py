"""One master and two workers, booted from the default template."""

import base64
import json
import re

from lab import layout
from lab.build import images
from tests.functional import harness as h
from tests.functional.exports_checks import ExportsChecks
from tests.functional.host_checks import HostChecks
from tests.functional.operator_checks import OperatorChecks
from tests.functional.policies import Policies
from tests.functional.worker_checks import WorkerChecks

ISSUER = "https://issuer.example"
PLACEMENT = (
    *("topology.kubernetes.io/zone", "topology.kubernetes.io/region"),
    "node.kubernetes.io/instance-type",
)


class Cluster(ExportsChecks, HostChecks, OperatorChecks, WorkerChecks, h.LabTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.ssh_key = h.ssh_public_key()
        (layout.RUN / "key.pub").write_text(f"{cls.ssh_key} 'a $(comment)\" \u2603\n")
        h.openstack("keypair", "create", "--public-key", layout.RUN / "key.pub", "tests")
        cls.addClassCleanup(h.openstack, "keypair", "delete", "tests")

        cls.before = h.inventory()
        flags = f"--service-account-issuer={ISSUER} --authorization-mode Node,RBAC"
        labels = (
            f"--labels=kubeapi_options={flags}",
            "--labels=min_node_count=0",
            f"--labels=availability_zones={','.join(layout.ZONES)}",
            "--merge-labels",
        )
        cls.cluster = cls.create("Prod_K8s.EU", "k8s", "--keypair=tests", *labels, nodes=2)
        cls.shown = cls.cluster.expect("CREATE_COMPLETE")
        # Looked at first, because CREATE_COMPLETE must mean Ready.
        cls.ready_when_complete = cls.cluster.ready_nodes()
        (cls.master,), cls.workers = cls.cluster.masters, cls.cluster.workers
        cls.worker = cls.workers[0]
        cls.cluster.start_pod("client", cls.workers[0])
        cls.web_address = cls.cluster.start_pod("web", cls.workers[1])
        cls.cluster.kubectl(
            "expose", "pod", "web", "--port=80", "--target-port=8080", "--type=NodePort"
        )

    def fetch(self, url, pod="client"):
        script = f"timeout 5 wget -q -O - {url}"
        return h.eventually(url, lambda: self.cluster.in_pod(pod, script), 30)

    def test_01_nodes_are_ready_under_their_nova_names(self):
        servers = self.cluster.servers()
        self.assertEqual(list(servers), self.ready_when_complete)
        self.assertEqual(3, len(servers))
        for name, node in self.cluster.nodes().items():
            self.assertEqual(f"openstack:///{servers[name]['id']}", node["spec"]["providerID"])
            self.assertEqual(images.KUBE_TAG, node["status"]["nodeInfo"]["kubeletVersion"])
            taints = [taint["key"] for taint in node["spec"].get("taints", [])]
            role = "node-role.kubernetes.io/control-plane"
            self.assertEqual([role] if name == self.master else [], taints)
            self.assertEqual(name == self.master, role in node["metadata"]["labels"])

    def test_02_magnum_shows_addresses_and_version(self):
        floating = [h.address(server, "floating") for server in self.cluster.servers().values()]
        self.assertEqual(f"https://{floating[0]}:6443", self.shown["api_address"])
        self.assertEqual(floating, self.shown["master_addresses"] + self.shown["node_addresses"])
        self.assertEqual(images.KUBE_TAG, self.shown["coe_version"])
        self.assertIsNone(self.shown["status_reason"])

    def test_03_each_node_reports_its_versions_and_timings(self):
        master = h.outputs(self.shown["stack_id"])["masters"]["0"]["report"]
        worker = self.cluster.nodes()[self.worker]["metadata"]["annotations"]
        for report in (
            json.loads(master)[self.master],
            json.loads(worker["k8s-containerized/report"]),
        ):
            self.assertEqual(images.KUBE_TAG, report["kubelet_version"])
            self.assertGreater(dict(report["steps"])["pull-images"], 0)

    def test_03_the_timeline_draws_each_nodes_steps(self):
        drawn = h.run("k8s-containerized", "timeline", self.cluster.uuid)
        for node in self.cluster.servers():
            self.assertRegex(drawn, rf"(?m)^{node}: [\d.]+ s\n(  .*\n)*  pull-images +[\d.]+ s +#")
        for name in ("absent", "detail", ".."):
            said = h.attempt("k8s-containerized", "timeline", name)
            self.assertEqual(
                (2, f"k8s-containerized: The project has no cluster {name}.\n"),
                (said.returncode, said.stderr),
            )

    def test_03_settings_shows_the_labels_that_the_nodes_run_with(self):
        shown = json.loads(h.run("k8s-containerized", "settings", self.cluster.uuid))
        counts = {name: group["count"] for name, group in shown.items()}
        self.assertEqual({"default-master": 1, "default-worker": 2}, counts)
        for group in shown.values():
            self.assertEqual(images.KUBE_TAG, group["labels"]["kube_tag"])
            self.assertIn(ISSUER, group["labels"]["kubeapi_options"])

    def test_04_every_service_is_a_system_container_under_runc(self):
        for node in (self.master, *self.workers):
            listed = json.loads(h.on(node, "system-container list --json"))
            running = {
                c["id"]
                for c in json.loads(h.on(node, "runc list -f json"))
                if c["status"] == "running"
            }
            expected = h.MASTER_SERVICES if node == self.master else h.WORKER_SERVICES
            self.assertEqual(expected, {c["name"] for c in listed if c["state"] == "running"})
            self.assertEqual(expected, running)
            for container in listed:
                if container["name"].startswith("kube"):
                    wanted = f"{layout.REGISTRY}/{container['name']}:{images.KUBE_TAG}"
                    self.assertEqual(wanted, container["image"])
            self.assertEqual("", h.on(node, "systemctl --failed --no-legend"))

    def test_05_pods_talk_across_nodes(self):
        self.assertEqual("web", self.fetch(f"{self.web_address}:8080"))
        self.assertEqual("1048576", self.fetch(f"{self.web_address}:8080/big | wc -c"))
        self.assertEqual("1400", self.cluster.in_pod("client", "cat /sys/class/net/eth0/mtu"))

    def test_06_services_and_dns_work(self):
        service = self.cluster.objects("service", "web")["spec"]
        self.assertEqual("web", self.fetch(service["clusterIP"]))
        self.assertEqual("web", self.fetch("web.default.svc.cluster.local"))
        self.assertEqual("web", self.fetch(service["clusterIP"], pod="web"))
        url = f"{self.shown['node_addresses'][0]}:{service['ports'][0]['nodePort']}"
        self.assertEqual("web", h.run("curl", "--silent", "--max-time", "5", url))

    def test_06_a_service_without_endpoints_refuses_a_pod_at_once(self):
        self.cluster.kubectl("create", "service", "clusterip", "empty", "--tcp=80")
        self.addCleanup(self.cluster.kubectl, "delete", "service/empty")
        address = self.cluster.objects("service", "empty")["spec"]["clusterIP"]
        node = self.cluster.objects("pod", "client")["spec"]["nodeName"]
        h.on(node, "systemctl restart network-policy")
        said = self.cluster.in_pod("client", f"timeout 5 wget -q -O - {address} 2>&1 || true")
        self.assertIn("Connection refused", said)
        self.assertEqual(1, h.on(node, "iptables -w -S KUBE-ROUTER-FORWARD").count("-j REJECT"))

    def test_07_logs_and_volumes_work(self):
        self.assertEqual("serving", self.cluster.kubectl("logs", "web"))
        # kubelet mounts this, and containerd must see it.
        token = "cat /var/run/secrets/kubernetes.io/serviceaccount/namespace"
        self.assertEqual("default", self.cluster.in_pod("web", token))

    def test_08_security_groups_let_in_only_what_is_needed(self):
        def outcome(source, target, port):
            probe = f"timeout 2 bash -c ': </dev/tcp/{target}/{port}'"
            done = h.on(source, probe, h.attempt) if source else h.attempt("bash", "-c", probe)
            return {0: "open", 124: "dropped"}.get(done.returncode, "refused")

        master = self.cluster.servers()[self.master]
        inside, outside = h.address(master), h.address(master, "floating")
        self.assertEqual("open", outcome(self.master, inside, 2379))
        self.assertEqual("dropped", outcome(self.worker, inside, 2379))
        self.assertEqual("open", outcome(self.worker, inside, 10250))
        self.assertEqual("dropped", outcome(None, outside, 10250))
        self.assertEqual("open", outcome(None, outside, 6443))
        # Let through, but the image has no SSH server.
        self.assertEqual("refused", outcome(None, outside, 22))

    def test_09_the_keypair_is_in_user_data_and_not_in_nova(self):
        self.assertEqual(self.ssh_key, h.on(self.worker, "cat /home/debian/.ssh/authorized_keys"))
        self.assertIsNone(self.cluster.servers()[self.worker]["key_name"])

    def test_10_secrets_are_encrypted_at_rest(self):
        self.cluster.kubectl("create", "secret", "generic", "s", "--from-literal=k=hidden-marker")
        self.cluster.kubectl("create", "configmap", "c", "--from-literal=k=plain-marker")
        search = "grep -r -l -a {} /var/lib/etcd | wc -l || true"
        self.assertNotEqual("0", h.on(self.master, search.format("plain-marker")))
        self.assertEqual("0", h.on(self.master, search.format("hidden-marker")))
        stored = self.cluster.objects("secret", "s")["data"]["k"]
        self.assertEqual(b"hidden-marker", base64.b64decode(stored))

    def test_11_the_aggregation_layer_trusts_only_its_own_ca(self):
        published = self.cluster.objects(
            "configmap/extension-apiserver-authentication", "-nkube-system"
        )
        front_proxy = h.on(self.master, "cat /etc/kubernetes/ca/front-proxy.crt")
        self.assertEqual(front_proxy, published["data"]["requestheader-client-ca-file"].strip())
        as_proxy = (
            "curl -s --cacert /etc/kubernetes/admin/ca.crt -H 'X-Remote-User: someone' --cert {}"
            " https://127.0.0.1:6443/api/v1/secrets"
        )
        apiserver = "/etc/kubernetes/kube-apiserver"
        self.assertIn(
            "someone", h.on(self.master, as_proxy.format(f"{apiserver}/front-proxy-client.pem"))
        )
        self.assertNotIn(
            "someone", h.on(self.master, as_proxy.format(f"{apiserver}/kubelet-client.pem"))
        )

    def test_12_the_metadata_block_is_in_place_and_works(self):
        # The real address is only read in the rules; the traffic goes to the lab's registry.
        for node in (self.master, self.worker):
            rules = h.on(node, "iptables -t mangle -S POSTROUTING")
            self.assertIn("-d 169.254.169.254/32 -j DROP", rules)
        target = self.shown["node_addresses"][1]
        port = self.cluster.objects("service", "web")["spec"]["ports"][0]["nodePort"]
        self.assertEqual("web", self.fetch(f"{target}:{port}"))
        h.on(
            self.worker,
            f"/var/lib/k8s-containerized/current/fragments/bin/block-addresses {target}",
        )
        self.addCleanup(h.on, self.worker, f"iptables -t mangle -D POSTROUTING -d {target} -j DROP")
        from_pod = self.cluster.in_pod("client", f"timeout 2 wget -O - {target}:{port}", h.attempt)
        from_host = h.on(self.worker, f"curl --max-time 2 {target}:{port}", h.attempt)
        self.assertNotIn(0, (from_pod.returncode, from_host.returncode))

    def test_13_every_step_can_run_again(self):
        started = (
            "systemctl show --value -p ActiveEnterTimestampMonotonic kubelet kube-apiserver flannel"
        )
        steps = "cd /var/lib/k8s-containerized/current; xargs -I@ bash fragments/steps/@.sh <steps"
        before = h.on(self.master, f"{started}; sha256sum /etc/kubernetes/kube-apiserver/*")
        h.on(self.master, steps)
        self.assertEqual(
            before, h.on(self.master, f"{started}; sha256sum /etc/kubernetes/kube-apiserver/*")
        )

    @h.slow
    def test_14_a_pod_with_volumes_goes_after_kubelet_has_restarted(self):
        self.cluster.start_pod("doomed", self.worker)
        h.on(self.worker, "systemctl restart containerd kubelet")
        self.cluster.kubectl("delete", "pod", "doomed", "--timeout=60s")
        self.assertEqual("web", self.fetch("web"))

    def test_15_the_stack_and_the_nodes_carry_the_format_version(self):
        stack = h.heat(f"stacks/{self.shown['stack_id']}")["stack"]
        self.assertEqual("2", stack["parameters"]["format_version"])
        self.assertEqual("2", h.on(self.worker, "cat /var/lib/k8s-containerized/format"))

    def test_16_a_users_flag_replaces_the_drivers(self):
        found = self.cluster.kubectl("get", "--raw=/.well-known/openid-configuration")
        self.assertEqual(ISSUER, json.loads(found)["issuer"])

    def test_17_kubelet_starts_only_once_the_metadata_service_is_blocked(self):
        broken = "/run/systemd/system/k8s-containerized-metadata.service.d/broken.conf"
        h.on(
            self.worker,
            f"printf '[Service]\\nExecStartPre=false\\n' | install -D -m 644 /dev/stdin {broken}"
            "; systemctl daemon-reload; systemctl stop kubelet k8s-containerized-metadata",
        )
        self.assertNotEqual(0, h.on(self.worker, "systemctl start kubelet", h.attempt).returncode)
        self.assertNotIn("kubelet", h.on(self.worker, "runc list --quiet"))
        h.on(self.worker, f"rm {broken}; systemctl daemon-reload")
        h.eventually("kubelet", lambda: "kubelet" in h.on(self.worker, "runc list --quiet"))

    def test_18_network_policies_are_enforced_between_nodes(self):
        policies = Policies(self.cluster, *self.workers)
        policies.deny_all()
        policies.expect()
        policies.allow_friend()
        policies.expect("friend")
        self.cluster.kubectl("delete", "namespace", "guarded", "--wait=false")

    def test_19_the_defaults_for_production_apply(self):
        for name, node in self.cluster.nodes().items():
            labels, status = node["metadata"]["labels"], node["status"]
            zone = self.cluster.servers()[name]["OS-EXT-AZ:availability_zone"]
            self.assertEqual([zone, layout.REGION, "m1.small"], [labels[k] for k in PLACEMENT])
            kept = [int(status[key]["memory"][:-2]) >> 10 for key in ("capacity", "allocatable")]
            self.assertGreater(kept[0] - kept[1], 500)

        zones = [each["OS-EXT-AZ:availability_zone"] for each in self.cluster.servers().values()]
        self.assertEqual(["nova", "nova", "other"], zones)

        def dns_nodes():
            pods = self.cluster.objects("pods", "-nkube-system", "-lk8s-app=kube-dns")["items"]
            return {pod["spec"].get("nodeName") for pod in pods if h.is_ready(pod)}

        h.eventually("CoreDNS to be spread", lambda: len(dns_nodes()) == 2, 150)
        h.eventually("etcd's size", lambda: "etcd_storage" in self.cluster.expect_health("HEALTHY"))
        periodic = h.on(self.worker, "apt-config dump APT::Periodic::Unattended-Upgrade")
        self.assertEqual('APT::Periodic::Unattended-Upgrade "0";', periodic)

    def test_80_a_refused_ca_rotation_leaves_the_kubeconfig_working(self):
        worker, secrets = self.cluster.workers[0], h.cloud("secrets")
        h.power(worker, "off")
        done = h.attempt("openstack", "coe", "ca", "rotate", self.cluster.uuid)
        h.power(worker, "on")
        self.assertIn(f"these are not running: {worker}", done.stderr)
        self.assertEqual(len(secrets), len(h.cloud("secrets")))
        self.cluster.fetch_kubeconfig()
        h.eventually("every node", lambda: len(self.cluster.ready_nodes()) == 3)

    def test_81_no_secret_is_in_magnums_debug_log(self):
        log = h.magnum_log()
        self.assertIn(" DEBUG ", log)
        # Magnum's own client of Barbican logs the keys that it stores and reads: see security.rst.
        stored = rf"REQ: curl .* POST {layout.REAL['barbican']}/v1/secrets "
        read = "RESP BODY: -----BEGIN ENCRYPTED PRIVATE KEY"
        by_magnum = re.compile(rf" DEBUG keystoneauth\.session \[.*\] ({stored}|{read})")
        records = re.split(r"(?m)^\d{4}-\d\d-\d\d ", log)
        leaks = [each for each in records if "PRIVATE KEY" in each and not by_magnum.search(each)]
        self.assertEqual([], leaks)
        # The start of a gzip stream in base64, as every archive of credentials has.
        self.assertIsNone(re.search("H4sI", log))

    def test_99_delete_leaves_nothing(self):
        self.cluster.delete()
        self.assertEqual(self.before, h.inventory())
