import json
import urllib.request

from oslotest import base

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.rendering.node import definitions
from tests.unit import samples


def config(*arguments, **changes):
    stack = samples.stack(*arguments, definition=definitions.IGNITION, **changes)
    return stack, json.loads(stack.example_user_data["kubeminion"])


class Ignition(base.BaseTestCase):
    def test_a_node_gets_the_same_bundle_as_through_cloud_init_and_only_root_reads_it(self):
        stack, found = config()
        self.assertEqual(
            samples.stack().files["kubeminion.bundle"], stack.files["kubeminion.bundle"]
        )
        files = {
            each["path"].removeprefix(definitions.STATE): each for each in found["storage"]["files"]
        }
        self.assertEqual(0o600, files["/seed/credentials.tar.gz"]["mode"])
        source = files["/node.json"]["contents"]["source"]
        self.assertRegex(source, r"\Adata:,[\w%:,./-]+\Z")
        self.assertEqual(
            "test-0123abcd-node-0", json.load(urllib.request.urlopen(source))["NODE_NAME"]
        )

    def test_a_key_that_is_given_twice_is_listed_once(self):
        (user,) = config(ssh_keys=("ssh-rsa A", "ssh-rsa A"))[1]["passwd"]["users"]
        self.assertEqual(["ssh-rsa A"], user["sshAuthorizedKeys"])

    def test_only_coreos_can_be_asked_to_enforce_selinux(self):
        labels = {"selinux_mode": "Enforcing"}
        settings = samples.unpack(config(labels)[0].files["kubeminion.bundle"])["settings.json"]
        self.assertEqual("enforcing", json.loads(settings)["selinux_mode"])
        self.assertIn("selinux_mode", str(self.assertRaises(Refused, samples.stack, labels)))
