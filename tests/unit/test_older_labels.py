"""Upgrading a cluster that has labels which the driver that made it ignored."""

import dataclasses
import json

from oslotest import base

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.spec import migrations
from tests.unit import planning
from tests.unit.test_plan_upgrade import NEW, after

LOGIN = {"oidc_issuer_url": "https://issuer.example", "oidc_client_id": "k8s"}
OFF = {"oidc_enabled": "false"}
IGNORED = (
    *({"oidc_enable": "true"}, {"note": "a,oidc_enabled=true"}),
    *({"oidc_enabled": "enabled"}, {"oidc_enabled": "true,false"}),
)


def first_release(labels, defaults=None):
    """Return the record of a cluster of format 1 that has these labels in Magnum."""
    record = planning.record()
    cluster = dataclasses.asdict(record.cluster)
    stack = {
        "format_version": "1",
        "external_network": "external",
        "shape": json.dumps(cluster | {"fixed_labels": {}}),
        "group_state": json.dumps(
            dataclasses.asdict(record.default_workers) | {"labels": {}, "taints": []}
        ),
    }
    cluster |= {"labels": NEW | labels, "cluster_template_id": "old", "create_timeout": 60}
    groups = [
        dataclasses.asdict(each) | {"image_id": "image", "flavor_id": "a", "node_count": each.count}
        for each in record.groups.values()
    ]
    return migrations.Reader(cluster, groups, stack, defaults or {}, 1).of_groups(stack, groups)


def upgraded(record, old, new, defaults=None):
    return after(record, NEW | old, NEW | new, defaults=defaults)


class OlderLabels(base.BaseTestCase):
    def assertLogin(self, is_on, record):
        issuer = record.masters.settings.effective_labels["oidc_issuer_url"]
        self.assertEqual(LOGIN["oidc_issuer_url"] if is_on else "", issuer)

    def test_a_near_miss_or_a_bad_value_stops_no_upgrade(self):
        for label in IGNORED:
            has = LOGIN | label
            for on_template in ({}, has):
                self.assertLogin(True, upgraded(first_release(has), on_template, on_template))

    def test_a_template_that_brings_one_in_is_refused(self):
        for label in IGNORED:
            self.assertRaises(Refused, upgraded, first_release(LOGIN), {}, label)

    def test_a_login_that_runs_despite_false_stays_on_at_every_upgrade(self):
        for on_template in ({}, LOGIN | OFF):
            record = first_release(LOGIN | OFF)
            for _ in range(2):
                record = upgraded(record, on_template, on_template)
                self.assertLogin(True, record)

    def test_so_does_a_login_from_the_operators_defaults(self):
        self.assertLogin(True, upgraded(first_release(OFF, LOGIN), {}, {}, LOGIN))

    def test_a_template_that_asks_turns_it_off(self):
        for old, new in (({}, OFF), (LOGIN | OFF, OFF)):
            self.assertLogin(False, upgraded(first_release(LOGIN | OFF), old, new))

    def test_a_login_that_is_off_stays_off(self):
        self.assertLogin(
            False, upgraded(planning.record(NEW | LOGIN | OFF), LOGIN | OFF, LOGIN | OFF)
        )

    def test_a_template_with_false_does_not_turn_a_login_on(self):
        self.assertLogin(False, upgraded(first_release(OFF), OFF, LOGIN | OFF))
