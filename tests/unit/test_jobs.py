"""Runs a job's script, and the upgrade steps that need no real node, as the agent would."""

import json
import re
import subprocess
import time

from k8s_containerized_driver.operations import upgrade
from k8s_containerized_driver.operations.support import master_plans
from k8s_containerized_driver.rendering import archive, assets
from k8s_containerized_driver.rendering.node import bundle, roles
from k8s_containerized_driver.rendering.stacks import jobs
from tests.unit.fragment_base import FragmentTest

HEADER = 'source "$(dirname "$0")/../lib/common.sh"\n'
STEPS = (
    *(*upgrade.CHECK_MASTER, *upgrade.CONTROL_PLANE),
    *(*upgrade.NODE, *upgrade.UNDO, *upgrade.ADD_ONS),
)


class Jobs(FragmentTest):
    def test_a_watch_on_a_lost_master_leaves_a_minute_for_the_job_that_follows(self):
        (seconds,) = re.findall(r"--max-time (\d+)", assets.fragment("bin/agent"))
        self.assertLessEqual(int(seconds) + 60, master_plans.JOB_SECONDS)

    def job(self, steps, undo=(), age=0, reports=()):
        files = bundle.for_job(STEPS, roles.MASTER)
        own = {"good": "echo good >>$STATE/ran", "bad": "fail it broke"}
        files |= {f"fragments/steps/{name}.sh": HEADER + text for name, text in own.items()}
        files["settings.json"] = (self.bundle / "settings.json").read_text()
        settings = {"kube_tag": "v1.34.10-site.1"}
        content = {"metadata": [{"inputs": [{"name": "bundle", "value": archive.pack(files)}]}]}
        self.cloud.documents["/v1/project/software_deployments/metadata/its-id"] = content
        inputs = {
            "bundle_id": "its-id",
            "job": json.dumps({"steps": steps, "undo": undo, "seconds": 100, "settings": settings}),
            "handle": json.dumps(self.login | {"alarm_url": "http://heat/stacks/s/signal"}),
            "masters_reports": json.dumps(
                [json.dumps({"m": {"kube_version": v}}) for v in reports]
            ),
        }
        directory = self.root / f"state/jobs/{time.time_ns()}"
        self.write(directory / "inputs.json", json.dumps(inputs))
        self.write(directory / "created", time.strftime("%FT%TZ", time.gmtime(time.time() - age)))
        (self.root / "state/current").unlink(missing_ok=True)
        (self.root / "state/current").symlink_to("bootstrap")
        self.cloud.signals.clear()
        script = jobs.Bundle("", "config").resources()["config"]["properties"]["config"]
        subprocess.run(["bash", "-c", script], cwd=directory, capture_output=True, check=False)
        return self.cloud.signals[0][1] if self.cloud.signals else None

    def test_a_job_that_expired_while_the_node_was_off_is_not_run(self):
        self.assertIsNone(self.job(["good"], age=101))
        self.assertFalse((self.root / "state/ran").exists())
        self.assertEqual("SUCCESS", self.job(["good"], age=50)["status"])

    def test_a_failure_is_undone_and_keeps_its_cause(self):
        reason = self.job(["bad", "good"], undo=["good"])["reason"]
        self.assertRegex(reason, r"^Node n0 failed at step bad: it broke \(The node went back")
        self.assertEqual("good\n", (self.root / "state/ran").read_text())
        reason = self.job(["bad"], undo=["bad"])["reason"]
        self.assertIn("The roll-back also failed, at step bad: it broke", reason)

    def test_a_node_never_goes_past_any_master(self):
        for reports, status in (
            (["v1.34.10", "v1.35.0+x"], "SUCCESS"),
            (["v1.34.10", "v1.34.9"], "FAILURE"),
            (["nonsense"], "FAILURE"),
            ([], "FAILURE"),
        ):
            self.assertEqual(status, self.job(["check-masters-version"], reports=reports)["status"])
