"""The commands `clusters` and `diagnose`, without a cloud."""

import datetime
import types
from unittest import mock

import fixtures
from oslotest import base

from k8s_containerized_driver.cli import clusters
from k8s_containerized_driver.cli.inspection import listing, support_bundle
from k8s_containerized_driver.clients import magnum_api
from k8s_containerized_driver.errors import DriverError, Refused
from k8s_containerized_driver.status import health


def cluster(uuid, name, *stack_ids):
    end = datetime.datetime(2031, 2, 3, tzinfo=datetime.timezone.utc)
    return types.SimpleNamespace(
        **dict.fromkeys(("project_id", "status", "coe_version", "health_status")),
        uuid=uuid,
        name=name,
        nodegroups=[types.SimpleNamespace(stack_id=each) for each in stack_ids],
        health_status_reason={"certificates": health.certificates([], {"the CA": end}).text},
    )


class Listing(base.BaseTestCase):
    def setUp(self):
        super().setUp()
        known = [
            cluster("a", "twin", "2", "1"),
            cluster("b", "twin", None),
            cluster("c", "\x1b[2J"),
        ]
        self.heat = mock.Mock(get=lambda id: mock.Mock(parameters={"format_version": id}))
        for name, value in (("own_clusters", known), ("heat", self.heat), ("service_session", 0)):
            self.useFixture(fixtures.MockPatchObject(magnum_api, name, return_value=value))

    def test_a_cluster_has_its_oldest_format_and_the_expiry_that_health_saw(self):
        rows, problems = listing.clusters()
        self.assertEqual(([1, None, None], []), ([row["format"] for row in rows], problems))
        self.assertEqual("2031-02-03", rows[0]["certificates_expire"])

    def test_clusters_are_listed_while_heat_is_down(self):
        self.heat.get = mock.Mock(side_effect=DriverError("Heat is away."))
        rows, (problem,) = listing.clusters()
        self.assertEqual(3, len(rows))
        self.assertIn("Heat is away.", problem)

    def test_a_tenants_name_cannot_steer_the_terminal(self):
        self.assertIn("?[2J", clusters.table(listing.clusters()[0]))

    def test_a_cluster_is_found_by_its_uuid_or_by_a_name_that_only_it_has(self):
        self.assertEqual("b", listing.find(" B\n").uuid)
        self.assertIn("Give the UUID", str(self.assertRaises(Refused, listing.find, "twin")))
        self.assertIn("no cluster 'd'", str(self.assertRaises(Refused, listing.find, "d")))


class Bundle(base.BaseTestCase):
    def test_only_the_names_of_flags_are_shown(self):
        for flags, shown in (
            ("--a=secret --b secret --c", "--a=[hidden] --b [hidden] --c"),
            ("--a='very -secret' -v=2", "--a=[hidden] -v=[hidden]"),
        ):
            self.assertEqual(shown, support_bundle.without_values(flags))

    def test_a_source_that_fails_leaves_the_others_and_no_key_gets_through(self):
        key = "-----BEGIN PRIVATE KEY-----\nsecret\n-----END PRIVATE KEY-----"

        def _heat(_):
            yield "heat/first.json", {"reason": [key, "http://user:secret@proxy"]}
            raise DriverError("Heat is away.")

        sources = {"_magnum": lambda _: [], "_heat": _heat, "_kubernetes": lambda _: []}
        with mock.patch.multiple(support_bundle, **sources, _nova=lambda _: [("n.log", key)]):
            files, _ = support_bundle.collect(None)
        self.assertEqual({"heat/first.json", "n.log", "problems.txt"}, set(files))
        self.assertIn("heat/. Heat is away.", files["problems.txt"])
        self.assertNotIn("secret", "".join(files.values()))
