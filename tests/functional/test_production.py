"""What a platform engineer needs in the first week, on one cluster."""

import base64
import json

from lab import layout
from lab.build import image_contents, images, oci
from tests.functional import cis, cloud_logins, traffic
from tests.functional import harness as h
from tests.functional.policies import Policies

USER, PASSWORD = layout.REGISTRY_LOGIN
ZONE = "topology.kubernetes.io/zone"
LABELS = {
    "container_infra_prefix": f"{layout.PRIVATE_REGISTRY}/",
    "registry_logins": layout.PRIVATE_REGISTRY,
    "registry_mirrors": f"mirrored.invalid=http://{layout.REGISTRY}",
    "availability_zones": ",".join(layout.ZONES),
    "node_open_ports": "9100",
    "audit_log_enabled": "true",
    "pod_security_level": "baseline",
    "kubelet_config": '{"maxPods": 42, "systemReserved": {"cpu": "150m"}}',
    "node_sysctls": "net.core.somaxconn=1234,net.ipv4.ip_local_port_range=33000 60000",
    "metrics_server_enabled": "true",
    "metrics_server_tag": "real",
}


def template(kube_tag=images.KUBE_TAG, **more):
    labels = (f"--labels={n}={v}" for n, v in (LABELS | more | {"kube_tag": kube_tag}).items())
    return h.template(*labels, f"--insecure-registry={layout.PRIVATE_REGISTRY}", image="node")


@h.slow
class Production(h.LabTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        oci.push(f"{layout.REGISTRY}/metrics-server:real", image_contents.metrics_server())
        blob = {"registry": layout.PRIVATE_REGISTRY, "username": USER, "password": PASSWORD}
        store = ("credential", "create", "--type=registry", "-fvalue", "-cid")
        credential = h.openstack(*store, h.session().get_user_id(), json.dumps(blob))
        cls.cluster = cls.create("production", template(images.PREVIOUS_KUBE_TAG), nodes=2)
        cls.cluster.expect("CREATE_COMPLETE")
        # Later nodes get the login from the stack.
        h.openstack("credential", "delete", credential)
        (cls.master,), cls.workers = cls.cluster.masters, cls.cluster.workers

    def test_01_the_workers_are_in_two_zones(self):
        servers, nodes = self.cluster.servers(), self.cluster.nodes()
        for name, zone in zip(self.workers, layout.ZONES, strict=True):
            self.assertEqual(zone, servers[name]["OS-EXT-AZ:availability_zone"])
            self.assertEqual(zone, nodes[name]["metadata"]["labels"][ZONE])

    def test_02_pods_pull_with_the_login_and_from_a_mirror(self):
        anonymous = h.attempt("curl", "--fail", f"{layout.PRIVATE_REGISTRY}/v2/")
        self.assertIn("401", anonymous.stderr)
        for name, host in (("private", layout.PRIVATE_REGISTRY), ("mirrored", "mirrored.invalid")):
            self.cluster.start_pod(name, self.workers[0], f"{host}/busybox:latest")
        self.cluster.kubectl("delete", "pods", "private", "mirrored", "--wait=false")

    def test_03_the_audit_log_shows_a_request_but_no_secret(self):
        self.cluster.kubectl("create", "secret", "generic", "audited", "--from-literal=k=hidden")
        lines = h.on(self.master, "grep audited /var/log/kubernetes/audit/audit.log")
        (event,) = map(json.loads, lines.split("\n"))
        self.assertEqual(("create", "admin"), (event["verb"], event["user"]["username"]))
        self.assertNotIn("requestObject", event)

    def test_04_nodes_have_the_tenants_settings_and_ports(self):
        one, other = self.workers
        status = self.cluster.nodes()[one]["status"]
        cores = int(status["capacity"]["cpu"])
        allocatable = [status["allocatable"][key] for key in ("pods", "cpu")]
        self.assertEqual(["42", f"{cores * 1000 - 150}m"], allocatable)
        self.assertEqual("1234", h.on(one, "sysctl -n net.core.somaxconn"))
        probe = f"timeout 2 bash -c ': </dev/tcp/{h.address(self.cluster.servers()[other])}/%d'"
        # Nothing listens, so an open port refuses at once, and a closed one times out.
        codes = [h.on(one, probe % port, h.attempt).returncode for port in (9100, 9101)]
        self.assertEqual([1, 124], codes)

    def test_05_each_met_cis_recommendation_holds(self):
        found = cis.results(self.cluster, self.master, self.workers[0])
        self.assertEqual([], [number for number, passed in found.items() if not passed])
        self.assertEqual({n for n, said in cis.documented().items() if said == "Met"}, set(found))

    def test_06_kubectl_top_answers_and_a_busy_deployment_grows(self):
        def top():
            said = self.cluster.kubectl("top", "nodes", "--no-headers")
            return "unknown" not in said and said

        self.assertHolds(h.eventually("metrics", top), self.master, *self.workers)
        pod = h.web_pod_spec()
        resources = {"requests": {"cpu": "10m"}, "limits": {"cpu": "50m"}}
        pod["containers"][0] |= {"command": ["sh", "-c", "trap exit TERM; while :; do :; done"]}
        pod["containers"][0] |= {"resources": resources, "readinessProbe": None}
        self.cluster.apply(traffic.workload("Deployment", "busy", pod))
        self.cluster.kubectl("autoscale", "deployment/busy", "--max=2", "--cpu=50%")

        def replicas():
            return self.cluster.objects("deployment/busy")["status"].get("readyReplicas")

        h.eventually("a second replica", lambda: replicas() == 2, 240)
        self.cluster.kubectl("delete", "deployment/busy", "hpa/busy")

    def test_07_policies_hold_after_an_upgrade_and_a_reboot(self):
        type(self).policies = policies = Policies(self.cluster, *self.workers)
        policies.deny_all()
        policies.expect()
        policies.allow_friend()
        policies.expect("friend")
        self.cluster.upgrade(template(), "--max-batch-size=2")
        policies.expect("friend")
        for switch in ("off", "on"):
            for name in self.workers:
                h.power(name, switch)
        policies.expect("friend", seconds=180)

    def test_07_policies_still_follow_changes_after_a_rotation_of_the_cas(self):
        self.cluster.change("ca", "rotate", self.cluster.uuid)
        self.cluster.fetch_kubeconfig()
        self.cluster.kubectl("delete", "--namespace=guarded", "networkpolicy/friend")
        self.policies.expect()

    def test_08_another_member_adds_a_group_with_a_further_network(self):
        cloud_logins.new_member("colleague")
        h.openstack("network", "create", "storage")
        h.openstack(
            "subnet", "create", "--network=storage", "--subnet-range=10.9.0.0/24", "storage"
        )
        h.openstack("security", "group", "create", "extra")
        labels = "extra_networks=storage,extra_security_groups=extra,availability_zone=other"
        group = ("nodegroup", "create", self.cluster.uuid, "stored", f"--labels={labels}")
        self.cluster.change(*group, "--merge-labels", "--os-username=colleague")
        ((name, server),) = self.cluster.servers("-stored-").items()
        self.assertEqual("other", self.cluster.nodes()[name]["metadata"]["labels"][ZONE])
        self.assertIn("storage", server["addresses"])
        self.assertIn({"name": "extra"}, server["security_groups"])
        self.cluster.change("nodegroup", "delete", self.cluster.uuid, "stored", expect=None)
        h.eventually("the group to go", lambda: len(self.cluster.groups()) == 2, 240)
        h.openstack("network", "delete", "storage")
        h.openstack("security", "group", "delete", "extra")

    def test_09_an_upgrade_turns_policies_off(self):
        self.cluster.settle()
        self.cluster.upgrade(template(network_policy_enabled="false"), "--max-batch-size=2")
        self.policies.expect("friend", "stranger")

    def test_10_the_password_is_in_no_output_or_log(self):
        stack = self.cluster.show()["stack_id"]
        texts = [json.dumps(h.heat(f"stacks/{stack}")), json.dumps(self.cluster.show())]
        texts += [h.magnum_log(), h.run("k8s-containerized", "settings", self.cluster.uuid)]
        texts += [h.on(name, "journalctl --all") for name in self.cluster.servers()]
        texts += [log.read_text(errors="replace") for log in layout.LOGS.glob("console-*.log")]
        for secret in (PASSWORD[:7], base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()):
            self.assertEqual([], [number for number, text in enumerate(texts) if secret in text])

    def test_11_health_shows_an_alarm_of_etcd(self):
        member = "$(etcdctl member list -w fields | awk '/^\"ID\"/ {print $3}')"
        files = "--cacert /etc/kubernetes/etcd/etcd-ca.crt --cert /etc/kubernetes/etcd/member.pem"
        url = "https://127.0.0.1:2379/v3/maintenance/alarm"
        body = f'{{"action": "ACTIVATE", "alarm": "NOSPACE", "memberID": "\'{member}\'"}}'
        h.on(self.master, f"curl -sf {files} -d '{body}' {url}")

        def reason():
            return self.cluster.expect_health("UNHEALTHY")["etcd_storage"]

        h.eventually("the alarm", lambda: "NOSPACE" in reason(), 150)
        h.on(self.master, "etcdctl alarm disarm")
        self.cluster.expect_health("HEALTHY")


@h.slow
class OwnPodNetwork(h.LabTest):
    def test_the_nodes_wait_for_the_tenants_plugin(self):
        labels = "--labels=pod_network=none,node_open_ports=udp/4789"
        cluster = self.create("bare", "k8s", "--merge-labels", labels)
        cluster.expect("CREATE_COMPLETE")
        self.assertEqual((2, []), (len(cluster.nodes()), cluster.ready_nodes()))
        addresses = {name: h.address(each) for name, each in cluster.servers().items()}
        ranges = {name: node["spec"]["podCIDR"] for name, node in cluster.nodes().items()}
        # The smallest plugin: a bridge on each node, and a tunnel between the two.
        for name, other in (list(ranges), list(reversed(ranges))):
            ipam = {"type": "host-local", "subnet": ranges[name]}
            bridge = {"type": "bridge", "isDefaultGateway": True, "mtu": 1300, "ipam": ipam}
            config = json.dumps({"cniVersion": "0.4.0", "name": "own", "plugins": [bridge]})
            h.on(
                name,
                f"ip link add own type vxlan id 7 remote {addresses[other]} dstport 4789;"
                f"ip address add {ranges[name].partition('/')[0]}/32 dev own; ip link set own up;"
                f"ip r add {ranges[other]} via {ranges[other].partition('/')[0]} dev own onlink;"
                "cat >/etc/cni/net.d/own; mv /etc/cni/net.d/own{,.conflist}",
                input=config,
            )
        h.eventually("Ready nodes", lambda: len(cluster.ready_nodes()) == 2)
        cluster.kubectl("rollout", "status", "-nkube-system", "deploy/coredns", "--timeout=90s")
        self.assertPodsTalk(cluster, *ranges)
        self.assertNotIn("flannel", h.on(cluster.workers[0], "system-container list"))
