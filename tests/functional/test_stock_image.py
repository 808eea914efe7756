"""The previous Kubernetes, from an image with no container runtime, on the tenant's own network."""

import json

from lab.build import images
from tests.functional import harness as h


@h.slow
class StockImage(h.LabTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        h.openstack("network", "create", "--mtu=1442", "own")
        cls.addClassCleanup(h.openstack, "network", "delete", "own")
        h.openstack("subnet", "create", "--network=own", "--subnet-range=192.168.7.0/24", "own")
        h.openstack("router", "create", "--external-gateway=public", "own")
        cls.addClassCleanup(h.openstack, "router", "delete", "own")
        h.openstack("router", "add", "subnet", "own", "own")
        cls.addClassCleanup(h.openstack, "router", "remove", "subnet", "own", "own")
        cls.addClassCleanup(h.delete_all, cls.clusters)

        cls.before = h.inventory()
        labels = (
            f"kube_tag={images.PREVIOUS_KUBE_TAG}",
            "service_cluster_ip_range=172.20.0.0/20",
            "flannel_network_cidr=172.21.0.0/20",
            "flannel_network_subnetlen=26",
            "kubelet_options=--eviction-hard=memory.available<100Mi"
            " --node-labels=a=b,c=d --max-pods=42",
        )
        template = h.template(*(f"--labels={label}" for label in labels), image="node-bare")
        cls.cluster = cls.create("stock", template, "--fixed-network=own", "--fixed-subnet=own")
        cls.shown = cls.cluster.expect("CREATE_COMPLETE")
        (cls.master,), (cls.worker,) = cls.cluster.masters, cls.cluster.workers

    def test_1_kube_tag_chose_the_version(self):
        self.assertEqual(images.PREVIOUS_KUBE_TAG, self.shown["coe_version"])
        server = json.loads(self.cluster.kubectl("get", "--raw=/version"))["gitVersion"]
        kubelets = {
            n["status"]["nodeInfo"]["kubeletVersion"] for n in self.cluster.nodes().values()
        }
        self.assertEqual({images.PREVIOUS_KUBE_TAG}, {server, *kubelets})

    def test_2_the_runtime_came_from_the_package_manager(self):
        history = h.on(self.worker, "tail -n 5 /var/log/apt/history.log")
        self.assertHolds(history, "containerd:amd64", "runc:amd64", "jq:amd64")

    def test_3_the_labels_applied(self):
        node = self.cluster.nodes()[self.worker]
        self.assertEqual("42", node["status"]["capacity"]["pods"])
        self.assertEqual("d", node["metadata"]["labels"]["c"])
        self.assertRegex(node["spec"]["podCIDR"], r"^172\.21\.\d+\.\d+/26$")
        self.assertRegex(node["status"]["addresses"][0]["address"], r"^192\.168\.7\.")

    def test_4_a_megabyte_crosses_between_nodes_by_a_services_name(self):
        self.assertPodsTalk(self.cluster, self.master, self.worker)
        self.assertEqual("1392", self.cluster.in_pod("client", "cat /sys/class/net/eth0/mtu"))
        self.assertIn(
            "nameserver 172.20.0.10", self.cluster.in_pod("client", "cat /etc/resolv.conf")
        )

    def test_9_delete_leaves_the_tenants_network_alone(self):
        self.cluster.delete()
        self.assertEqual(self.before, h.inventory())
