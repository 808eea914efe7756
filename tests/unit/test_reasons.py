from unittest import mock

from oslotest import base

from k8s_containerized_driver.clients import nodes, reasons
from k8s_containerized_driver.clients.heat import Resource, StackState
from k8s_containerized_driver.status import failures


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


class Failures(base.BaseTestCase):
    """Which of Heat's reasons the poller sees is a race, so the lab cannot stage these."""

    def explain(self, of_stack, of_master):
        heat = mock.Mock()
        heat.resources.return_value = [
            Resource("kube_master_0", "kubemaster.yaml", None, "CREATE_FAILED", of_master)
        ]
        return failures.explain(heat, StackState("1", "c", "CREATE", "FAILED", of_stack, {}))

    def test_a_node_that_a_timeout_stopped_is_one_that_was_waited_for(self):
        for said in ("Stack CREATE cancelled", "Timed out"):
            reason = self.explain("Timed out", f"resources.kube_master_0: {said}")
            self.assertIn("Timed out waiting for c-master-0.", reason)

    def test_a_nodes_own_report_of_a_timeout_is_kept(self):
        report = "Node c-master-0 failed at step pull-images: connection timed out"
        said = f"WaitConditionFailure: resources.kube_master_0: {report}"
        self.assertEqual(report, self.explain(f"Resource CREATE failed: {said}", said))

    def test_a_masters_failure_is_named_before_the_workers_that_waited_for_it(self):
        heat = mock.Mock()
        heat.resources.return_value = [
            Resource(name, "", None, "CREATE_FAILED", f"WaitConditionFailure: Node {node} failed")
            for name, node in (("kube_minions", "c-node-0"), ("kube_master_0", "c-master-0"))
        ]
        stack = StackState("1", "c", "CREATE", "FAILED", "", {})
        self.assertEqual("Node c-master-0 failed", failures.explain(heat, stack))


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
