from ipaddress import IPv4Address, IPv4Network

from hypothesis import given
from hypothesis import strategies as st
from oslotest import base

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.spec import cluster, labels_and_taints, names, template_fields
from tests.unit import samples


class Checks(base.BaseTestCase):
    def assertRefused(self, words, *arguments, **changes):
        message = str(self.assertRaises(Refused, samples.spec, *arguments, **changes))
        for word in words.split():
            self.assertIn(word, message)

    def test_ranges_may_not_overlap(self):
        self.assertRefused("flannel_network_cidr", {"flannel_network_cidr": "10.0.0.0/8"})
        self.assertRefused("fixed_subnet_cidr", {"fixed_subnet_cidr": "10.100.4.0/24"})
        self.assertRefused("reserved", {"fixed_subnet_cidr": "127.0.0.0/24"})

    def test_the_real_subnet_counts_and_not_the_label(self):
        subnet = cluster.Subnet("s", "n", IPv4Network("10.254.3.0/24"))
        self.assertRefused(
            "subnet service_cluster_ip_range", network=samples.network(existing=subnet)
        )

    def test_a_dns_server_may_not_be_hidden_by_the_clusters_ranges(self):
        self.assertRefused(
            "10.254.0.53", network=samples.network(dns_nameservers=(IPv4Address("10.254.0.53"),))
        )

    def test_the_ranges_must_have_room(self):
        self.assertRefused(
            "fixed_subnet_cidr small", {"fixed_subnet_cidr": "10.0.0.0/29"}, workers=4
        )
        self.assertRefused(
            "flannel_network_subnetlen", {"flannel_network_cidr": "10.100.0.0/22"}, workers=4
        )
        self.assertEqual(
            3, samples.spec({"flannel_network_cidr": "10.100.0.0/22"}, workers=3).workers.count
        )

    def test_counts(self):
        self.assertRefused("odd", masters=2)
        self.assertRefused("odd", masters=-1)
        self.assertRefused("400", workers=10**9)

    def test_a_cluster_needs_a_way_out(self):
        self.assertRefused("external", network=samples.network(external_id=None))
        own = cluster.Subnet("s", "n", IPv4Network("192.168.0.0/24"))
        self.assertRefused("Floating", network=samples.network(external_id=None, existing=own))

    def test_the_api_port_must_be_free(self):
        self.assertRefused("apiserver_port", api_port=10250)

    def test_the_dns_address_follows_the_service_range(self):
        self.assertEqual(
            "172.20.0.10",
            str(samples.spec({"service_cluster_ip_range": "172.20.0.0/20"}).dns_address),
        )


class Names(base.BaseTestCase):
    def test_an_ordinary_name_stays_readable(self):
        self.assertEqual("prod-k8s-eu-0123abcd", names.unique("Prod_K8s.EU", "0123ABCD-0000"))

    @samples.seeded(200)
    @given(st.text(max_size=242), st.uuids())
    def test_any_name_gives_a_short_dns_label(self, name, uuid):
        node = names.master(names.unique(name, str(uuid)), 999)
        self.assertRegex(node, r"\A[a-z][a-z0-9-]{0,43}[0-9]\Z")
        self.assertIn(str(uuid)[:8], node)

    @samples.seeded(100)
    @given(st.text(max_size=255))
    def test_any_groups_name_gives_a_label_of_its_own(self, name):
        value = labels_and_taints.value_for(name)
        self.assertEqual(value, labels_and_taints.value(value, "It"))
        self.assertNotEqual(value, labels_and_taints.value_for(name + "!"))
        self.assertEqual("GPU_Pool", labels_and_taints.value_for("GPU_Pool"))


class TemplateFields(base.BaseTestCase):
    def test_what_cannot_be_honoured_is_refused_by_name(self):
        for name, value in (
            ("tls_disabled", True),
            ("network_driver", "calico"),
            ("server_type", "bm"),
        ):
            message = str(self.assertRaises(Refused, template_fields.check, {name: value}))
            self.assertIn(name, message)

    def test_the_clients_defaults_raise_no_warning(self):
        self.assertEqual(
            (), template_fields.check({"docker_storage_driver": "overlay2", "network_driver": None})
        )

    def test_what_has_no_effect_is_warned_about(self):
        self.assertIn("docker_volume_size", template_fields.check({"docker_volume_size": 5})[0])
        self.assertIn("no_proxy", template_fields.check({"no_proxy": "a"})[0])
        self.assertEqual((), template_fields.check({"no_proxy": "a", "http_proxy": "p"}))

    def test_lists_may_have_spaces_and_schemes(self):
        self.assertEqual(2, len(template_fields.dns_nameservers("192.0.2.1, 192.0.2.2,192.0.2.1")))
        self.assertEqual(
            ("reg.example:5000",),
            template_fields.insecure_registries("http://Reg.example:5000/", ""),
        )
        self.assertRaises(Refused, template_fields.insecure_registries, '../"', "")
