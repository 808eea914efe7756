import datetime
import json
import socket
from unittest import mock

from oslotest import base

from k8s_containerized_driver.clients import kubernetes_api
from k8s_containerized_driver.clock import now
from k8s_containerized_driver.status import health
from tests.unit import samples


def node(name, ready="True", **annotations):
    metadata = {"name": name, "labels": {"magnum.openstack.org/nodegroup": "g"}}
    conditions = [{"type": "Ready", "status": ready}]
    return {
        "metadata": metadata | {"annotations": annotations},
        "status": {"conditions": conditions},
    }


class Health(base.BaseTestCase):
    def test_a_silent_node_and_a_missing_one_are_both_found(self):
        found = health.of_nodes([node("a"), node("b", "Unknown")], {"g": 3, "empty": 0})
        self.assertEqual(
            [("b.Ready", "False"), ("g", "2 of 3 nodes are registered")],
            [(each.subject, each.text) for each in found if not each.good],
        )

    def test_the_nearest_expiry_is_named_and_nonsense_is_passed_over(self):
        others = {"the CA": now() + datetime.timedelta(days=900)}
        soon = f"{now() + datetime.timedelta(days=9):%Y-%m-%dT%H:%M:%SZ}"
        nodes = [node("a"), node("b", **{health.EXPIRY: "<b>"}), node("c", **{health.EXPIRY: soon})]
        calm, alarmed = health.certificates(nodes[:2], others), health.certificates(nodes, others)
        self.assertEqual((True, False), (calm.good, alarmed.good))
        self.assertIn(f"a certificate on c, at {soon[:10]}", alarmed.text)

    def test_the_newest_backup_of_any_master_counts_and_no_workers_word_does(self):
        def reporting(hours_ago, error="", label=health.MASTER_LABEL):
            last, due = (now() + datetime.timedelta(hours=h - hours_ago) for h in (0, 7))
            said = {"last": f"{last:%FT%TZ}", "overdue_at": f"{due:%FT%TZ}", "error": error}
            found = node("n", **{health.BACKUP: json.dumps(said)})
            found["metadata"]["labels"][label] = ""
            return found

        late, worker = reporting(8, "The bucket is gone."), reporting(0, label="worker")
        (overdue,) = health.backups([late, worker, node("n", **{health.BACKUP: "[]"})])
        self.assertRegex(overdue.text, "^overdue: the last was at .* The bucket is gone.$")
        (fresh,) = health.backups([late, reporting(1)])
        self.assertEqual((False, True), (overdue.good, fresh.good))
        self.assertEqual([], list(health.backups([node("n")])))

    @mock.patch.object(kubernetes_api, "TIMEOUT_SECONDS", 0.1)
    def test_an_api_that_takes_the_call_and_never_answers_is_unreachable(self):
        ca = samples.authorities().kubernetes
        with socket.create_server(("127.0.0.1", 0)) as silent:
            url = f"https://127.0.0.1:{silent.getsockname()[1]}"
            api = kubernetes_api.KubernetesApi(url, ca.certificate, ca.certificate + ca.key)
            error = self.assertRaises(kubernetes_api.Unreachable, api.text, "/readyz")
        self.assertIn("timed out", str(error))


class LargeClusters(base.BaseTestCase):
    def test_a_thousand_nodes_fit_in_magnums_column_and_the_sick_one_is_named(self):
        def node(index):
            ready = {"type": "Ready", "status": str(index != 777)}
            return {"metadata": {"name": f"{'n' * 50}-{index}"}, "status": {"conditions": [ready]}}

        found = health.of_nodes(list(map(node, range(1000))), {})
        self.assertEqual(
            [("nodes", "999 of 1000 are Ready", False), (f"{'n' * 50}-777.Ready", "False", False)],
            [(each.subject, each.text, each.good) for each in found],
        )

    def test_the_certificates_are_loaded_again_only_after_a_rotation(self):
        cluster = mock.Mock(ca_cert_ref="first", magnum_cert_ref=self.id())
        with mock.patch.object(health, "magnum_api") as magnum:
            for reference in ("first", "first", "second"):
                cluster.ca_cert_ref = reference
                health._certificates(None, cluster)
        self.assertEqual(
            (2, 2), (magnum.ca_certificate.call_count, magnum.admin_identity.call_count)
        )
