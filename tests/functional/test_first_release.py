"""A booted cluster of the first release, with a further node group, under today's driver."""

import dataclasses
import json

from lab import layout
from lab.build import image_contents, images, oci
from tests.functional import harness as h
from tests.functional import published

FIRST_RELEASE = "00f31cd"
OLD, NEW = f"{images.PREVIOUS_KUBE_TAG}-first", images.KUBE_TAG


def without_iptables_wrapper(image):
    """The first release cannot run upstream's wrapper, so its images link to iptables directly."""
    commands = (f"/usr/sbin/{name}" for name in image_contents.IPTABLES_COMMANDS)
    links = dict.fromkeys(commands, oci.Link("xtables-nft-multi"))
    return dataclasses.replace(image, layers=[*image.layers, links])


@h.slow
class FirstRelease(h.LabTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        proxy = without_iptables_wrapper(image_contents.kube_proxy(images.PREVIOUS_KUBE_TAG))
        published.kubernetes(images.PREVIOUS_KUBE_TAG, OLD, "kube-proxy", proxy)
        flannel = without_iptables_wrapper(image_contents.flannel())
        oci.push(f"{layout.REGISTRY}/flannel:first", flannel)
        cls.before = h.inventory()

        cls.addClassCleanup(h.run, h.LAB, "driver")
        h.run(h.LAB, "driver", FIRST_RELEASE)
        labels = f"--labels=kube_tag={OLD},flannel_tag=first,auto_healing_enabled=true"
        cls.cluster = cls.create("first", h.template(labels, image="node"))
        cls.cluster.expect("CREATE_COMPLETE")
        options = ("--labels=node_drain_timeout=60", "--node-labels=disk=ssd")
        cls.cluster.change("nodegroup", "create", cls.cluster.uuid, "more", *options)
        (cls.master,) = cls.cluster.masters
        cls.cluster.kubectl("create", "secret", "generic", "precious", "--from-literal=k=v")
        cls.snapshot = h.on(cls.master, "etcd-snapshot")
        cls.cluster.kubectl("delete", "secret", "precious")
        cls.servers, cls.labels = cls.cluster.server_ids(), cls.magnums_labels()
        h.run(h.LAB, "driver")

    @classmethod
    def magnums_labels(cls):
        return [each["labels"] for each in (cls.cluster.show(), *cls.cluster.groups())]

    def formats(self):
        stacks = (h.heat(f"stacks/{each['stack_id']}")["stack"] for each in self.cluster.groups())
        return [each["parameters"]["format_version"] for each in stacks]

    def versions(self):
        nodes = self.cluster.nodes().values()
        return {node["status"]["nodeInfo"]["kubeletVersion"] for node in nodes}

    def test_1_a_resize_migrates_its_stack_and_replaces_no_server(self):
        self.assertEqual(["1", "1", "1"], self.formats())
        self.cluster.resize(2)
        self.assertEqual(["2", "2", "1"], self.formats())
        self.assertEqual(list(self.cluster.servers()), self.cluster.ready_nodes())
        self.assertEqual({images.PREVIOUS_KUBE_TAG}, self.versions())
        self.cluster.resize(1)
        self.assertEqual(self.servers, self.cluster.server_ids())

    def test_2_the_cluster_and_its_node_group_are_upgraded_in_place(self):
        new = h.template(f"--labels=kube_tag={NEW},auto_healing_enabled=true", image="node")
        self.assertEqual(NEW, self.cluster.upgrade(new)["coe_version"])
        self.cluster.upgrade(new, "--nodegroup=more")
        self.assertEqual({NEW}, self.versions() | {g["version"] for g in self.cluster.groups()})
        self.assertEqual(self.servers, self.cluster.server_ids())
        shown = json.loads(h.run("k8s-containerized", "settings", self.cluster.uuid))
        self.assertEqual("60", shown["more"]["labels"]["node_drain_timeout"])
        self.assertNotEqual("first", shown["more"]["labels"]["flannel_tag"])

    def test_3_its_old_snapshot_is_restored(self):
        h.on(self.master, f"etcd-restore {self.snapshot}")
        secret = h.eventually("the API", lambda: self.cluster.objects("secret", "precious"))
        self.assertEqual({"k": "dg=="}, secret["data"])
        h.eventually("the nodes' new versions", lambda: self.versions() == {NEW}, 180)

    def test_4_its_node_group_grows_with_the_new_version_and_its_node_label(self):
        self.cluster.resize(2, group="more")
        self.assertEqual(["2", "2", "2"], self.formats())
        self.assertEqual(2, len(self.cluster.objects("nodes", "-ldisk=ssd")["items"]))
        self.assertEqual({NEW}, self.versions())
        self.assertPodsTalk(self.cluster, *self.cluster.servers("-more-"))
        self.assertLessEqual(self.servers.items(), self.cluster.server_ids().items())

    def test_5_it_is_deleted_with_its_labels_untouched(self):
        self.assertEqual(self.labels, self.magnums_labels())
        self.cluster.delete()
        self.assertEqual(self.before, h.inventory())


class Revisions(h.LabTest):
    def test_a_revision_that_does_not_exist_is_named(self):
        self.assertIn("no git revision 'nothing'", h.attempt(h.LAB, "driver", "nothing").stderr)
