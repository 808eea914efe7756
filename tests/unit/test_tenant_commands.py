"""`settings` and `timeline`, run as a tenant runs them: with a login, and without Magnum."""

import ast
import contextlib
import importlib.util
import io
import json
import os
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from unittest import mock

import fixtures

from k8s_containerized_driver import cli
from lab import layout
from tests.unit import planning
from tests.unit.fake_cloud import PROJECT, CloudTest
from tests.unit.test_plan_upgrade import NEW, OLD, plan

# This runs both commands, and prints the files of the driver's modules that they loaded.
WITHOUT_MAGNUM = """
import json, sys
sys.modules["magnum"] = None
from k8s_containerized_driver import cli
for command in ("settings", "timeline"):
    assert cli.main([command, "test"]) == 0
own = [m for name, m in sys.modules.items() if name.startswith("k8s_containerized_driver")]
print(json.dumps([each.__file__ for each in own]))
"""


def imported_packages(path):
    """Return the top-level names that the file imports, in its functions too."""
    for node in ast.walk(ast.parse(Path(path).read_text())):
        if isinstance(node, ast.Import):
            yield from (each.name.partition(".")[0] for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.partition(".")[0]


def required_packages():
    names = re.findall(r"(?m)^[\w.-]+", (layout.CHECKOUT / "requirements.txt").read_text())
    return {path.parts[0] for name in names for path in metadata.files(name)}


class TenantTest(CloudTest):
    def setUp(self):
        super().setUp()
        self.token.add_service("container-infra").add_endpoint("public", f"{self.url}/magnum/v1")
        self.answers["POST /identity/v3/auth/tokens"] = self.token
        home = self.useFixture(fixtures.TempDir()).path
        clouds = Path(home, "clouds.yaml")
        clouds.write_text("clouds: {}")
        login = {
            "HOME": home,
            "OS_CLIENT_CONFIG_FILE": str(clouds),
            "OS_AUTH_TYPE": "v3password",
            "OS_AUTH_URL": f"{self.url}/identity/v3",
            "OS_USER_ID": "tenant",
            "OS_PASSWORD": "unused",
            "OS_PROJECT_ID": PROJECT,
        }
        patch = mock.patch.dict(os.environ, login, clear=True)
        patch.start()
        self.addCleanup(patch.stop)

        self.record = planning.with_group(planning.record(OLD), {"pause_tag": "own"}, "gpu-image")
        self.stacks = []
        self.answers["GET /heat/stacks"] = lambda query: {
            "stacks": [] if "marker" in query else self.stacks
        }
        own = self.record.cluster
        path = f"GET /magnum/v1/clusters/{own.uuid}/nodegroups"
        cluster = {"uuid": own.uuid, "name": own.name, "project_id": PROJECT}
        self.answers["GET /magnum/v1/clusters/test"] = cluster | {"stack_id": "test-0123abcd"}
        self.answers[path] = {"nodegroups": [{"uuid": uuid} for uuid in self.record.groups]}
        for uuid, group in self.record.groups.items():
            stack = self.record.stack_name(group)
            row = {"name": group.name, "is_default": group.is_default, "stack_id": stack}
            self.answers[f"{path}/{uuid}"] = row | {"uuid": uuid, "role": group.role}
            if group.role != "master":
                self.add_stack(stack, self.record.part_for(group))
        report = json.dumps({"n": {"started_at": 1000, "steps": [["pull-images", 4]]}})
        node = {"0": {"name": "test-0123abcd-node-0", "report": report}}
        self.stacks[0]["outputs"] = [{"output_key": "workers", "output_value": node}]

    def add_stack(self, name, record):
        stack = {
            "id": name,
            "stack_name": name,
            "stack_status": "CREATE_COMPLETE",
            "creation_time": "2026-12-01T00:00:00Z",
            "parameters": {"format_version": "2", "record": record.to_json()},
        }
        self.stacks.append(stack)
        self.answers[f"GET /heat/stacks/{name}"] = {"stack": stack}
        self.answers[f"GET /heat/stacks/{name}/{name}/files"] = {}
        return stack

    def main(self, *arguments):
        with (
            contextlib.redirect_stdout(io.StringIO()) as out,
            contextlib.redirect_stderr(io.StringIO()) as err,
        ):
            return cli.main(arguments), out.getvalue(), err.getvalue()


class Settings(TenantTest):
    def shown(self):
        status, out, err = self.main("settings", "test")
        self.assertEqual(0, status, err)
        return json.loads(out)

    def test_each_group_has_its_size_its_image_and_its_labels_with_the_defaults(self):
        shown = self.shown()
        self.assertEqual(
            {
                "default-master": (1, "big", "image"),
                "default-worker": (2, "small", "image"),
                "gpu": (1, "large", "gpu-image"),
            },
            {name: (each["count"], each["flavor"], each["image"]) for name, each in shown.items()},
        )
        workers, gpu = shown["default-worker"]["labels"], shown["gpu"]["labels"]
        self.assertEqual(("v1.33.4", "3.10"), (workers["kube_tag"], workers["pause_tag"]))
        self.assertEqual(workers | {"pause_tag": "own"}, gpu)
        self.assertNotIn("container_infra_prefix", workers)

    def test_an_upgrade_counts_once_it_is_complete(self):
        stack = self.add_stack("test-0123abcd.upgrade-1", plan(self.record, OLD, NEW).record)
        for state, version in (("IN_PROGRESS", OLD), ("FAILED", OLD), ("COMPLETE", NEW)):
            stack["stack_status"] = f"CREATE_{state}"
            found = [each["labels"]["kube_tag"] for each in self.shown().values()]
            self.assertEqual([version["kube_tag"]] * 2 + [OLD["kube_tag"]], found)

    def test_a_cluster_without_a_stack_is_refused(self):
        del self.answers["GET /heat/stacks/test-0123abcd"]
        status, out, err = self.main("settings", "test")
        self.assertEqual((2, ""), (status, out))
        self.assertIn("The cluster has no stack", err)


class BothCommands(TenantTest):
    def test_a_name_that_gives_no_single_cluster_is_refused(self):
        self.answers["GET /magnum/v1/clusters/twice"] = (409, {})
        for command in ("settings", "timeline"):
            for name, said in (
                ("absent", "The project has no cluster absent."),
                ("twice", "Several clusters are named twice. Give the UUID."),
                (" ", "Give a cluster's name or UUID."),
            ):
                self.assertEqual((2, "", f"k8s-containerized: {said}\n"), self.main(command, name))

    def test_they_only_read_and_need_no_magnum_and_no_package_that_is_not_required(self):
        command = [sys.executable, "-c", WITHOUT_MAGNUM]
        done = subprocess.run(
            command, cwd=layout.CHECKOUT, capture_output=True, text=True, check=False
        )
        self.assertEqual(0, done.returncode, done.stderr)
        self.assertIn('"kube_tag": "v1.33.4"', done.stdout)
        self.assertRegex(done.stdout, r"test-0123abcd-node-0: 4.0 s\n  pull-images +4.0 s +#")
        writes = {request for request, _ in self.requests if not request.startswith("GET")}
        self.assertEqual({"POST /identity/v3/auth/tokens"}, writes)

        loaded = json.loads(done.stdout.splitlines()[-1])
        imported = {name for path in loaded for name in imported_packages(path)}
        imported.remove("k8s_containerized_driver")
        installed = {n for n in imported if "-packages" in str(importlib.util.find_spec(n).origin)}
        self.assertIn("heatclient", installed)
        self.assertEqual(set(), installed - required_packages())
