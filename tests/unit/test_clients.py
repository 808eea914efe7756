"""The clients, with the openstacksdk that is installed. tools/test runs this with each Magnum."""

import gc
import logging
import weakref
from unittest import mock

from oslo_config import fixture as config

from k8s_containerized_driver import conf
from k8s_containerized_driver.cli.preflight import host_images
from k8s_containerized_driver.clients import magnum_api
from k8s_containerized_driver.clients.cloud import Cloud
from k8s_containerized_driver.errors import DriverError, Forbidden, Refused
from k8s_containerized_driver.operations.support import load_balancers, networks
from k8s_containerized_driver.spec import cluster
from tests.unit import samples
from tests.unit.fake_clock import FakeClock
from tests.unit.fake_cloud import PROJECT, CloudTest

NEUTRON, OCTAVIA = "/network/v2.0", "/octavia/v2.0/lbaas"


def image(image_id, name, **fields):
    ours = {"os_distro": "k8s-containerized", "magnum_driver": conf.DRIVER}
    shown = {"status": "active", "visibility": "public", "os_hidden": False}
    return {"id": image_id, "name": name, **ours, **shown, **fields}


class Images(CloudTest):
    def upload(self, *images):
        self.listing("/image/v2/images", "images", *images)
        page = self.answers["GET /image/v2/images"]
        self.answers["GET /image/v2/images"] = lambda query: page({"os_hidden": "False", **query})

    def test_a_hidden_image_is_found_by_name_unless_a_shown_one_has_the_name(self):
        hidden = [image(name, name, os_hidden=True) for name in ("old", "node")]
        self.upload(*hidden, image("new", "node"))
        self.assertEqual("old", self.cloud.glance.bootable("old").id)
        self.assertEqual("new", self.cloud.glance.bootable("node").id)

    def test_one_that_cannot_be_used_is_refused_with_the_cause(self):
        self.upload(image("1", "two"), image("2", "two"), image("3", "off", status="deactivated"))
        for name, cause in (("two", "give the ID"), ("off", "deactivated"), ("no", "not found")):
            self.assertIn(cause, self.refusal(Refused, self.cloud.glance.bootable, name))

    def test_check_reads_every_page_and_the_hidden_images(self):
        self.upload(
            image("1", "good"),
            image("2", "other", os_distro="debian", magnum_driver=""),
            image("3", "last", magnum_driver=""),
            image("4", "hidden", os_distro="debian", os_hidden=True),
        )
        last, hidden = (each.text for each in host_images.properties(self.cloud, []))
        self.assertRegex(last, "give last .* magnum_driver is not set")
        self.assertRegex(hidden, "give hidden .* os_distro is debian")


class Networks(CloudTest):
    def setUp(self):
        super().setUp()
        self.listing(
            f"{NEUTRON}/networks",
            "networks",
            {"id": "own", "name": "public", "router:external": False},
            {"id": "external", "name": "public", "router:external": True},
        )
        self.listing(
            f"{NEUTRON}/subnets",
            "subnets",
            {"id": "six", "network_id": "own", "ip_version": 6, "cidr": "2001:db8::/64"},
            {"id": "four", "network_id": "own", "ip_version": 4, "cidr": "203.0.113.0/24"},
            {"id": "a", "network_id": "external", "ip_version": 4, "cidr": "192.0.2.0/24"},
            {"id": "b", "network_id": "external", "ip_version": 4, "cidr": "10.0.0.0/16"},
        )

    def test_only_an_external_network_is_taken_for_one(self):
        find = self.cloud.neutron.external_network_id
        self.assertEqual(["external"] * 2, [find("public"), find("external")])
        self.assertIn("not found", self.refusal(Refused, find, "own"))

    def test_the_one_ipv4_subnet_is_chosen(self):
        find = self.cloud.neutron.subnet
        self.assertEqual("four", find("own", None).id)
        for names, cause in (
            (("own", "six"), "is IPv6"),
            (("own", "a"), "not found on that network"),
            (("external", None), "2 IPv4 subnets"),
            (("public", None), "2 networks named public"),
        ):
            self.assertIn(cause, self.refusal(Refused, find, *names))

    def test_a_new_subnet_may_not_overlap_any_external_one(self):
        said = self.refusal(Refused, networks.check, self.cloud, samples.spec())
        self.assertRegex(said, r"fixed_subnet_cidr \(10.0.0.0/24\).*\(10.0.0.0/16\) overlap")
        networks.check(self.cloud, samples.spec({"fixed_subnet_cidr": "10.1.0.0/24"}))

    def test_port_security_must_be_on_where_neutron_has_the_switch(self):
        subnet = cluster.Subnet("four", "own", samples.spec().node_range)
        spec = samples.spec(network=samples.network(existing=subnet))
        self.answers[f"GET {NEUTRON}/networks/own"] = {"network": {"id": "own"}}
        self.answers[f"GET {NEUTRON}/extensions"] = {"extensions": []}
        networks.check(self.cloud, spec)
        self.answers[f"GET {NEUTRON}/extensions"] = {"extensions": [{"alias": "port-security"}]}
        self.answers[f"GET {NEUTRON}/networks/own"]["network"]["port_security_enabled"] = False
        said = self.refusal(Refused, networks.check, self.cloud, spec)
        self.assertIn("--enable-port-security own", said)

    def test_ports_that_block_a_delete_are_found_but_not_neutrons_own(self):
        def port(name, subnet, groups=(), owner=""):
            fields = {"fixed_ips": [{"subnet_id": subnet}], "security_groups": groups}
            return {"id": name, "project_id": PROJECT, "device_owner": owner, **fields}

        ports = port("a", "s"), port("b", "x", ["g"]), port("c", "s", owner="network:dhcp")
        self.listing(f"{NEUTRON}/ports", "ports", *ports, port("d", "x"))
        self.assertEqual(["a", "b"], self.cloud.neutron.ports_using(PROJECT, {"s", "g"}))


class LoadBalancers(CloudTest):
    CLUSTER = mock.Mock(uuid="c", project_id=PROJECT)

    def delete(self, status):
        def record(name, description):
            fields = {"provisioning_status": status, "vip_port_id": "port", "port_id": "port"}
            return {"id": name, "project_id": PROJECT, "description": description, **fields}

        mark = "Kubernetes external service a/b from cluster c"
        balancers = record("other", "Mine"), record("lb", mark)
        self.listing(f"{OCTAVIA}/loadbalancers", "loadbalancers", *balancers)
        addresses = record("brought", None), record("made", f"Floating IP for {mark}")
        self.listing(f"{NEUTRON}/floatingips", "floatingips", *addresses)
        self.answers[f"DELETE {OCTAVIA}/loadbalancers/lb"] = (409, {})
        # The time runs out after the first attempt.
        self.useFixture(FakeClock())
        self.useFixture(config.Config(magnum_api.CONF)).config(
            group="cluster", pre_delete_lb_timeout=-1
        )
        said = self.refusal(DriverError, load_balancers.delete, self.cloud, self.CLUSTER)
        self.assertIn(f"lb of this cluster, which is {status}", said)
        return [each for each in self.requests if each[0].startswith("DELETE")]

    def test_only_what_the_controller_made_is_deleted(self):
        self.assertEqual(
            [
                (f"DELETE {NEUTRON}/floatingips/made", {}),
                (f"DELETE {OCTAVIA}/loadbalancers/lb", {"cascade": "True"}),
            ],
            self.delete("ACTIVE"),
        )

    def test_one_that_stays_pending_is_named_and_not_touched(self):
        self.assertEqual([], self.delete("PENDING_UPDATE"))


class Calls(CloudTest):
    def test_an_endpoint_that_is_not_the_service_is_told_from_one_that_refuses(self):
        for answer, lists in (({"networks": []}, True), ({}, False), ((404, {}), False)):
            self.answers[f"GET {NEUTRON}/networks"] = answer
            self.assertEqual(lists, self.cloud.lists("network", "networks"))
        self.answers[f"GET {NEUTRON}/networks"] = (403, {})
        self.assertRaises(Forbidden, self.cloud.lists, "network", "networks")

    def test_a_keypair_gives_its_key_without_the_comment(self):
        keypair = {"name": "mine", "public_key": "ssh-ed25519 AAAA me@home"}
        self.answers["GET /compute/v2.1/os-keypairs/mine"] = {"keypair": keypair}
        self.assertEqual(("ssh-ed25519 AAAA",), self.cloud.nova.ssh_keys("mine"))
        self.assertIn("no keypair named x", self.refusal(Refused, self.cloud.nova.ssh_keys, "x"))

    def test_the_user_data_that_nova_shows_an_admin_is_not_logged(self):
        server = {"id": "1", "status": "ACTIVE", "OS-EXT-SRV-ATTR:user_data": "the-keys"}
        self.answers["GET /compute/v2.1/servers/detail"] = {"servers": [server]}
        with self.assertLogs("keystoneauth.session", logging.DEBUG) as logs:
            self.assertEqual(["1"], list(self.cloud.nova.server_states(["1", "2"], "a")))
        self.assertNotIn("the-keys", str(logs.output))

    def test_a_connection_does_not_outlive_its_request(self):
        connection = weakref.ref(Cloud(self.session)._sdk)
        gc.collect()
        self.assertIsNone(connection())
