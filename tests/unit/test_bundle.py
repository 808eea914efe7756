"""Which fragments a bundle gets, and when workers share a bundle."""

import datetime
import json
import re
import subprocess

from oslotest import base

from k8s_containerized_driver.rendering import assets
from k8s_containerized_driver.rendering.node import bundle, roles
from k8s_containerized_driver.rendering.stacks import member_list
from tests.unit import samples

STEPS = [name[len("steps/") : -len(".sh")] for name in assets.fragments_in("steps")]


def commands(files):
    return {name.rpartition("/")[2] for name in files if "/bin/" in name}


class Gathering(base.BaseTestCase):
    def test_a_job_gets_the_commands_libraries_and_jq_programs_that_it_uses(self):
        files = bundle.scripts(["drain-leavers"])
        self.assertEqual({"run-steps", "wc_notify", "drain-nodes"}, commands(files))
        self.assertIn("fragments/lib/group.sh", files)
        self.assertIn("fragments/lib/exit-reasons.jq", files)
        self.assertNotIn("fragments/lib/etcd.sh", files)

    def test_every_bundle_has_the_libraries_that_its_fragments_source(self):
        first_part, _ = bundle.split(bundle.for_bootstrap(samples.spec(), roles.MASTER, "CA"))
        jobs = [bundle.scripts([step]) for step in STEPS]
        for files in (first_part, bundle.scripts((), roles.WORKER), *jobs):
            sourced = set(re.findall(r"shellcheck source=(\S+)\nsource", "".join(files.values())))
            self.assertEqual(set(), sourced - set(files))

    def test_a_role_gets_the_commands_that_its_units_and_its_operator_run(self):
        worker = commands(bundle.scripts((), roles.WORKER))
        self.assertLessEqual({"agent", "upkeep", "register-again", "system-container"}, worker)
        self.assertEqual(
            {"approve-kubelets", "issue-certificates", "follow-restores", "mount-etcd-volume"}
            | {"etcd-rejoin", "etcd-restore", "etcd-snapshot", "etcdctl", "kubectl"}
            | {
                "etcd-backup",
                "heal-workers",
                "record-etcd-state",
                "spread-dns",
                "save-etcd-if-due",
            },
            commands(bundle.scripts((), roles.MASTER)) - worker,
        )

    def test_a_workers_scripts_are_still_valid_without_the_masters_statements(self):
        files = bundle.shortened(bundle.scripts(STEPS, roles.WORKER))
        scripts = "".join(text for name, text in files.items() if not name.endswith(".jq"))
        self.assertNotIn("issue-certificates", files["fragments/bin/upkeep"])
        subprocess.run(["bash", "-n"], input=scripts, text=True, check=True)

    def test_every_command_and_library_is_used(self):
        used = {name.partition("/")[2] for name in bundle.for_job(STEPS, roles.MASTER)}
        unused = {*assets.fragments_in("bin"), *assets.fragments_in("lib")} - used
        # It is a deployment's script, and so is in no bundle.
        self.assertEqual({"bin/fetch-job"}, unused)


class Growth(base.BaseTestCase):
    def setUp(self):
        super().setUp()
        self.files = dict(samples.stack().files)
        self.members = member_list.parse(self.files)

    def grow(self, labels=None, **changes):
        index = len(self.members)
        new = member_list.new_members(
            samples.spec(labels, workers=index + 1, **changes),
            samples.DEFINITION,
            samples.authorities().kubernetes,
            range(index, index + 1),
            samples.NOW + datetime.timedelta(days=index),
            self.members,
            self.files,
        )
        self.files |= new.files
        self.members += new.members
        return new

    def test_growth_with_the_same_settings_adds_only_the_workers_own_files(self):
        for changes in ({}, {"network": samples.network(floating_ips=False)}):
            self.grow(**changes)
            before, own = dict(self.files), f"worker-{len(self.members)}"
            self.grow(timeout_minutes=7, **changes)
            self.assertEqual(before | {own: self.files[own]}, self.files)

    def test_a_removed_workers_file_is_used_again_so_that_the_stack_does_not_grow(self):
        del self.members[0]
        self.assertEqual({"kubeminion.yaml", "worker"}, self.grow().members[0].files)

    def test_each_worker_has_its_own_deadline(self):
        new = self.grow(timeout_minutes=10)
        issued_at = int(samples.NOW.timestamp()) + 2 * 86400
        properties = new.members[0].properties
        self.assertEqual(
            (issued_at, issued_at + 540), (properties["issued_at"], properties["report_by"])
        )
        written = samples.load(new.example_user_data)["write_files"]
        (node,) = (each for each in written if each["path"].endswith("node.json"))
        self.assertEqual(issued_at + 540, json.loads(node["content"])["REPORT_BY"])
        self.assertIn('"REPORT_BY": {"get_param": "report_by"}', new.files["kubeminion.yaml"])

    def test_other_settings_get_their_own_files_once(self):
        before = dict(self.files)
        for labels in ({"kubelet_options": "--v=4"}, {"boot_volume_size": "9"}, {}) * 2:
            self.grow(labels)
        self.assertEqual(
            ["kubeminion-1.yaml", "kubeminion-2.yaml", "kubeminion.yaml"] * 2,
            [member.template for member in self.members[2:]],
        )
        self.assertEqual(before, {name: self.files[name] for name in before})

    def test_workers_of_format_1_keep_their_files_and_get_no_new_property(self):
        self.files = {"kubeminion.yaml": "old template", "kubeminion.bundle": "old bundle"}
        self.members = [member_list.Member(0, "kubeminion.yaml", {"name": "n", "timeout": 60})]
        added = set(self.grow().files)
        self.assertEqual({"kubeminion-1.yaml", "kubeminion-1.bundle", "worker"}, added)
        first, _ = member_list.parse(member_list.render(self.members))
        self.assertEqual({"name": "n", "timeout": 60}, first.properties)
