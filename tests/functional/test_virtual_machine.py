"""Nodes with a kernel of their own: cgroup v2, AppArmor, systemd-resolved and containerd 2."""

from lab.build import programs
from lab.machines.virtual_machine import SPARE_DISK
from tests.functional import harness as h
from tests.functional.host_checks import HostChecks

DISK = f"/dev/disk/by-id/virtio-{SPARE_DISK}"


def local_volume(node):
    common = {
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": "local",
        "volumeMode": "Filesystem",
    }
    here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}
    specs = {
        "PersistentVolume": {
            "capacity": {"storage": "1Gi"},
            "local": {"path": DISK, "fsType": "ext4"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
        },
        "PersistentVolumeClaim": {"resources": {"requests": {"storage": "1Gi"}}},
    }
    return [
        {"apiVersion": "v1", "kind": kind, "metadata": {"name": "raw"}, "spec": common | spec}
        for kind, spec in specs.items()
    ]


@h.slow
class VirtualMachine(HostChecks, h.LabTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.cluster = cls.create("mixed", "k8s", "--timeout=60", nodes=0)
        cls.cluster.expect("CREATE_COMPLETE")
        group = ("nodegroup", "create", cls.cluster.uuid, "vm", "--image=node-vm")
        cls.cluster.change(*group, expect=None)
        cls.cluster.settle(3600)
        cls.cluster.expect("UPDATE_COMPLETE")
        (cls.master,), (cls.worker,) = cls.cluster.masters, cls.cluster.workers

    def start_keeper(self):
        pod = h.web_pod_spec()
        pod["containers"][0]["volumeMounts"] = [{"name": "raw", "mountPath": "/raw"}]
        volumes = [{"name": "raw", "persistentVolumeClaim": {"claimName": "raw"}}]
        self.cluster.start_pod("keeper", self.worker, volumes=volumes, **pod)

    def test_01_it_has_joined_with_what_namespaces_lack(self):
        self.assertIn(self.worker, self.cluster.ready_nodes())
        runtime = self.cluster.nodes()[self.worker]["status"]["nodeInfo"]["containerRuntimeVersion"]
        self.assertIn(programs.CONTAINERD_2_VERSION[1:], runtime)
        self.assertEqual("cgroup2fs", h.on(self.worker, "stat -f -c %T /sys/fs/cgroup"))
        limits = "sysctl -n fs.inotify.max_user_instances net.netfilter.nf_conntrack_max"
        self.assertEqual("8192\n262144", h.on(self.worker, limits))
        self.assertIn("127.0.0.53", h.on(self.worker, "cat /etc/resolv.conf"))
        self.assertEqual("", h.on(self.worker, "systemctl --failed --no-legend"))

    def test_02_its_pods_are_confined_and_reach_a_service_on_another_node(self):
        self.assertPodsTalk(self.cluster, self.master, self.worker)
        profile = self.cluster.in_pod("client", "cat /proc/self/attr/current")
        self.assertEqual("cri-containerd.apparmor.d (enforce)", profile)

    def test_03_a_pod_that_passes_its_memory_limit_is_killed(self):
        container = {
            "name": "hungry",
            "image": h.BUSYBOX,
            "command": ["dd", "if=/dev/zero", "of=/dev/null", "bs=128M", "count=1"],
            "resources": {"limits": {"memory": "64Mi"}},
        }
        spec = {"nodeName": self.worker, "restartPolicy": "Never", "containers": [container]}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "hungry"}, "spec": spec}
        self.cluster.apply(pod)
        self.cluster.kubectl(
            "wait", "pod/hungry", "--for=jsonpath={.status.phase}=Failed", "--timeout=240s"
        )
        (status,) = self.cluster.objects("pod", "hungry")["status"]["containerStatuses"]
        self.assertEqual("OOMKilled", status["state"]["terminated"]["reason"])

    def test_04_a_local_volume_on_a_raw_disk_is_formatted_and_mounted(self):
        self.assertEqual("", h.on(self.worker, f"blkid {DISK} || true"))
        self.cluster.apply(*local_volume(self.worker))
        self.start_keeper()
        self.cluster.in_pod("keeper", "echo kept >/raw/note && sync")
        self.assertRegex(
            self.cluster.in_pod("keeper", "grep /raw /proc/mounts"), "^/dev/vd. .* ext4"
        )

    def test_05_a_pod_that_eats_all_memory_is_ended_and_the_node_stays_ready(self):
        def ready():
            conditions = self.cluster.nodes()[self.worker]["status"]["conditions"]
            (found,) = (each for each in conditions if each["type"] == "Ready")
            return found["status"], found["lastTransitionTime"]

        def kills():
            events = "/sys/fs/cgroup/kubepods.slice/memory.events"
            return int(h.on(self.worker, f"sed -n 's/^oom_kill //p' {events}"))

        before, earlier = ready(), kills()
        command = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1500M", "count=99"]
        containers = [{"name": name, "image": h.BUSYBOX, "command": command} for name in "ab"]
        spec = {"nodeName": self.worker, "restartPolicy": "Never", "containers": containers}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "greedy"}, "spec": spec}
        self.cluster.apply(pod)

        def is_ended():
            status = self.cluster.objects("pod", "greedy")["status"]
            ends = (
                each["state"].get("terminated", {}) for each in status.get("containerStatuses", ())
            )
            # containerd can miss the kernel's event, and then gives the reason as Error.
            is_killed = any(each.get("exitCode") == 137 for each in ends) and kills() > earlier
            return status.get("reason") == "Evicted" or is_killed

        h.eventually("the pod to be killed or evicted", is_ended, 420)
        self.cluster.kubectl("delete", "pod", "greedy", "--grace-period=1")
        self.assertEqual("kept", self.cluster.in_pod("keeper", "cat /raw/note"))
        self.assertEqual(("True", before[1]), ready())

    def test_40_it_shuts_its_pods_down_and_comes_back_after_a_reboot(self):
        def boot_id():
            return self.cluster.nodes()[self.worker]["status"]["nodeInfo"]["bootID"]

        before = boot_id()
        h.on(self.worker, "systemctl reboot", h.attempt)
        h.eventually("the next boot", lambda: boot_id() != before, 900)
        # The shutdown has ended the pods, and no controller makes new ones.
        status = self.cluster.objects("pod", "keeper")["status"]
        self.assertIn("node shutdown", status["message"])
        self.cluster.kubectl("delete", "pods", "keeper", "client")
        h.eventually("the node", lambda: self.worker in self.cluster.ready_nodes(), 300)
        self.start_keeper()
        self.assertEqual("kept", self.cluster.in_pod("keeper", "cat /raw/note"))
        self.cluster.start_pod("client", self.worker)
        download = "timeout 10 wget -q -O - web:8080"
        self.assertEqual(
            "web", h.eventually("DNS", lambda: self.cluster.in_pod("client", download), 300)
        )
        self.assertIn(self.worker, self.cluster.ready_nodes())
        rules = h.on(self.worker, "iptables -t mangle -S POSTROUTING")
        self.assertIn("-d 169.254.169.254/32 -j DROP", rules)


@h.slow
class VirtualMaster(h.LabTest):
    def test_the_control_plane_runs_on_cgroup_v2(self):
        cluster = self.create("virtual", "k8s-vm", "--timeout=60", nodes=0)
        cluster.settle(3600)
        cluster.expect("CREATE_COMPLETE")
        (master,) = cluster.masters
        self.assertEqual([master], cluster.ready_nodes())
        self.assertEqual("cgroup2fs", h.on(master, "stat -f -c %T /sys/fs/cgroup"))
        cluster.expect_health("HEALTHY")
