"""Hosts that the real Ignition sets up: no cloud-init, Python, apt-get or CNI plugins."""

from lab import layout
from lab.build import debian, images
from tests.functional import harness as h

VALIDATE = ("chroot", debian.NODE_TREE, "ignition-validate", "-")


def validate(config):
    """What ignition-validate says, but for its warning about a key in the two files of Heat's."""
    return [
        line for line in h.run(*VALIDATE, input=config).splitlines() if "filesystem" not in line
    ]


class Validation(h.LabTest):
    def test_ignition_validate_accepts_what_render_writes(self):
        rendered = layout.RUN / "tests/coreos"
        flags = ("--os-distro=k8s-containerized-coreos", "--output-dir", rendered)
        h.run("k8s-containerized", "render", *flags)
        for role in ("kubemaster", "kubeminion"):
            config = (rendered / f"{role}.user-data").read_text()
            self.assertEqual([], validate(config))
        self.assertRaises(AssertionError, validate, config.replace("%22", '\\"'))


@h.slow
class CoreOS(h.LabTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        key = layout.RUN / "coreos-key.pub"
        key.write_text(h.ssh_public_key())
        h.openstack("keypair", "create", "--public-key", key, "coreos")
        cls.addClassCleanup(h.openstack, "keypair", "delete", "coreos")
        cls.key = key.read_text()
        template = h.template(f"--labels=kube_tag={images.PREVIOUS_KUBE_TAG}", image="node-coreos")
        cls.cluster = cls.create("coreos", template, "--keypair=coreos")
        cls.cluster.expect("CREATE_COMPLETE")
        (cls.master,), (cls.worker,) = cls.cluster.masters, cls.cluster.workers

    def test_1_ignition_validate_accepts_what_heat_sends(self):
        for server in self.cluster.server_ids().values():
            self.assertEqual([], validate((layout.SERVERS / server / "user-data").read_text()))

    def test_2_the_host_is_immutable_and_does_not_reboot_itself(self):
        self.assertIn("Read-only", h.on(self.worker, "! touch /usr/new 2>&1"))
        self.assertEqual("", h.on(self.worker, "command -v python3 apt-get || true"))
        self.assertEqual("masked", h.on(self.worker, "systemctl is-enabled zincati || true"))
        self.assertIn(self.key, h.on(self.worker, "cat ~core/.ssh/authorized_keys.d/ignition"))

    def test_3_nodes_know_their_servers_and_pods_talk(self):
        found = {name: node["spec"]["providerID"] for name, node in self.cluster.nodes().items()}
        self.assertEqual(
            {n: f"openstack:///{i}" for n, i in self.cluster.server_ids().items()}, found
        )
        self.assertPodsTalk(self.cluster, self.master, self.worker)

    def test_4_it_is_upgraded_and_comes_back_from_a_power_cut(self):
        self.cluster.kubectl("delete", "pods", "--all")
        self.cluster.upgrade(
            h.template(f"--labels=kube_tag={images.KUBE_TAG}", image="node-coreos")
        )
        nodes = self.cluster.nodes().values()
        self.assertEqual(
            {images.KUBE_TAG}, {n["status"]["nodeInfo"]["kubeletVersion"] for n in nodes}
        )
        h.power(self.worker, "cut")
        h.power(self.worker, "on")
        self.cluster.start_pod("after", self.worker)
