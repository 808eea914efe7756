"""A life of one master and its workers, from the previous Kubernetes on, on containerd 2."""

import contextlib
import datetime
import json
import time

import requests
from cryptography import x509

from lab import layout, user_data
from lab.build import image_contents, images, oci
from lab.machines import record
from tests.functional import etcd_checks, published
from tests.functional import harness as h

OLD, NEW = images.PREVIOUS_KUBE_TAG, images.KUBE_TAG
BROKEN = f"{NEW}-broken"
CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
PROBE = (
    "while :; do timeout 3 wget -q -O /dev/null http://web.default.svc.cluster.local"
    " && echo ok || echo FAILED $(date); usleep 200000; done"
)


def publish_broken():
    """The new version, but with an API server that exits."""
    exits = '#!/bin/sh\necho "Error: built to fail" >&2\nexit 1\n'
    image = image_contents.busybox({"/usr/local/bin/kube-apiserver": exits})
    published.kubernetes(NEW, BROKEN, "kube-apiserver", image)


def web_service():
    """Two replicas with a budget, which leave their Service before they stop."""
    app = {"app": "web"}
    pod = h.web_pod_spec()
    pod["containers"][0]["lifecycle"] = {"preStop": {"exec": {"command": ["sleep", "5"]}}}
    spread = {"topologyKey": "kubernetes.io/hostname", "maxSkew": 1}
    spread |= {"whenUnsatisfiable": "ScheduleAnyway", "labelSelector": {"matchLabels": app}}
    template = {"metadata": {"labels": app}, "spec": pod | {"topologySpreadConstraints": [spread]}}
    selector = {"selector": {"matchLabels": app}}
    specs = {
        ("apps/v1", "Deployment"): selector | {"replicas": 2, "template": template},
        ("policy/v1", "PodDisruptionBudget"): selector | {"minAvailable": 1},
        ("v1", "Service"): {"selector": app, "ports": [{"port": 80, "targetPort": 8080}]},
    }
    return [
        {"apiVersion": version, "kind": kind, "metadata": {"name": "web"}, "spec": spec}
        for (version, kind), spec in specs.items()
    ]


def given_to(server, ending):
    parts = user_data.parts(record.find(server).user_data.read_bytes())
    return next(text for name, text in parts.items() if name.endswith(ending))


class Lifecycle(h.LabTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.cluster = cls.create(
            "life",
            h.template(
                f"--labels=kube_tag={OLD}", "--network-driver=flannel", image="node-containerd2"
            ),
            "--timeout=6",
            "--merge-labels",
            "--labels=node_drain_timeout=75",
            nodes=2,
        )
        publish_broken()
        cls.broken = h.template(
            f"--labels=kube_tag={BROKEN}", "--network-driver=flannel", image="node"
        )
        cls.cluster.expect("CREATE_COMPLETE")
        cls.first_ids = cls.cluster.server_ids()
        (cls.master,) = cls.cluster.masters
        cls.cluster.apply(*web_service())
        cls.cluster.kubectl("rollout", "status", "deployment/web", "--timeout=120s")
        cls.cluster.start_pod("probe", cls.master, tolerations=[{"key": CONTROL_PLANE}])

    @contextlib.contextmanager
    def no_failed_request(self):
        h.eventually("the Service", lambda: self.cluster.in_pod("probe", "wget -q -O - web"))
        self.cluster.in_pod("probe", f"({PROBE}) >/tmp/log 2>&1 & echo $! >/tmp/pid")
        yield
        # The API server closes its connections to kubelets in the first handshake after its client
        # certificate has changed, so one exec may fail.
        stop = "kill $(cat /tmp/pid); cat /tmp/log"
        lines = h.eventually("the log", lambda: self.cluster.in_pod("probe", stop), 10).splitlines()
        self.assertEqual([], [line for line in lines if line != "ok"])
        self.assertIn("ok", lines)

    def versions(self):
        nodes = self.cluster.nodes().items()
        return {name: node["status"]["nodeInfo"]["kubeletVersion"] for name, node in nodes}

    def kube_tags(self, node):
        listed = json.loads(h.on(node, "system-container list --json"))
        return {c["image"].rpartition(":")[2] for c in listed if c["name"].startswith("kube")}

    def marks(self):
        """Of the nodes of the group `gpu`, but for those that Kubernetes sets."""
        nodes = self.cluster.objects("nodes", "-lmagnum.openstack.org/nodegroup=gpu")["items"]
        return [
            (
                {k: v for k, v in node["metadata"]["labels"].items() if "/" not in k},
                [
                    f"{taint['key']}={taint['value']}:{taint['effect']}"
                    for taint in node["spec"].get("taints", [])
                    if "/" not in taint["key"]
                ],
            )
            for node in nodes
        ]

    def test_01_health_has_a_reason_for_each_part(self):
        reasons = self.cluster.expect_health("HEALTHY")
        self.assertIn("earliest expiry", reasons.pop("certificates"))
        # This comes with the first run of the master's upkeep timer, which test_cluster waits for.
        reasons.pop("etcd_storage", None)
        nodes = {f"{name}.Ready": "True" for name in self.first_ids}
        self.assertEqual({"api": "ok", "etcd": "ok", **nodes}, reasons)

    def test_01_containerd_2_pulls_one_platform_and_gives_pods_many_open_files(self):
        nodes = self.cluster.nodes().values()
        runtimes = {node["status"]["nodeInfo"]["containerRuntimeVersion"] for node in nodes}
        self.assertEqual({"containerd://2.2.1+unknown"}, runtimes)
        accept = {"Accept": oci.INDEX}
        url = f"http://{layout.REGISTRY}/v2/kubelet/manifests/{OLD}"
        platforms = requests.get(url, headers=accept, timeout=60).json()["manifests"]
        pulled = h.on(self.master, "ctr --namespace system content list --quiet")
        found = [each["platform"]["architecture"] for each in platforms if each["digest"] in pulled]
        self.assertEqual(["amd64"], found)
        self.assertGreater(int(self.cluster.in_pod("probe", "ulimit -n")), 1024)

    @h.slow
    def test_02_a_group_has_its_labels_and_taints_and_they_can_change(self):
        group = (self.cluster.uuid, "gpu")
        marks = ("--node-labels=disk=ssd,repeat=yes", "--node-taints=gpu=a:NoSchedule")
        self.cluster.change("nodegroup", "create", *group, *marks)
        self.assertEqual([({"disk": "ssd", "repeat": "yes"}, ["gpu=a:NoSchedule"])], self.marks())
        marks = ("--node-labels=report_by=ops", "--node-taints=gpu=b:NoExecute")
        self.cluster.change("nodegroup", "update", *group, *marks)
        self.cluster.resize(2, group="gpu")
        self.assertEqual([({"report_by": "ops"}, ["gpu=b:NoExecute"])] * 2, self.marks())

    @h.slow
    def test_03_an_api_server_that_exits_is_rolled_back_and_named(self):
        with self.no_failed_request():
            shown = self.cluster.upgrade(self.broken, expect="UPDATE_FAILED")
        self.assertHolds(
            shown["status_reason"],
            f"Node {self.master} failed at step upgrade-control-plane",
            *(f"kube-apiserver:{BROKEN}", "built to fail", "went back", "To try again, run `"),
        )
        self.assertEqual((OLD, OLD), (shown["coe_version"], self.cluster.group()["version"]))
        self.assertEqual({OLD}, self.kube_tags(self.master) | set(self.versions().values()))
        self.cluster.kubectl("create", "configmap", "still-serving")
        self.cluster.resize(2)

    def test_04_an_upgrade_fails_no_request_and_outlives_the_conductor(self):
        before = self.cluster.server_ids()
        pods = self.cluster.kubectl("get", "pods", "-lapp=web", "--output=name").split()
        with self.no_failed_request():
            self.cluster.upgrade("k8s", expect=None)
            h.eventually(
                "progress", lambda: "In progress" in str(self.cluster.show()["status_reason"])
            )
            h.service("magnum", "kill")
            h.service("magnum", "start")
            shown = self.cluster.expect("UPDATE_COMPLETE")
        self.assertEqual(before, self.cluster.server_ids())
        template = h.openstack("coe", "cluster", "template", "show", "k8s", "-fvalue", "-cuuid")
        self.assertEqual((NEW, template), (shown["coe_version"], shown["cluster_template_id"]))
        for node in self.first_ids:
            self.assertEqual({NEW}, self.kube_tags(node) | {self.versions()[node]})
        self.assertNotIn("SchedulingDisabled", self.cluster.kubectl("get", "nodes"))
        drained = self.cluster.kubectl("get", "pods", "-lapp=web", "--output=name").split()
        self.assertEqual(set(), set(pods) & set(drained))
        self.assertIn("upgrade-", h.on(self.master, "ls /var/lib/etcd-snapshots"))

    @h.slow
    def test_05_a_group_is_upgraded_and_deleted(self):
        self.assertIn("with --nodegroup: gpu", self.cluster.show()["status_reason"])
        before = self.cluster.server_ids()
        self.cluster.upgrade("k8s", "--nodegroup=gpu", "--max-batch-size=2")
        self.assertEqual(dict.fromkeys(before, NEW), self.versions())
        self.assertEqual(before, self.cluster.server_ids())
        self.assertEqual(NEW, self.cluster.group("gpu")["version"])
        self.cluster.change("nodegroup", "delete", self.cluster.uuid, "gpu")
        self.assertEqual((None, []), (self.cluster.group("gpu"), self.marks()))
        self.assertEqual(self.first_ids, self.cluster.server_ids())

    @h.slow
    def test_05_then_a_node_that_fails_late_goes_back_whole(self):
        labels = ("--labels=kubelet_options=--max-pods=42", "--labels=kubeproxy_options=--no-such")
        bad = h.template(*labels, image="node")
        state = (
            "readlink /var/lib/k8s-containerized/current; cd /var/lib/containers/atomic"
            "; cat kubelet/config.json kube-proxy/config.json"
        )
        before = h.on(self.master, state)
        reason = self.cluster.upgrade(bad, expect="UPDATE_FAILED")["status_reason"]
        self.assertHolds(reason, "step upgrade-node", "unknown flag: --no-such", "went back")
        self.assertEqual(before, h.on(self.master, state))
        self.cluster.resize(2)

    @h.slow
    def test_06_certificates_near_their_end_are_renewed_without_an_outage(self):
        files = "$(jq -r '.certificates[].path' /var/lib/k8s-containerized/current/settings.json)"
        shorten = """
            systemctl stop k8s-containerized-upkeep.timer k8s-containerized-upkeep
            cd /var/lib/k8s-containerized/current/fragments/bin
            sed 's/-days [^ ]*/-days 2/; s/^RENEW_DAYS=.*/RENEW_DAYS=400/' issue-certificates >short
            bash short; rm short"""
        served = "openssl s_client -connect 127.0.0.1:{} </dev/null 2>/dev/null | openssl x509 || :"
        started = "systemctl show --value -p ExecMainStartTimestampMonotonic etcd kube-apiserver"

        def days_left():
            pems = (h.on(self.master, served.format(port)) for port in (6443, 2379))
            ends = (x509.load_pem_x509_certificate(p.encode()).not_valid_after_utc for p in pems)
            return {(end - datetime.datetime.now(datetime.UTC)).days for end in ends}

        before = h.on(self.master, started)
        h.on(self.master, shorten)
        h.eventually("the short ones to be served", lambda: days_left() == {1})
        h.on(self.master, "systemctl start k8s-containerized-upkeep.timer")

        def renewed():
            # Not an AssertionError, which would count as not yet.
            write = ("create", "configmap", f"written-{time.time_ns()}")
            self.cluster.kubectl(*write, call=h.attempt).check_returncode()
            return days_left() == {364}

        with self.no_failed_request():
            h.eventually("their renewal", renewed, 150)
        h.on(self.master, f"for f in {files}; do openssl x509 -checkend 9999999 -in $f; done")
        self.assertEqual(before, h.on(self.master, started))

    @h.slow
    def test_07_snapshots_are_taken_when_due_and_the_oldest_go(self):
        old = "touch --date=-7hours scheduled-*.db scheduled-2000010{1..9}T000000Z.db"
        listing = h.on(
            self.master,
            f"cd /var/lib/etcd-snapshots; {old}; systemctl start k8s-containerized-upkeep"
            "; find -name 'scheduled-*' -printf '%f %s\\n' | sort",
        ).splitlines()
        self.assertEqual((8, "scheduled-20000104T000000Z.db 0"), (len(listing), listing[0]))
        self.assertNotEqual("0", listing[-1].split()[1])

    def test_08_a_snapshot_brings_back_a_config_map(self):
        etcd_checks.restores_a_config_map(self, self.master)

    @h.slow
    def test_09_a_node_that_the_api_has_lost_registers_again(self):
        worker = self.cluster.workers[0]
        self.cluster.kubectl("delete", "node", worker)
        h.eventually("the node", lambda: worker in self.cluster.ready_nodes(), 150)
        self.cluster.start_pod("returned", worker)
        h.eventually("its network", lambda: self.cluster.in_pod("returned", "wget -T 3 -O - web"))
        self.cluster.kubectl(
            "wait", "--for=condition=Ready", "pods", "--all", "--all-namespaces", "--timeout=90s"
        )

    @h.slow
    def test_10_all_come_back_from_a_power_cut_without_heat_or_the_registry(self):
        self.cluster.kubectl("create", "configmap", "kept", "--from-literal=k=v")
        for name in ("heat", "registry"):
            self.addCleanup(h.service, name, "start")
            h.service(name, "kill")
        for node in self.first_ids:
            h.power(node, "cut")
        self.assertIn("does not answer", self.cluster.expect_health("UNKNOWN")["api"])
        for node in self.first_ids:
            h.power(node, "on")
        kept = h.eventually("the API", lambda: self.cluster.objects("configmap", "kept"), 180)
        self.assertEqual({"k": "v"}, kept["data"])
        for node in self.cluster.workers:
            name = f"after-{node[-1]}"
            self.cluster.start_pod(name, node)
            h.eventually("the Service", lambda n=name: self.cluster.in_pod(n, "wget -T 3 -O - web"))
        self.cluster.expect_health("HEALTHY")

    @h.slow
    def test_11_the_first_join_certificate_expires(self):
        pem = given_to(self.cluster.workers[0], "join.pem").encode()
        end = x509.load_pem_x509_certificate(pem).not_valid_after_utc
        time.sleep(max(0, end.timestamp() - time.time() + 1))
        use = "curl -sk https://127.0.0.1:6443/api"
        self.assertIn(
            "Unauthorized",
            h.on(self.master, f"cat >/root/j; {use} --cert /root/j", input=pem.decode()),
        )

    def test_12_a_changed_driver_grows_the_cluster_and_replaces_no_server(self):
        (step,) = layout.VENV.glob("lib/*/site-packages/k8s_*/fragments/steps/check-clock.sh")
        self.addCleanup(step.write_text, step.read_text())
        step.write_text(step.read_text() + ": A later release\n")
        self.cluster.resize(4)
        ids = self.cluster.server_ids()
        self.assertEqual(self.first_ids, {name: ids[name] for name in self.first_ids})
        changed = ["A later release" in given_to(w, "check-clock.sh") for w in self.cluster.workers]
        self.assertEqual([False, False, True, True], changed)
        self.assertEqual(dict.fromkeys(ids, NEW), self.versions())
        self.assertEqual(list(ids), self.cluster.ready_nodes())

    @h.slow
    def test_13_named_workers_are_drained_and_removed_though_one_is_off(self):
        before = self.cluster.server_ids()
        first, second, stays, dead = self.cluster.workers
        h.power(dead, "cut")
        with self.no_failed_request():
            self.cluster.resize(1, first, before[second], dead)
        left = {name: before[name] for name in (self.master, stays)}
        self.assertEqual(left, self.cluster.server_ids())
        self.assertEqual(list(left), list(self.cluster.nodes()))

    @h.slow
    def test_14_a_budget_holds_up_the_last_worker_only_until_the_deadline(self):
        (worker,) = self.cluster.workers
        self.cluster.resize(0, expect=None)
        waiting = "journalctl --output=cat --unit='k8s-containerized-job-*' --since=-2min"
        h.eventually(
            "the budget", lambda: f"on {worker}: Cannot evict" in h.on(self.master, waiting)
        )
        self.assertEqual([worker], self.cluster.workers)
        self.cluster.expect("UPDATE_COMPLETE")
        self.assertEqual([self.master], list(self.cluster.nodes()))
