"""What `check` finds in magnum.conf, the installed drivers, the CA file and a service's answer."""

import logging
from importlib import metadata
from pathlib import Path
from unittest import mock

import fixtures
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519
from keystoneauth1 import loading

from k8s_containerized_driver import conf
from k8s_containerized_driver.cli.preflight import endpoints, identity, settings
from k8s_containerized_driver.cli.preflight.findings import FAIL, OK, WARN
from k8s_containerized_driver.clients import magnum_api
from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.operations.support import describe
from k8s_containerized_driver.rendering.node import credentials
from tests.unit import fake_cloud
from tests.unit.test_magnum import WithOptions

OURS = "[k8s_containerized]\n"


class WithFiles(WithOptions):
    def setUp(self):
        super().setUp()
        self.scratch = Path(self.useFixture(fixtures.TempDir()).path)
        logging.disable()
        self.addCleanup(logging.disable, logging.NOTSET)

    def write(self, name, text):
        (self.scratch / name).write_bytes(text.encode())
        return str(self.scratch / name)


class ConfigFile(WithFiles):
    def findings(self, text):
        magnum_api.configure([self.write("magnum.conf", text)])
        return list(settings.options({}))

    def assertFails(self, text, *words):
        (found,) = self.findings(text)
        self.assertEqual(FAIL, found.level, text)
        for word in words:
            self.assertIn(word, f"{found.text} {found.remedy}")

    def test_a_sound_file_passes_with_other_sections_and_line_ends(self):
        text = (
            "[DEFAULT]\nstate_path = /var/lib\n[K8S_Containerized]\n# A comment\n"
            "default_kube_tag: 'v1.34.3'\ncloud_init_distros = a, b\n"
            "default_kubelet_options = --v=2\n  --max-pods=42\nregion_name = $host\n"
            "[cinder]\ndefault_boot_volume_size = 20\n[keystone_authtoken]\ninterface = admin\n"
            "[capi_helm_cluster_labels]\nboot_volume_size = 9\n[drivers]\ndefault_driver = a\n"
        )
        for ending in ("\n", "\r\n"):
            self.assertEqual([OK], [f.level for f in self.findings(text.replace("\n", ending))])

    def test_an_interface_may_be_spelled_as_in_magnums_own_options(self):
        for text in ("Internal", "internalURL"):
            self.findings(f"{OURS}node_interface = {text}")
            self.assertEqual("internal", conf.options().node_interface)

    def test_a_mistyped_section_is_named(self):
        for name in (
            *("k8s-containerized", "k8s_containerised", " k8s_containerized ", "containerized"),
            *("k8s_containerized_v1", "k8s_containerized_driver", "k8s_contanerized"),
        ):
            self.assertFails(f"[{name}]\nregion_name = A", f"[{name}]", "it [k8s_containerized]")

    def test_a_mistyped_option_gets_the_likely_name(self):
        for typed, meant in (
            ("container_infra_prefix", "default_container_infra_prefix"),
            ("kube_tags", "default_kube_tag"),
            ("Node-Interface", "node_interface"),
            ("insecure_registry", "insecure_registries"),
            ("openstack_ca_file", "openstack_ca_file, in the section [drivers]"),
            ("colour", "Remove it"),
        ):
            self.assertFails(f"{OURS}{typed} = a", typed, meant)
        self.assertFails("[drivers]\ndisabled_driver = a", "as disabled_drivers")

    def test_an_option_in_another_section_is_named(self):
        for section in ("DEFAULT", "drivers", "magnum"):
            self.assertFails(f"[{section}]\ndefault_kube_tag = 1.34.3", "[k8s_containerized]")
        self.assertFails("[DEFAULT]\ndisabled_drivers = a", "in the section [drivers]")

    def test_a_value_that_holds_more_than_it_seems_to_is_named(self):
        for line, words in (
            ("autoscaler_domain = scalers # ours", "comment"),
            ("region_name = A\n  node_interface = internal", "indented"),
            ("cloud_init_distros = debian ubuntu", "commas"),
            ("credential_roles = ['member']", "commas"),
        ):
            self.assertFails(OURS + line, line.split()[0], words)

    def test_a_line_that_has_no_effect_is_a_warning(self):
        for lines in (
            "insecure_registries = a:1\ninsecure_registries = b:1",
            "cloud_init_distros = a\nignition_distros = a",
            "ignition_distros = k8s-containerized",
        ):
            self.assertEqual([WARN, OK], [each.level for each in self.findings(OURS + lines)])

    def test_the_files_of_a_config_directory_are_read_too(self):
        self.write("extra.conf", f"{OURS}kube_tag = 1.34.3")
        magnum_api.CONF([f"--config-dir={self.scratch}"], default_config_files=[])
        self.assertIn("extra.conf", next(settings.options({})).text)

    def test_a_variable_is_refused_by_its_option_and_not_shown(self):
        for start, name in (
            (OURS, "default_container_infra_prefix"),
            (OURS, "region_name"),
            ("[drivers]\n", "openstack_ca_file"),
        ):
            for value in ("$SECRET/a", "${SECRET}", "$SECRET.example", "$drivers", f"${name}"):
                said = str(self.assertRaises(Refused, self.findings, f"{start}{name} = {value}"))
                self.assertIn(f"{name} holds a $NAME", said)
                self.assertNotIn("SECRET", said)

    def test_a_value_of_the_wrong_type_is_refused_by_its_option(self):
        for line in ("interface = inside", "max_resources_per_stack = many"):
            said = str(self.assertRaises(Refused, self.findings, OURS + line))
            self.assertIn(f"{line.split()[0]} is not valid", said)

    def test_a_variable_in_the_service_users_password_is_not_shown(self):
        # The login registers these, and later tests would find them required.
        plugin = loading.get_auth_plugin_conf_options("password")
        self.addCleanup(magnum_api.CONF.unregister_opts, plugin, "keystone_auth")
        self.addCleanup(magnum_api.CONF.clear)
        self.findings("[keystone_auth]\nauth_type = password\npassword = a$SECRET")
        (found,) = identity.login()
        self.assertIn("[keystone_auth] holds a $NAME", found.text)
        self.assertNotIn("SECRET", found.text)

    def test_a_variable_in_heats_file_is_refused(self):
        path = self.write("heat.conf", "[DEFAULT]\nreauthentication_auth_method = $METHOD")
        self.assertIn("$NAME", str(self.assertRaises(Refused, identity.heat_reauthenticates, path)))


class Drivers(WithFiles):
    def findings(self, **others):
        """With only the given entry points installed, beside ours."""
        entries = {conf.DRIVER: "k8s_containerized_driver.driver:Driver", **others}
        lines = "".join(f"{name} = {target}\n" for name, target in entries.items())
        self.write("entry_points.txt", f"[magnum.drivers]\n{lines}")
        with mock.patch.object(metadata, "distributions") as installed:
            installed.return_value = [metadata.PathDistribution(self.scratch)]
            return list(settings.driver())

    def test_a_driver_that_cannot_be_imported_fails_until_it_is_disabled(self):
        self.set(group="drivers", disabled_drivers=["older"])
        (found,) = self.findings(other="no_such_module:Driver")
        self.assertEqual(FAIL, found.level)
        self.assertIn("other (ModuleNotFoundError", found.text)
        self.assertIn("disabled_drivers = older,other ", found.remedy)
        self.set(group="drivers", disabled_drivers=["older", "other"])
        self.assertEqual([OK], [f.level for f in self.findings(other="no_such_module:Driver")])

    def test_a_driver_with_one_of_our_distros_fails(self):
        found = self.findings(other="k8s_containerized_driver.driver:Driver")[-1]
        self.assertIn("is also used by other", found.text)

    def test_our_own_driver_must_be_enabled(self):
        self.set(group="drivers", disabled_drivers=[conf.DRIVER])
        (found,) = self.findings()
        self.assertIn("in [drivers] disabled_drivers", found.text)


class CaFile(WithFiles):
    def setUp(self):
        super().setUp()
        self.ca, self.other = (credentials.example_authority(n).certificate for n in "ab")

    def bundle(self, text):
        self.set(group=conf.GROUP, node_ca_file=self.write("ca.pem", text))
        return describe.ca_bundle()

    def test_our_option_replaces_a_bundle_that_is_too_large(self):
        many = "".join(credentials.example_authority("ca").certificate for _ in range(40))
        self.set(group="drivers", openstack_ca_file=self.write("system.pem", many))
        (found,) = settings.user_data({})
        self.assertEqual(FAIL, found.level)
        self.assertIn("[k8s_containerized] node_ca_file", found.remedy)
        self.assertEqual(self.ca, self.bundle(self.ca))
        self.assertEqual([OK], [each.level for each in settings.user_data({})])
        self.set(group=conf.GROUP, node_ca_file="")
        self.assertEqual("", describe.ca_bundle())

    def test_nodes_get_only_the_certificates_in_their_usual_form(self):
        key = ed25519.Ed25519PrivateKey.generate().private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        clean = self.ca + self.other
        for text in (
            clean.replace("\n", "\r\n"),
            f"\ufeff# Our CAs\n{self.ca}{key.decode()}\n{self.other.strip()}",
            clean.replace("\n", " "),
            clean.replace("\n", ""),
        ):
            self.assertEqual(clean, self.bundle(text))

    def test_a_damaged_file_is_refused_by_its_option(self):
        lines = self.ca.splitlines(keepends=True)
        for text in (
            "",
            self.ca.replace("\n", "\\n"),
            self.other + "".join(lines[:2] + lines[3:]),
            self.other + "".join(lines[:-2]),
        ):
            said = str(self.assertRaises(Refused, self.bundle, text))
            self.assertIn("[k8s_containerized] node_ca_file", said)


class Catalog(fake_cloud.CloudTest):
    def remedies(self, status, text):
        for path in ("heat/stacks", "network/v2.0/networks", "image/v2/images"):
            self.answers[f"GET /{path}"] = (status, {"error": {"message": text}})
        self.answers["GET /compute/v2.1/flavors/detail"] = {"flavors": []}
        found = list(endpoints.for_conductor(self.cloud))
        self.assertEqual(3, len(found), found)
        return {each.remedy.partition(".")[0] for each in found}

    def test_another_service_at_heats_endpoint_fails_with_a_remedy(self):
        for answer in (b"<html></html>", {}, [], {"stacks": [{"a": 1}]}, (404, {"error": "No."})):
            self.answers["GET /heat/stacks"] = answer
            found = next(iter(endpoints.for_conductor(self.cloud)))
            self.assertIn("an answer that is not Heat's", str(found))
            self.assertIn("Correct the endpoint", found.remedy)

    def test_the_remedy_follows_the_status_and_not_the_text(self):
        self.assertEqual({"Correct the user's roles"}, self.remedies(403, "No. " * 500))
        self.assertEqual(
            {"Check that the service runs"}, self.remedies(500, "A back end said (HTTP 403)")
        )
