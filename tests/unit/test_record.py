"""The cluster record: storing it, assembling it from the stacks, and migrating format 1."""

import dataclasses
import json
from pathlib import Path
from unittest import mock

from oslotest import base

from k8s_containerized_driver.clients.heat import StackState
from k8s_containerized_driver.clients.stacks import Stacks
from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.operations.resize import Change
from k8s_containerized_driver.rendering.stacks import member_list
from k8s_containerized_driver.rendering.stacks.stack import Stack
from k8s_containerized_driver.spec import labels, names, releases
from k8s_containerized_driver.spec.record import Record
from tests.unit import planning, samples, test_plan_upgrade

FORMAT_1 = json.loads((Path(__file__).parent / "fixtures/format-1.json").read_text())
MASTERS, WORKERS, MORE = (each["uuid"] for each in FORMAT_1["groups"])
MAIN, FURTHER = FORMAT_1["stacks"]
OLD, NEW = "v1.33.4-first", "v1.34.3"
REGISTRY = {"container_infra_prefix": "reg.example/"}


def stacks(*more, defaults=REGISTRY, groups=FORMAT_1["groups"]):
    """`more` has (name, status, parameters) for stacks that are added, or replace the fixture's."""
    found = [(each["name"], each["status"], each["parameters"]) for each in (MAIN, FURTHER)]
    by_name = {
        name: StackState(name, name, *status.split("_", 1), "", samples.NOW, 60, parameters)
        for name, status, parameters in (*found, *more)
    }
    return Stacks(FORMAT_1["cluster"], groups, defaults, by_name, frozenset(), 1)


def stored(name, status, record):
    return name, status, {"format_version": "2", "record": record.to_json()}


def upgrade_stack(record, status="CREATE_COMPLETE", number=1, group=WORKERS):
    template = {"kube_tag": NEW}
    masters = planning.members("master", 1)
    plan = test_plan_upgrade.plan(record, template, template, group, masters=masters)
    return stored(f"{MAIN['name']}{names.UPGRADE}{number}", status, plan.record)


def versions(found):
    return [each.settings.kube_tag for each in found.record.groups.values()]


class Storing(base.BaseTestCase):
    def test_every_kind_of_label_comes_back_as_it_was(self):
        given = {
            "kubelet_options": "--v=2 '--future-flag=a b'",
            "master_lb_allowed_cidrs": "192.0.2.0/24,198.51.100.7",
            "admission_control_list": "AlwaysPullImages",
            "image_digests": f"haproxy:3.2-alpine@sha256:{'0' * 64}",
            "octavia_enabled": "no",
            "availability_zone": "west 1",
        }
        parsed = samples.spec(given).labels
        self.assertEqual(parsed, labels.read_all(labels.spell_all(parsed)))

    def test_a_newer_drivers_fields_and_labels_are_ignored(self):
        record = planning.record()
        newer = json.loads(record.to_json())
        group = newer["groups"][planning.WORKERS]
        for section in (newer, newer["cluster"], group, group["settings"]):
            section["new"] = 1
        self.assertEqual(record, Record.from_json(json.dumps(newer)))
        self.assertEqual(
            labels.Labels(), labels.read_all(labels.spell_all(labels.Labels()) | {"new": "true"})
        )

    def test_a_newer_format_is_refused(self):
        found = stacks((MAIN["name"], "CREATE_COMPLETE", {"format_version": "99"}))
        self.assertIn("format 99", str(self.assertRaises(Refused, lambda: found.record)))

    def test_the_tags_that_follow_from_kube_tag_are_recorded(self):
        recorded = planning.record().masters.settings.effective_labels
        self.assertEqual([], [n for n, text in recorded.items() if n.endswith("_tag") and not text])

    def test_no_version_that_a_release_has_run_is_forgotten(self):
        self.assertLessEqual({33, 34, 35, 36, 37}, set(releases.RELEASES))


class Upgrades(base.BaseTestCase):
    def test_only_a_complete_upgrade_counts(self):
        for status, version in (("COMPLETE", NEW), ("IN_PROGRESS", OLD), ("FAILED", OLD)):
            found = stacks(upgrade_stack(stacks().record, f"CREATE_{status}"))
            self.assertEqual([version, version, OLD], versions(found))

    def test_its_stack_is_needed_until_a_resize_or_a_newer_upgrade_has_its_settings(self):
        first = upgrade_stack(stacks().record)
        upgraded = stacks(first)
        self.assertTrue(upgraded.is_needed_by_record(*upgraded.upgrades))
        resized = planning.resize_plan(upgraded.record, Change(2), group=WORKERS).record
        newer = upgrade_stack(upgraded.record, number=2)
        for successor in (stored(MAIN["name"], "UPDATE_FAILED", resized), newer):
            found = stacks(first, successor)
            self.assertFalse(found.is_needed_by_record(found.upgrades[0]))
            self.assertEqual([NEW, NEW, OLD], versions(stacks(successor)))


class FormatOne(base.BaseTestCase):
    def test_the_record_is_read_from_the_stacks_and_magnums_rows(self):
        record = stacks().record
        more = record.groups[MORE]
        self.assertEqual(
            ("10.0.0.0/24", 10), (record.cluster.node_range, record.cluster.timeout_minutes)
        )
        self.assertEqual((1, 1, {"disk": "ssd"}), (more.count, more.next_index, more.node_labels))
        self.assertEqual(
            ({"node_drain_timeout": "60"}, False), (more.own_labels, more.has_own_image)
        )
        self.assertEqual({"kube_tag": OLD, "flannel_tag": "first"}, record.masters.settings.labels)
        self.assertEqual("", record.masters.settings.effective_labels["etcd_tag"])
        self.assertEqual(
            [MAIN["name"], FURTHER["name"]],
            [record.stack_name(record.groups[g]) for g in (WORKERS, MORE)],
        )

    def test_it_is_read_without_the_operators_defaults_as_a_tenant_must(self):
        self.assertEqual([OLD] * 3, versions(stacks(defaults={})))

    def test_the_masters_are_counted_in_the_stack_since_a_resize_has_changed_their_row(self):
        found = stacks().by_name
        heat = mock.Mock(get=lambda _: found[MAIN["name"]])
        heat.of_cluster.return_value = []
        heat.template.return_value = planning.template(samples.stack(masters=3))
        masters = Stacks.read(
            heat, FORMAT_1["cluster"], FORMAT_1["groups"], REGISTRY
        ).record.masters
        self.assertEqual(1, FORMAT_1["groups"][0]["node_count"])
        self.assertEqual(([0, 1, 2], 3), (masters.master_indexes, masters.next_index))

    def test_the_count_is_the_stacks_and_not_that_of_a_request_that_magnum_has_saved(self):
        groups = [
            each | {"node_count": 9} if each["uuid"] == MORE else each
            for each in FORMAT_1["groups"]
        ]
        self.assertEqual(1, stacks(groups=groups).record.groups[MORE].count)

    def test_a_new_default_changes_no_fixed_label_and_turns_on_no_later_label(self):
        defaults = REGISTRY | {"cloud_provider_enabled": "true", "oidc_enabled": "true"}
        self.assertEqual(stacks().record, stacks(defaults=defaults).record)

    def test_an_upgrade_that_the_first_release_had_not_polled_yet_counts(self):
        given = {"kube_tag": NEW}
        upgraded = {"kube_tag": NEW, "image": "newer", "template": "new", "cluster_labels": given}
        upgraded["group_labels"] = dict.fromkeys((MASTERS, WORKERS), given)
        parameters = {"format_version": "1", "upgraded": json.dumps(upgraded)}
        found = stacks((f"{MAIN['name']}.upgrade-1", "CREATE_COMPLETE", parameters))
        self.assertEqual([NEW, NEW, OLD], versions(found))

    def test_a_resize_writes_format_2_and_leaves_every_server_as_it_is(self):
        for uuid, old in ((WORKERS, MAIN), (MORE, FURTHER)):
            plan = planning.resize_plan(stacks().record, Change(2), group=uuid)
            stack = Stack(old["name"], 10, json.dumps(old["template"]), old["files"])
            update = planning.rendered(plan, stack, revision=None)
            template = json.loads(update.template)
            del template["resources"]["kube_minions"]["properties"]["shared"]
            for name, resource in old["template"]["resources"].items():
                self.assertEqual(
                    {"depends_on": []} | resource, {"depends_on": []} | template["resources"][name]
                )
            kept = member_list.parse(old["files"])
            self.assertEqual(kept, member_list.parse(update.files)[:1])
            self.assertEqual({member_list.FILE}, update.files.keys() & old["files"].keys())
            inherited = template["parameters"].keys() - update.parameters.keys()
            self.assertLessEqual(inherited, old["parameters"].keys() - {"shape", "group_state"})
            migrated = (
                old["name"],
                "UPDATE_COMPLETE",
                {n: str(v) for n, v in update.parameters.items()},
            )
            grown = dataclasses.replace(
                stacks().record.groups[uuid], count=2, next_index=2, serial=1
            )
            self.assertEqual(stacks().record.with_groups(grown), stacks(migrated).record)

    def test_stacks_are_found_by_these_names(self):
        cluster = ("Prod_K8s.EU with a long name", "0123ABCD-0000")
        self.assertEqual("prod-k8s-eu-with-a-l-0123abcd", names.unique(*cluster))
        self.assertEqual(
            "prod-k8s-eu-0123abcd-k8s-9-gpus-ef01", names.of_group(*cluster, "9 GPUs!", "ef012345")
        )
