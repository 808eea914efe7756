"""Default quotas, and networks, images and logins that real services treat differently."""

import contextlib
import functools
import ipaddress
import json

import openstack
from keystoneauth1 import session
from keystoneauth1.identity import v3

from lab import accounts, catalog, layout
from tests.functional import harness as h
from tests.functional import operator


@functools.cache
def sdk(account=accounts.MEMBER):
    return openstack.connection.Connection(session=h.session(account), interface="public")


@contextlib.contextmanager
def nova_quotas(**limits):
    compute, project = sdk(accounts.ADMIN).compute, h.session().get_project_id()
    path = f"/os-quota-sets/{project}"
    before = compute.get(path, raise_exc=True).json()["quota_set"]

    def put(values):
        compute.put(path, json={"quota_set": {**values, "force": True}}, raise_exc=True)

    with operator.undone_by(put, {name: before[name] for name in limits}):
        put(limits)
        yield


class CloudTest(h.LabTest):
    def cluster(self, name, *options, template=None, nodes=1):
        """It goes at the end of its test, since the default quotas hold only three."""
        cluster = self.create(name, template or h.instant_template(), *options, nodes=nodes)
        self.addCleanup(cluster.delete)
        return cluster

    def assertRefused(self, cluster, *words):
        shown = cluster.expect("CREATE_FAILED")
        self.assertHolds(shown["status_reason"], *words)
        self.assertIsNone(shown["stack_id"])
        self.assertEqual([], h.heat(f"stacks?tags=k8s-containerized-{cluster.uuid}")["stacks"])


class Quotas(CloudTest):
    def test_twelve_workers_are_refused_at_once_by_the_default_quotas(self):
        cluster = self.cluster("too-many", nodes=12)
        self.assertRefused(cluster, "for instances: the limit is 10,", "needs 13.")

    def twelve_workers(self):
        """Returns the cluster and the ID of its workers' server group."""
        self.enterContext(nova_quotas(instances=30, cores=200, ram=500000))
        cluster = self.cluster("twelve", nodes=12)
        stack = cluster.expect("CREATE_COMPLETE")["stack_id"]
        return cluster, h.resources(stack)["server_group_workers"]["physical_resource_id"]

    def test_twelve_workers_need_only_more_instances_cores_and_ram(self):
        cluster, group = self.twelve_workers()
        self.assertEqual(12, len(cluster.workers))
        self.assertEqual(10, len(sdk().compute.get_server_group(group).member_ids))

    @h.slow
    def test_a_group_grows_past_its_server_group(self):
        cluster, group = self.twelve_workers()
        before = cluster.server_ids()
        cluster.resize(13)
        self.assertLess(before.items(), cluster.server_ids().items())
        # A place that has come free is taken again.
        cluster.resize(12, "0")
        cluster.resize(14)
        self.assertEqual(14, len(cluster.workers))
        self.assertEqual(10, len(sdk().compute.get_server_group(group).member_ids))

    def test_a_resize_and_a_node_group_that_do_not_fit_make_nothing(self):
        cluster = self.cluster("full")
        cluster.expect("CREATE_COMPLETE")
        before = h.inventory()
        reason = cluster.resize(11, expect="UPDATE_FAILED")["status_reason"]
        self.assertHolds(reason, "11 nodes failed.", "for instances: the limit is 10,", "needs 10.")
        self.assertEqual(1, cluster.show()["node_count"])

        command = ("nodegroup", "create", cluster.uuid, "more", "--node-count=9")
        cluster.change(*command, expect="UPDATE_FAILED")
        h.eventually("the refusal", lambda: cluster.group("more")["status"] == "CREATE_FAILED")
        self.assertHolds(cluster.group("more")["status_reason"], "for instances", "needs 9.")
        self.assertEqual(before, h.inventory())

    def test_a_member_reads_neutrons_quotas(self):
        network, project = sdk(accounts.ADMIN).network, h.session().get_project_id()
        before = network.get_quota(project).floating_ips
        self.addCleanup(network.update_quota, project, floating_ips=before)
        lowered = {"quota": {"floatingip": 1, "force": True}}
        network.put(f"/quotas/{project}", json=lowered, raise_exc=True)
        self.assertRefused(self.cluster("addresses"), "floating_ips: the limit is 1,", "needs 2.")


class Networks(CloudTest):
    def network(self, cidr, **options):
        api = sdk().network
        network = api.create_network(name="given", **options)
        self.addCleanup(api.delete_network, network)
        return network, api.create_subnet(network_id=network.id, cidr=cidr, ip_version=4)

    def test_a_cluster_boots_beside_an_ipv6_subnet_that_neutron_lists_first(self):
        api = sdk().network
        network, subnet = self.network("203.0.113.0/24", port_security_enabled=True)
        api.update_subnet(subnet, dns_nameservers=[layout.CLOUD_ADDRESS])
        slaac = {"ipv6_address_mode": "slaac", "ipv6_ra_mode": "slaac"}
        api.create_subnet(network_id=network.id, cidr="2001:db8::/64", ip_version=6, **slaac)
        public = api.find_network("public", ignore_missing=False)
        router = api.create_router(external_gateway_info={"network_id": public.id})
        self.addCleanup(api.delete_router, router)
        api.add_interface_to_router(router, subnet.id)
        self.addCleanup(api.remove_interface_from_router, router, subnet.id)

        cluster = self.cluster("dual-stack", f"--fixed-network={network.id}", template="k8s")
        outputs = h.outputs(cluster.expect("CREATE_COMPLETE")["stack_id"])
        for node in (outputs["masters"]["0"], outputs["workers"]["0"]):
            (port,) = api.ports(device_id=node["server"])
            first, second = (ipaddress.ip_address(ip["ip_address"]) for ip in port.fixed_ips)
            self.assertEqual((6, str(second)), (first.version, node["address"]))
        self.assertEqual(list(cluster.servers()), cluster.ready_nodes())

    def test_a_network_without_port_security_is_refused(self):
        network, _ = self.network("10.9.0.0/24", port_security_enabled=False)
        cluster = self.cluster("open", f"--fixed-network={network.id}")
        self.assertRefused(cluster, "port security turned off", network.id)

    def test_a_range_that_overlaps_the_external_one_is_refused(self):
        api = sdk(accounts.ADMIN).network
        public = api.find_network("public", ignore_missing=False)
        (subnet,) = api.subnets(network_id=public.id, ip_version=4)
        cluster = self.cluster("overlap", f"--labels=fixed_subnet_cidr={subnet.cidr}")
        self.assertRefused(cluster, "the external network", subnet.cidr, "overlap")

    @h.slow
    def test_six_dns_servers_give_a_subnet_with_five(self):
        servers = [f"192.0.2.{number}" for number in range(1, 7)]
        template = h.template(f"--dns-nameserver={','.join(servers)}")
        shown = self.cluster("resolvers", template=template, nodes=0).expect("CREATE_COMPLETE")
        subnet = h.resources(shown["stack_id"])["subnet"]["physical_resource_id"]
        self.assertEqual(servers[:5], sdk().network.get_subnet(subnet).dns_nameservers)
        self.assertIn("first 5 DNS servers", shown["status_reason"])


class LoadBalancers(CloudTest):
    def setUp(self):
        super().setUp()
        h.need("octavia")

    @h.slow
    def test_the_allowed_ranges_may_hold_the_nodes_own(self):
        labels = "--labels=fixed_subnet_cidr=10.0.0.0/24,master_lb_allowed_cidrs=10.0.0.0/24"
        cluster = self.cluster("own-range", "--master-lb-enabled", labels, nodes=0)
        made = h.resources(cluster.expect("CREATE_COMPLETE")["stack_id"])
        listener = sdk().load_balancer.get_listener(made["api_listener"]["physical_resource_id"])
        self.assertEqual(["10.0.0.0/24"], listener.allowed_cidrs)

    def test_a_provider_that_the_cloud_lacks_is_refused(self):
        cluster = self.cluster("vendor", "--master-lb-enabled", "--labels=octavia_provider=acme")
        self.assertRefused(cluster, "octavia_provider is acme", "amphora")


class Requests(CloudTest):
    @h.slow
    def test_a_hidden_image_serves_a_create_and_a_resize(self):
        template, images = h.instant_template(), sdk(accounts.ADMIN).image
        image = images.find_image("instant", ignore_missing=False).id
        cluster = self.cluster("shown", template=template, nodes=0)
        cluster.expect("CREATE_COMPLETE")
        operator.as_admin("image", "set", "--hidden", image)
        self.addCleanup(operator.as_admin, "image", "set", "--unhidden", image)
        hidden = self.cluster("hidden", template=template, nodes=0)
        self.assertEqual(1, len(cluster.resize(1)["node_addresses"]))
        hidden.expect("CREATE_COMPLETE")

    @h.slow
    def test_a_worker_is_replaced_with_the_longest_timeout_and_a_longer_is_refused(self):
        self.assertRefused(self.cluster("longer", "--timeout=721"), "721", "at most 720")
        cluster = self.cluster("longest", "--timeout=720")
        cluster.expect("CREATE_COMPLETE")
        cluster.resize(1, "0")
        self.assertEqual(["1"], [name[-1] for name in cluster.workers])

    @h.slow
    def test_a_delete_takes_the_ports_of_workers_that_were_deleted_in_nova(self):
        before = h.inventory()
        cluster = self.cluster("lost", "--floating-ip-disabled")
        cluster.expect("CREATE_COMPLETE")
        h.openstack("server", "delete", "--wait", *cluster.workers)
        # The first worker leaves its stack in this resize, and its successor only in the delete.
        cluster.resize(1)
        h.openstack("server", "delete", "--wait", *cluster.workers)
        cluster.delete()
        self.assertEqual(before, h.inventory())

    def test_an_unrestricted_application_credential_is_told_that_it_gets_no_trust(self):
        identity, user = sdk().identity, h.session().get_user_id()
        made = identity.create_application_credential(user, "unrestricted", unrestricted=True)
        self.addCleanup(identity.delete_application_credential, user, made)
        login = v3.ApplicationCredential(
            f"{layout.KEYSTONE}/v3",
            application_credential_id=made.id,
            application_credential_secret=made.secret,
        )
        request = {"name": "delegated", "cluster_template_id": h.instant_template()}
        caller = session.Session(login, verify=catalog.ca_file() or True)
        answer = caller.post(f"{layout.MAGNUM}/v1/clusters", json=request)
        cluster = h.Cluster.existing(answer.json()["uuid"])
        self.addCleanup(cluster.delete)
        self.assertRefused(cluster, "application credential", "no trust")

    @h.slow
    def test_an_admin_deletes_a_tenants_cluster_and_cannot_harm_it_otherwise(self):
        before = h.inventory()
        cluster = self.cluster("tenants")
        cluster.expect("CREATE_COMPLETE")
        servers, admin = cluster.server_ids(), h.session(accounts.ADMIN)
        headers = {"OpenStack-API-Version": "container-infra latest"}

        upgrade = {"cluster_template": cluster.show()["cluster_template_id"], "max_batch_size": 1}
        url = f"{cluster.url}/actions/upgrade"
        answer = admin.post(url, json=upgrade, headers=headers, raise_exc=False)
        self.assertEqual(400, answer.status_code)
        self.assertIn("own project", json.dumps(answer.json()))
        self.assertEqual("CREATE_COMPLETE", cluster.show()["status"])

        patch = [{"op": "replace", "path": "/node_count", "value": 3}]
        admin.patch(cluster.url, json=patch, headers=headers)
        h.eventually("the update to end", lambda: cluster.show()["status"] == "UPDATE_COMPLETE")
        shown = cluster.show()
        self.assertHolds(shown["status_reason"], "The update was refused.", "own project")
        self.assertEqual((1, servers), (shown["node_count"], cluster.server_ids()))

        admin.delete(cluster.url)
        h.eventually("the cluster to go", lambda: cluster.show() is None, 240)
        self.assertEqual(before, h.inventory())
