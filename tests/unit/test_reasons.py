from oslotest import base

from k8s_containerized_driver.operations import nodes, reasons


class Reasons(base.BaseTestCase):
    def test_secrets_are_hidden(self):
        for text in (
            "-----BEGIN PRIVATE KEY-----\nhunter2\n-----END PRIVATE KEY-----",
            "cut short: -----BEGIN RSA PRIVATE KEY-----\nhunter2",
            "'" + "hunter2/" * 40 + "' is too long",
            "token gAAAAABhunter2_x-y",
            "https://me:hunter2@proxy.example/",
            '{"password": "hunter2"}',
        ):
            self.assertNotIn("hunter2", reasons.tidy(text))

    def test_an_images_name_is_no_secret(self):
        image = "reg.example:5000/k8s/kubelet:v1.34.3@sha256:" + "0a" * 32
        self.assertEqual(image, reasons.tidy(image))

    def test_the_length_is_bounded(self):
        self.assertEqual(reasons.MAX_LENGTH, len(reasons.tidy("word " * 10**4)))


class Outputs(base.BaseTestCase):
    def test_missing_parts_and_nonsense_from_a_node_are_tolerated(self):
        reports = [
            None,
            "",
            "[]",
            '{"1": null}',
            '{"1": {"kube_version": 7}}',
            '{"1": {"kube_version": "<b>"}}',
        ]
        output = {
            str(index): {"report": report, "address": ""} for index, report in enumerate(reports)
        }
        found = nodes.from_output(output | {"9": None})
        self.assertEqual(
            [(None, None)] * 6, [(node.kube_version, node.shown_address) for node in found]
        )
        self.assertEqual([], nodes.from_output(None))
