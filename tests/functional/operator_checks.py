"""The operator's commands, and root's commands on a master. test_cluster.py mixes these in."""

import datetime
import json
import tarfile

from lab import layout
from lab.build import images
from tests.functional import harness as h

CONFIG = f"--config-file={layout.config_of('magnum')}"


class OperatorChecks:
    def test_60_root_on_a_master_has_kubectl(self):
        self.assertIn(self.worker, h.on(self.master, "kubectl get nodes --output=name"))
        shown = json.loads(h.on(self.master, "kubectl version --output=json"))
        self.assertEqual(images.KUBE_TAG, shown["clientVersion"]["gitVersion"])
        self.assertEqual(1, h.on(self.master, "kubectl get nothing", h.attempt).returncode)
        self.assertNotEqual(0, h.on(self.worker, "command -v kubectl", h.attempt).returncode)

    def test_61_root_on_a_master_has_etcdctl(self):
        h.on(self.master, "echo piped | etcdctl put /tests/a; etcdctl put /tests/b $'two\\nlines'")
        read = "etcdctl get --prefix /tests/ --print-value-only"
        self.assertEqual(["piped", "two", "lines"], h.on(self.master, read).split())
        self.assertEqual("2", h.on(self.master, "etcdctl del --prefix /tests/"))
        self.assertNotEqual(0, h.on(self.master, "etcdctl nothing", h.attempt).returncode)

    def test_62_the_operator_lists_the_cluster(self):
        self.cluster.expect_health("HEALTHY")
        rows = json.loads(h.run("k8s-containerized", "clusters", "--json", CONFIG))
        (row,) = (each for each in rows if each["uuid"] == self.cluster.uuid)
        self.assertEqual(
            [images.KUBE_TAG, 2, "HEALTHY"], [row[key] for key in ("version", "format", "health")]
        )
        expiry = datetime.date.fromisoformat(row["certificates_expire"])
        self.assertGreater(expiry, datetime.datetime.now(datetime.UTC).date())
        self.assertIn("Prod_K8s.EU", h.run("k8s-containerized", "clusters", CONFIG))

    def test_63_the_support_bundle_has_every_source_and_no_secret(self):
        path = layout.RUN / f"{self.cluster.uuid}.tar.gz"
        command = ("k8s-containerized", "diagnose", "Prod_K8s.EU", f"--output={path}", CONFIG)
        h.run(*command)
        with tarfile.open(path) as tar:
            files = {m.name.partition("/")[2]: tar.extractfile(m).read().decode() for m in tar}
        self.assertEqual("", files["problems.txt"])
        self.assertIn(self.worker, files["kubernetes/nodes.json"])
        self.assertIn("coredns", files["kubernetes/pods.json"])
        self.assertIn("--service-account-issuer=[hidden]", files["heat/record.json"])
        for server in self.cluster.server_ids().values():
            self.assertIn("k8s-containerized: ready after", files[f"nova/{server}.log"])
        for secret in (*self.masters_secrets(), layout.PASSWORD, "gAAAAA", "PRIVATE KEY"):
            self.assertNotIn(secret, "".join(files.values()))
        self.assertIn("File exists", h.attempt(*command).stderr)
