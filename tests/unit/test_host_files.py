"""An upgrade removes the host files that its bundle lacks, and a roll-back restores them."""

import json
import os
import shutil
import subprocess

from k8s_containerized_driver.rendering.node import bundle, roles
from tests.unit import samples
from tests.unit.fragment_base import FragmentTest

CHECKS = ("trust-cloud", "trust-registries")
CA_FILE = "etc/pki/ca-trust/source/anchors/openstack.crt"
OLD_UNIT = "etc/systemd/system/old.service"
# As in format 1, configure-host only adds files. The other stand-ins need no services.
STAND_INS = {
    "steps/configure-host.sh": 'source "${0%/*}/../lib/common.sh"; '
    'cp -r "$BUNDLE/host/." "$STATE/../../.."; ln -sfn "${BUNDLE##*/}" "$STATE/current"',
    "steps/start-containerd.sh": "systemctl restart containerd",
    "lib/kubernetes.sh": "is_ready_node() { :; }",
    "lib/services.sh": "service_container() { :; }",
    "lib/heat.sh": 'SERVER_LOGIN=; keystone_token() { :; }; server_metadata() { curl "$@"; }',
}
FORMAT_1_REGISTRIES = {
    "a:5000": 'server = "http://a:5000"\nskip_verify = true\n\n[host]\n',
    "b": 'server = "http://b"\nskip_verify = true\n\n[host]\n'
    '[host."https://b"]\nskip_verify = true\n',
}


class HostFiles(FragmentTest):
    def setUp(self):
        super().setUp()
        self.state = self.root / "var/lib/k8s-containerized"
        self.write(self.state / "node.json", json.dumps({"NODE_NAME": "n0", "REPORT_BY": 0}))
        self.write(self.root / "calls", "")
        for program in ("systemctl", "update-ca-trust"):
            self.fake(program, f'echo {program} "$@" >>{self.root}/calls')
        self.fake("curl", "true")

    def unpack(self, name, ca="", registries=()):
        spec = samples.spec(site=samples.site(ca_bundle=ca, insecure_registries=registries))
        files = bundle.files(spec, roles.WORKER, "CA")
        files |= bundle.scripts((*CHECKS, "upgrade-node", "roll-back"), roles.WORKER)
        files |= {f"fragments/{path}": text for path, text in STAND_INS.items()}
        for path, text in files.items():
            self.write(self.state / name / path, text)

    def steps(self, name, *steps, status=0):
        for step in steps:
            done = subprocess.run(
                ["bash", self.state / name / f"fragments/steps/{step}.sh"],
                env={"PATH": f"{self.root}/fakes:{os.environ['PATH']}"},
                capture_output=True,
                text=True,
                check=False,
            )
            self.assertEqual(status, done.returncode, done.stderr)
        return done.stderr

    def boot(self, *arguments):
        self.unpack("bootstrap", *arguments)
        self.steps("bootstrap", "trust-cloud", "configure-host")

    def upgrade(self, name, *arguments):
        self.unpack(name, *arguments)
        self.write(self.root / "calls", "")
        self.steps(name, *CHECKS, "upgrade-node")

    def trusted(self):
        cas = (self.root / CA_FILE).read_text().split() if (self.root / CA_FILE).exists() else []
        return cas, sorted(path.name for path in self.root.glob("etc/containerd/certs.d/*"))

    def calls(self):
        return (self.root / "calls").read_text().splitlines()

    def test_a_removed_ca_and_registry_go_at_an_upgrade_and_return_at_a_roll_back(self):
        self.boot("old\n", ("a", "b:5000"))
        self.upgrade("job-1", "", ("b:5000", "c"))
        self.assertEqual(([], ["b:5000", "c"]), self.trusted())
        calls = self.calls()
        self.assertIn("update-ca-trust", calls[1 : calls.index("systemctl restart containerd")])
        self.steps("job-1", "roll-back")
        self.assertEqual((["old"], ["a", "b:5000"]), self.trusted())

    def test_the_checks_of_an_upgrade_take_no_trust_away(self):
        self.boot("old", ("a",))
        self.unpack("job-1", "new", ("b",))
        self.steps("job-1", *CHECKS)
        self.assertEqual((["new", "old"], ["a", "b"]), self.trusted())
        self.steps("job-1", "upgrade-node")
        self.assertEqual((["new"], ["b"]), self.trusted())

    def test_the_next_upgrade_removes_what_a_failed_one_added(self):
        self.boot()
        self.unpack("job-1", "new", ("a",))
        self.steps("job-1", *CHECKS)
        shutil.rmtree(self.state / "job-1")
        self.upgrade("job-2")
        self.assertEqual(([], []), self.trusted())
        self.assertIn("systemctl restart containerd", self.calls())

    def test_registries_that_format_1_left_are_removed_and_the_operators_files_stay(self):
        self.boot()
        self.write(self.root / CA_FILE, "own")
        own = {"mirror": 'server = "http://mirror"\nskip_verify = true\n'}
        for name, text in (FORMAT_1_REGISTRIES | own).items():
            self.write(self.root / f"etc/containerd/certs.d/{name}/hosts.toml", text)
        self.upgrade("job-1")
        self.assertEqual((["own"], ["mirror"]), self.trusted())
        self.assertNotIn("systemctl restart containerd", self.calls())

    def test_a_unit_that_leaves_is_disabled_and_a_roll_back_enables_it(self):
        self.write(self.state / "bootstrap/host" / OLD_UNIT, "")
        self.boot()
        self.upgrade("job-1")
        self.assertFalse((self.root / OLD_UNIT).exists())
        self.assertIn("systemctl disable --quiet --now old.service", self.calls())
        self.steps("job-1", "roll-back")
        self.assertTrue((self.root / OLD_UNIT).exists())
        self.assertIn("systemctl enable --quiet --now old.service", self.calls())

    def test_an_upgrade_fails_if_the_node_could_no_longer_verify_the_cloud(self):
        self.boot("old")
        self.unpack("job-1")
        self.fake("curl", "echo 'curl: (60) SSL certificate problem' >&2; exit 60")
        self.assertIn("node_ca_file", self.steps("job-1", "upgrade-node", status=70))

    def test_the_services_to_upgrade_come_from_the_settings(self):
        self.boot()
        self.upgrade("job-1")
        changed = (self.state / "job-1/changed").read_text().splitlines()
        names = [line.split()[0] for line in changed]
        self.assertEqual(["api-proxy", "kubelet", "kube-proxy", "flannel", "network-policy"], names)
