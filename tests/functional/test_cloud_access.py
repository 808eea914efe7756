"""The autoscaler, the credential and the load balancers, on servers that answer Heat at once."""

import time

from keystoneauth1 import session
from keystoneauth1.identity import v3

from lab import layout
from tests.functional import cloud_logins, operator
from tests.functional import harness as h
from tests.functional.autoscaler import Autoscaler
from tests.functional.worker_checks import user_data

OCTAVIA = f"{layout.REAL['octavia']}/v2/lbaas"
NEUTRON = f"{layout.REAL['neutron']}/v2.0"


def post(url, kind, **fields):
    return h.session().post(f"{url}/{kind}s", json={kind: fields}).json()[kind]


def wait_for_octavia():
    def is_idle():
        return all(each["provisioning_status"] == "ACTIVE" for each in h.cloud("loadbalancers"))

    h.eventually("Octavia to finish", is_idle)


class CloudAccess(h.LabTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.before = h.inventory()
        labels = "--labels=cloud_provider_enabled=true,auto_scaling_enabled=true,max_node_count=5"
        cls.cluster = cls.create("cloud", h.instant_template(), labels, nodes=2)
        cls.cluster.expect("CREATE_COMPLETE")
        given = user_data(cls.cluster.masters[0])
        cls.controllers, cls.scalers = (
            cloud_logins.parse(text)
            for place in ("cloud", "autoscaler")
            for name, text in given.items()
            if name.endswith(f"kubernetes/{place}/cloud.conf")
        )
        cls.autoscaler = Autoscaler(cls.scalers, cls.cluster.uuid)

    def running(self, part="-node-"):
        return {f"openstack:///{s['id']}": "running" for s in self.cluster.servers(part).values()}

    def scale(self, group, change, *remove, expect="UPDATE_COMPLETE"):
        """It looks at the nodes all the while, as the real one does."""
        before, states = self.cluster.groups(), set()
        self.autoscaler.resize(group, change, *remove)
        h.eventually("Magnum to take the request", lambda: self.cluster.groups() != before)
        while self.cluster.group(group)["status"].endswith("IN_PROGRESS"):
            states |= set(self.autoscaler.nodes(group).values())
            time.sleep(0.3)
        self.cluster.expect(expect)
        return states

    def test_1_each_login_works_in_the_project_with_no_more_than_it_needs(self):
        for config in (self.controllers, self.scalers):
            token = cloud_logins.access(config)
            self.assertEqual(h.session().get_project_id(), token.project_id)
            self.assertEqual({"member", "reader"}, set(token.role_names))
            self.assertNotIn(cloud_logins.secret(config), h.magnum_log())
            worker = "".join(user_data(self.cluster.workers[0]).values())
            self.assertNotIn(cloud_logins.secret(config), worker)

    @h.slow
    def test_2_the_autoscaler_finds_every_node_and_removes_the_one_it_names(self):
        (group,) = (each["uuid"] for each in self.autoscaler.groups().values())
        self.assertEqual(5, self.autoscaler.group(group)["max_node_count"])
        self.assertEqual(self.running(), self.autoscaler.nodes(group))
        self.assertIn("creating", self.scale(group, +1))
        first, *others = self.running()
        self.assertEqual({group}, set(map(self.autoscaler.group_of, [first, *others])))
        self.scale(group, -1, first)
        self.assertEqual(dict.fromkeys(others, "running"), self.autoscaler.nodes(group))
        self.assertEqual(others, list(self.running()))

    @h.slow
    def test_3_it_carries_on_after_a_member_has_resized_and_deleted_a_server(self):
        self.cluster.resize(3)
        # The resize has restarted it.
        type(self).autoscaler = Autoscaler(self.scalers, self.cluster.uuid)
        group = self.autoscaler.groups()["default-worker"]["uuid"]
        first, *others = self.cluster.workers
        h.openstack("server", "delete", "--wait", first)
        self.scale(group, -1, "")
        self.assertEqual(others, self.cluster.workers)
        self.assertEqual(self.running(), self.autoscaler.nodes(group))

    @h.slow
    def test_4_it_takes_back_a_node_that_the_quota_kept_from_being_made(self):
        options = ("--node-count=0", "--max-nodes=2", "--flavor=m1.huge")
        self.cluster.change("nodegroup", "create", self.cluster.uuid, "huge", *options)
        group = self.autoscaler.groups()["huge"]["uuid"]
        self.scale(group, +1, expect="UPDATE_FAILED")
        ((unborn, state),) = self.autoscaler.nodes(group).items()
        self.assertEqual("out of resources", state)
        self.scale(group, -1, unborn)
        self.assertEqual({}, self.autoscaler.nodes(group))
        # The removal did not have to sit out the failed update's wait for that node.
        stack = self.cluster.group(group)["stack_id"]
        events = h.heat(f"stacks/{stack}/events")["events"]
        waits = {e["resource_status"] for e in events if e["resource_name"].endswith("_join")}
        self.assertIn("CREATE_COMPLETE", waits)
        self.assertNotIn("CREATE_FAILED", waits)

    @h.slow
    def test_5_a_create_that_is_refused_leaves_no_login(self):
        labels = "--labels=cinder_csi_enabled=true,auto_scaling_enabled=true"
        with operator.option("magnum", "k8s_containerized", "autoscaler_domain", "none", True):
            cluster = self.create("refused", h.instant_template(), labels)
            self.assertIn("autoscaler_domain", cluster.expect("CREATE_FAILED")["status_reason"])
        self.assertEqual([], cloud_logins.left_in_keystone(cluster))
        cluster.delete()

    @h.slow
    def test_6_a_restricted_application_credential_is_refused_by_name(self):
        users = f"{layout.KEYSTONE}/v3/users/{h.session().get_user_id()}"
        made = post(users, "application_credential", name="mine")
        self.addCleanup(h.session().delete, f"{users}/application_credentials/{made['id']}")
        fields = {f"application_credential_{name}": made[name] for name in ("id", "secret")}
        caller = session.Session(v3.ApplicationCredential(f"{layout.KEYSTONE}/v3", **fields))
        request = {"name": "restricted", "cluster_template_id": h.instant_template()}
        uuid = caller.post(f"{layout.MAGNUM}/v1/clusters", json=request).json()["uuid"]
        self.clusters.append(h.Cluster.existing(uuid))
        reason = self.clusters[-1].expect("CREATE_FAILED")["status_reason"]
        self.assertIn("restricted application credential", reason)
        self.clusters[-1].delete()

    @h.slow
    def test_7_a_foreign_port_that_blocks_a_delete_is_named(self):
        cluster = self.create("blocked", h.instant_template(), nodes=0)
        network = h.resources(cluster.expect("CREATE_COMPLETE")["stack_id"])["network"]
        port = post(NEUTRON, "port", network_id=network["physical_resource_id"])
        h.openstack("coe", "cluster", "delete", cluster.uuid)
        h.eventually("the failure", lambda: cluster.show()["status"] == "DELETE_FAILED", 240)
        self.assertIn(f"ask again: {port['id']}.", cluster.show()["status_reason"])
        h.session().delete(f"{NEUTRON}/ports/{port['id']}")
        cluster.delete()

    def test_9_delete_takes_the_logins_and_only_its_own_load_balancers(self):
        h.need("octavia")
        stack = h.resources(self.cluster.show()["stack_id"])
        (public,) = (each["id"] for each in h.cloud("networks") if each["name"] == "public")
        network = post(NEUTRON, "network", name="elsewhere")
        addresses = {"cidr": "192.168.9.0/24", "ip_version": 4}
        elsewhere = post(NEUTRON, "subnet", network_id=network["id"], **addresses)["id"]
        mark = f"Kubernetes external service default/web from cluster {self.cluster.uuid}"
        own = post(
            OCTAVIA,
            "loadbalancer",
            description=mark,
            vip_subnet_id=stack["subnet"]["physical_resource_id"],
        )
        on_it = {"floating_network_id": public, "port_id": own["vip_port_id"]}
        post(NEUTRON, "floatingip", description=f"Floating IP for {mark}", **on_it)
        others = [
            post(OCTAVIA, "loadbalancer", description=text, vip_subnet_id=elsewhere)["id"]
            for text in ("", f"Like the {mark}", mark[:-1] + "x")
        ]
        wait_for_octavia()
        post(OCTAVIA, "listener", loadbalancer_id=own["id"], protocol="TCP", protocol_port=80)

        self.cluster.delete()
        self.assertCountEqual(others, [each["id"] for each in h.cloud("loadbalancers")])
        self.assertEqual(
            [None] * 2, list(map(cloud_logins.access, (self.controllers, self.scalers)))
        )
        self.assertEqual([], cloud_logins.left_in_keystone(self.cluster))
        for each in others:
            h.session().delete(f"{OCTAVIA}/loadbalancers/{each}")
        wait_for_octavia()
        h.session().delete(f"{NEUTRON}/networks/{network['id']}")
        self.assertEqual(self.before, h.inventory())
