"""The manual's OpenTofu example, run with the real OpenStack provider."""

import contextlib
import json
import logging
import os
import re
import shutil
import threading
import time

from werkzeug.exceptions import NotFound
from werkzeug.middleware.http_proxy import ProxyMiddleware
from werkzeug.serving import make_server

from lab import accounts, layout
from lab.build import opentofu
from tests.functional import harness as h

EXAMPLE = layout.CHECKOUT / "docs/opentofu"
OLD_TAG, NEW_TAG = "v1.33.4", "v1.34.3"
CONDUCTOR_SECONDS = 5
LATE_GROUP = """
resource "openstack_containerinfra_nodegroup_v1" "late" {
  name       = "late"
  cluster_id = openstack_containerinfra_cluster_v1.merged.id
}
"""


@contextlib.contextmanager
def delaying_proxy():
    """Yield the URL of a proxy for Magnum's API that delays the answer to each change.

    The provider reads the status as soon as it has the answer, and fails if the conductor has not
    saved the request yet. That comes before any call to a driver. See docs/opentofu.rst.
    """
    forward = ProxyMiddleware(NotFound(), {"/v1/": {"target": layout.MAGNUM}}, timeout=120)

    def application(environ, start_response):
        answer = list(forward(environ, start_response))
        if environ["REQUEST_METHOD"] != "GET" and "/clusters" in environ["PATH_INFO"]:
            time.sleep(CONDUCTOR_SECONDS)
        return answer

    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    server = make_server(layout.CLOUD_ADDRESS, 0, application, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield f"http://{layout.CLOUD_ADDRESS}:{server.port}/v1/"
    finally:
        server.shutdown()


class Workspace:
    """A copy of the example, with its state and the values of its variables."""

    def __init__(self, directory, magnum_url):
        self.directory = directory
        self.variables = {"image": "instant"}
        shutil.rmtree(directory, ignore_errors=True)
        shutil.copytree(EXAMPLE, directory)
        provider = {"openstack": {"endpoint_overrides": {"container-infra": magnum_url}}}
        (directory / "provider.tf.json").write_text(json.dumps({"provider": provider}))
        (directory / "tofurc").touch()
        # With -plugin-dir, OpenTofu looks for providers nowhere else.
        self.tofu("init", f"-plugin-dir={opentofu.provider_mirror()}")

    def tofu(self, *arguments, call=h.run):
        environment = {name: text for name, text in os.environ.items() if name[:3] != "TF_"}
        environment |= {f"TF_VAR_{name}": str(value) for name, value in self.variables.items()}
        environment |= {
            "CHECKPOINT_DISABLE": "1",
            "TF_CLI_ARGS": "-no-color",
            "TF_CLI_CONFIG_FILE": str(self.directory / "tofurc"),
            "TF_INPUT": "0",
        }
        return call(
            opentofu.program(), *arguments, cwd=self.directory, env=environment, timeout=600
        )

    def apply(self, **variables):
        self.variables |= variables
        for name, change in self.plan().items():
            assert "delete" not in change["actions"], f"OpenTofu plans to destroy {name}."
        self.tofu("apply", "plan")

    def destroy(self):
        self.tofu("destroy", "-auto-approve")

    def cluster(self, name):
        resources = json.loads(self.tofu("show", "-json"))["values"]["root_module"]["resources"]
        (uuid,) = (each["values"]["id"] for each in resources if each["name"] == name)
        return h.Cluster.existing(uuid)

    def plan(self):
        """Save a plan, and return each of its changes by the name of the resource."""
        self.tofu("plan", "-out=plan")
        planned = json.loads(self.tofu("show", "-json", "plan"))["resource_changes"]
        return {
            each["name"]: each["change"]
            for each in planned
            if each["change"]["actions"] != ["no-op"]
        }


@h.slow
class OpenTofu(h.LabTest):
    account = accounts.LARGE

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        if not opentofu.is_installed():
            raise h.cannot_run("This needs OpenTofu, which tools/test --full installs.")
        cls.before = h.inventory()
        magnum_url = cls.enterClassContext(delaying_proxy())
        cls.workspace = Workspace(layout.RUN / "tests/opentofu", magnum_url)
        cls.addClassCleanup(cls.workspace.destroy)
        cls.workspace.apply()
        cls.demo, cls.merged = map(cls.workspace.cluster, ("demo", "merged"))

    def server_ids(self):
        return {*self.demo.server_ids().values(), *self.merged.server_ids().values()}

    def apply(self, **variables):
        self.workspace.apply(**variables)
        for cluster in (self.demo, self.merged):
            self.assertEqual("UPDATE_COMPLETE", cluster.show()["status"])

    def assertPlanIsEmpty(self):
        done = self.workspace.tofu("plan", "-detailed-exitcode", call=h.attempt)
        self.assertEqual(0, done.returncode, done.stdout + done.stderr)

    def test_1_the_plan_is_empty_after_a_create(self):
        self.assertPlanIsEmpty()
        self.assertEqual(5, len(self.server_ids()))
        for cluster in (self.demo, self.merged):
            self.assertEqual(OLD_TAG, cluster.show()["coe_version"])

    def test_2_the_plan_is_empty_after_a_change_of_node_count(self):
        before = self.server_ids()
        self.apply(node_count=2, batch_node_count=2)
        self.assertPlanIsEmpty()
        self.assertLess(before, self.server_ids())
        self.assertEqual(8, len(self.server_ids()))

    def test_3_the_plan_is_empty_after_an_upgrade(self):
        before = self.server_ids()
        self.apply(kube_tag=NEW_TAG)
        self.assertPlanIsEmpty()
        self.assertEqual(before, self.server_ids())
        for cluster in (self.demo, self.merged):
            self.assertEqual(NEW_TAG, cluster.show()["coe_version"])

    def test_4_the_plan_is_empty_after_the_client_upgrades_a_node_group(self):
        before = self.server_ids()
        self.assertEqual(OLD_TAG, self.demo.group("batch")["version"])
        self.demo.upgrade(f"k8s-{NEW_TAG}", "--nodegroup=batch")
        self.assertPlanIsEmpty()
        self.assertEqual(before, self.server_ids())
        self.assertEqual(NEW_TAG, self.demo.group("batch")["version"])

    def test_5_merge_labels_needs_ignore_changes_after_an_upgrade(self):
        """If this fails with a newer provider or Magnum, the manual can drop the advice."""
        path = self.workspace.directory / "merged.tf"
        self.addCleanup(path.write_text, path.read_text())
        path.write_text(re.sub(r"ignore_changes.*", "", path.read_text()))
        changes = self.workspace.plan()
        self.assertEqual(["merged"], list(changes))
        change = changes["merged"]
        self.assertEqual(["delete", "create"], change["actions"])
        configured = change["after"]["labels"]
        self.assertEqual(configured | {"kube_tag": OLD_TAG}, change["before"]["labels"])

    def test_6_a_later_node_group_gets_the_new_version_though_it_copies_the_old_label(self):
        (self.workspace.directory / "late.tf").write_text(LATE_GROUP)
        self.apply()
        self.assertPlanIsEmpty()
        group = self.merged.group("late")
        self.assertEqual((OLD_TAG, NEW_TAG), (group["labels"]["kube_tag"], group["version"]))

    def test_7_destroy_leaves_nothing(self):
        self.workspace.destroy()
        self.assertEqual([None, None], [self.demo.show(), self.merged.show()])
        self.assertEqual(set(), h.inventory() - self.before)
