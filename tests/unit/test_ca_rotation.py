"""The plans of a rotation of the CAs, and the keys that it leaves on a master."""

import json
import subprocess
from pathlib import Path

import fixtures
from oslotest import base

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.operations import rotate_ca
from k8s_containerized_driver.rendering import archive
from k8s_containerized_driver.rendering.node import bundle, credentials, later_secrets, roles
from k8s_containerized_driver.rendering.stacks import master_list
from tests.unit import planning, samples
from tests.unit.planning import members

API = "etc/kubernetes/kube-apiserver"


def new_keys(earlier=None):
    made = credentials.Authorities(*[credentials.example_authority("test")] * 3)
    return credentials.for_rotation(made, earlier or {})


class Plans(base.BaseTestCase):
    def plans(self, workers):
        keys = credentials.for_rotation(samples.authorities(), {})
        return rotate_ca.plans(samples.spec(), members("master", 3), workers, keys, samples.NOW)

    def test_every_node_trusts_before_any_uses_and_renews_before_any_drops(self):
        jobs = self.plans(members("node", 25))[0].jobs
        phases = list(dict.fromkeys(job.name.partition("_")[0] for job in jobs))
        self.assertEqual(["check", "trust", "use", "renew", "rewrite", "drop", "forget"], phases)
        for step, count in (("trust-new-ca", 28), ("renew-kubelet", 28), ("drop-old-keys", 3)):
            batches = [job.servers for job in jobs if step in job.steps]
            self.assertEqual(count, len({name for each in batches for name in each}))
            self.assertLessEqual(max(map(len, batches)), 3)

    def test_no_key_is_in_the_stack_that_workers_can_read(self):
        rotation, delivery = map(planning.rendered, self.plans(members("node", 2)))
        for stack, has_keys in ((rotation, False), (delivery, True)):
            texts = [
                text for each in stack.files.values() for text in samples.unpack(each).values()
            ]
            self.assertEqual(has_keys, any("PRIVATE KEY" in text for text in texts))
            self.assertEqual(has_keys, "-node-" not in stack.template)

    def test_it_needs_every_node(self):
        error = self.assertRaises(Refused, self.plans, members("node", 2, down=[1]))
        self.assertIn("not running: test-0123abcd-node-1", str(error))

    def test_a_new_master_fetches_the_keys_encrypted(self):
        keys = archive.under(later_secrets.KEYS, new_keys())
        arguments = (samples.spec(), samples.DEFINITION, samples.authorities(), samples.NOW)
        node = master_list.joining(*arguments, secrets=keys)
        fetched = samples.unpack(node.fetched)
        self.assertIn(later_secrets.SEALED, fetched)
        self.assertNotIn(later_secrets.PASSPHRASE, fetched)
        self.assertNotIn("PRIVATE KEY", "".join(fetched.values()))


class OnAMaster(base.BaseTestCase):
    """Runs the real library on a scratch root. Only the issuing of certificates is left out."""

    def setUp(self):
        super().setUp()
        self.root = Path(self.useFixture(fixtures.TempDir()).path)
        self.state = self.root / "var/lib/k8s-containerized"
        self.old_ca = samples.authorities().kubernetes.certificate
        files = bundle.for_bootstrap(samples.spec(), roles.MASTER, self.old_ca, roles.JOINING)
        files["fragments/bin/issue-certificates"] = files["fragments/bin/sync"] = "#!/bin/sh\n"
        self.write(self.state / "current", files)
        self.write(self.root, credentials.for_masters(samples.authorities()))
        self.slot = self.root / "var/lib/containers/atomic/kube-controller-manager.0"
        signing = '"--cluster-signing-cert-file=/etc/kubernetes/kube-controller-manager/ca.crt"'
        self.write(self.slot, {"config.json": signing})
        self.write(self.slot, {"hostfs/etc/kubernetes/kube-controller-manager/ca.crt": self.old_ca})
        self.slot.with_suffix("").symlink_to(self.slot)
        self.write(self.root, {f"{API}/ca.crt": self.old_ca})

    def write(self, directory, files):
        for name, text in files.items():
            path = directory / name.lstrip("/")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            path.chmod(0o755)

    def run_functions(self, keys, *functions):
        self.write(self.state / "keys", keys)
        script = "; ".join(
            ["source lib/common.sh", "KEYS=$STATE/keys", "source lib/keys.sh", *functions]
        )
        subprocess.run(["bash", "-c", script], cwd=self.state / "current/fragments", check=True)

    def read(self, name):
        return (self.root / API / name).read_text()

    def key_names(self):
        (provider,) = json.loads(self.read("encryption.json"))["resources"][0]["providers"]
        return [each["name"] for each in provider["secretbox"]["keys"]]

    def test_a_second_rotation_ends_what_the_first_left_halfway(self):
        old_token_key, first = self.read("service-account.key"), new_keys()
        second = new_keys(first)
        newest, newer = (each["name"] for each in json.loads(second["encryption-keys.json"]))
        self.run_functions(first, "trust_new_keys", "trust_new_keys")
        self.assertEqual(
            old_token_key + first["service-account.key"], self.read("service-account.key")
        )
        self.assertEqual(["key1", newer], self.key_names())
        self.assertIn("/signer.crt", (self.slot / "config.json").read_text())

        self.run_functions(first, "use_new_keys")
        self.run_functions(second, "trust_new_keys")
        trusted = self.old_ca + first["kubernetes.crt"] + second["kubernetes.crt"]
        self.assertEqual((trusted, newer), (self.read("ca.crt"), self.key_names()[0]))

        self.run_functions(second, "use_new_keys", "drop_old_keys")
        self.assertEqual(second["service-account.key"], self.read("service-account.key"))
        self.assertEqual([newest, newer, "key1"], self.key_names())
        self.assertIn("/ca.crt", (self.slot / "config.json").read_text())
        # No copy that a roll-back could bring back has the old CA.
        copies = (self.root / API / "ca.crt", *self.slot.rglob("ca.crt"))
        self.assertEqual({second["kubernetes.crt"]}, {each.read_text() for each in copies})

    def test_a_new_master_takes_the_logins_and_keys_that_came_later(self):
        keys, login = new_keys(), {"etc/kubernetes/healer/login.json": "secret"}
        later = archive.under(later_secrets.KEYS, keys) | archive.under(later_secrets.LOGINS, login)
        self.write(self.state / "current", later_secrets.seal(later))
        subprocess.run(
            ["bash", self.state / "current/fragments/steps/take-later-secrets.sh"], check=True
        )
        path = self.root / "etc/kubernetes/healer/login.json"
        self.assertEqual(("secret", 0o600), (path.read_text(), path.stat().st_mode & 0o777))
        self.assertEqual(keys["etcd.crt"], self.read("etcd-ca.crt"))
        self.assertEqual("key1", self.key_names()[1])
