"""The driver against the Magnum that is installed. tools/test runs this with each release."""

import inspect
import types
from unittest import mock

import fixtures
from magnum import objects
from magnum.common import exception
from oslo_config import fixture
from oslotest import base

from k8s_containerized_driver import conf, driver
from k8s_containerized_driver.clients import magnum_api
from k8s_containerized_driver.clients.cloud import Cloud
from k8s_containerized_driver.errors import DriverError, Refused
from k8s_containerized_driver.operations.support import running
from k8s_containerized_driver.spec import template_fields
from tests.unit import samples
from tests.unit.fake_database import FakeDatabase

RECORD_KEEPING = {"id", "uuid", "project_id", "user_id", "created_at", "updated_at"}


class WithOptions(base.BaseTestCase):
    def setUp(self):
        super().setUp()
        self.set = self.useFixture(fixture.Config(magnum_api.CONF)).config


class Contract(WithOptions):
    def test_it_takes_only_its_own_images_until_the_operator_adds_some(self):
        def distros():
            return {each["os"] for each in driver.Driver().provides}

        own = {"k8s-containerized", "k8s-containerized-coreos"}
        self.assertEqual(own, distros())
        self.set(group=conf.GROUP, cloud_init_distros=["debian"], ignition_distros=["fcos"])
        self.assertEqual(own | {"debian", "fcos"}, distros())
        self.assertTrue(conf.definitions()["fcos"].has_selinux)

    def test_each_operation_takes_the_arguments_of_magnums(self):
        for name in vars(driver.Driver):
            if inspect.isfunction(theirs := getattr(magnum_api.BaseDriver, name, None)):
                parameters = inspect.signature(theirs).parameters.values()
                count = sum(each.kind is each.POSITIONAL_OR_KEYWORD for each in parameters)
                bound = inspect.signature(getattr(driver.Driver, name)).bind(*range(count))
                self.assertEqual(count, len(bound.args), name)

    def test_every_field_of_a_template_is_honoured_refused_or_warned_about(self):
        known = [*template_fields.HONOURED, *template_fields.REFUSED, *template_fields.IGNORED]
        self.assertEqual(
            sorted(set(objects.ClusterTemplate.fields) - RECORD_KEEPING), sorted(known)
        )

    def test_a_group_has_labels_and_taints_only_where_the_release_has_them(self):
        own = {"node_labels": {"a": "b"}} if "node_labels" in objects.NodeGroup.fields else {}
        self.assertEqual(own, magnum_api.labels_and_taints(objects.NodeGroup(None, **own)))

    def test_magnums_defaults_for_volumes_apply(self):
        self.set(group="cinder", default_boot_volume_size=30)
        self.assertEqual({"boot_volume_size": "30"}, magnum_api.label_defaults())


class AWaitingClient(WithOptions):
    """Only Magnum's exceptions cross RPC, and the client shows one only up to its first dot."""

    def told(self, error):
        """Return what the client of an upgrade is told if the driver meets that error."""
        cluster, group = mock.Mock(uuid=samples.spec().uuid), mock.Mock(uuid="g", is_default=False)
        cluster.nodegroups = [group]
        self.useFixture(FakeDatabase(cluster))
        self.useFixture(fixtures.FakeLogger())
        self.useFixture(fixtures.MockPatchObject(running, "wait_for_turn", side_effect=error))
        arguments = (mock.Mock(), cluster, mock.Mock(), 1, group)
        upgrade = driver.Driver().upgrade_cluster
        said = str(self.assertRaises(exception.NotSupported, upgrade, *arguments))
        cluster.save.assert_not_called()
        return said

    def test_every_error_crosses_rpc_and_spares_the_clusters_status(self):
        for kind in (Refused, DriverError):
            self.assertEqual("100%(x)s.", self.told(kind("100%(x)s.")))
        self.assertRegex(self.told(KeyError("secret")), "^The driver had an internal error[.] ")

    def test_the_first_sentence_is_plain_ascii_with_no_dot_inside(self):
        for refusal, wanted in (
            ("No route to 10.0.0.1.", "No route to 10(dot)0(dot)0(dot)1."),
            ("It is v1.33. Use v1.34. Or v1.35.", "It is v1(dot)33. Use v1.34. Or v1.35."),
            ("It has no dot", "It has no dot."),
        ):
            self.assertEqual(wanted, self.told(Refused(refusal)))

    def test_the_client_shows_the_cause_of_a_refused_label(self):
        for text in ("v1.34", "v1\N{ONE DOT LEADER}34.3"):
            said = self.told(self.assertRaises(Refused, samples.spec, {"kube_tag": text}))
            self.assertTrue(said.isascii(), said)
            self.assertIn("expected a full version", said.partition(".")[0])


class Endpoints(WithOptions):
    def cloud(self, *endpoints):
        def get_urls(service_type, endpoint_type, region_name):
            wanted = (service_type, endpoint_type)
            return [
                url
                for *key, region, url in endpoints
                if tuple(key) == wanted and region_name in (None, region)
            ]

        cloud = Cloud(None)
        catalog = types.SimpleNamespace(get_urls=get_urls)
        cloud.token = types.SimpleNamespace(service_catalog=catalog, project_id="p1")
        return cloud

    def test_the_conductor_follows_nova_client_unless_told_otherwise(self):
        self.assertEqual((None, "public"), (magnum_api.region(), magnum_api.interface()))
        self.set(group="nova_client", region_name="A", endpoint_type="internalURL")
        self.assertEqual(("A", "internal"), (magnum_api.region(), magnum_api.interface()))
        self.set(group=conf.GROUP, region_name="B", interface="admin")
        self.assertEqual(("B", "admin"), (magnum_api.region(), magnum_api.interface()))

    def test_nodes_get_the_regions_heat_and_any_regions_keystone(self):
        cloud = self.cloud(
            ("orchestration", "public", "A", "https://a/v1/p1"),
            ("orchestration", "internal", "B", "https://inside/v1/p1"),
            ("orchestration", "public", "B", "https://b/v1/p1/"),
            ("identity", "public", "A", "https://keystone/identity"),
        )
        self.assertIn("region_name", str(self.assertRaises(Refused, cloud.heat_url_for_nodes)))
        self.set(group=conf.GROUP, region_name="B", interface="internal")
        self.assertEqual("https://b/v1/{project_id}", cloud.heat_url_for_nodes())
        self.assertEqual("https://keystone/identity/v3", cloud.keystone_url_for_nodes())

    def test_keystones_url_ends_with_one_version(self):
        for ending in ("", "/", "/v3", "/v3/", "/v2.0"):
            cloud = self.cloud(("identity", "public", "A", f"https://k:5000{ending}"))
            self.assertEqual("https://k:5000/v3", cloud.keystone_url_for_nodes())
