"""What a request needs of each quota, and what becomes of one that does not fit."""

import dataclasses
import itertools
from collections import Counter
from unittest import mock

from magnum import objects
from oslotest import base

from k8s_containerized_driver.clients import magnum_api
from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.operations import create, resize, rollout
from k8s_containerized_driver.operations.support import describe, quotas
from k8s_containerized_driver.rendering.stacks import gate, group_stack, member_list, usage
from k8s_containerized_driver.spec import cluster
from k8s_containerized_driver.spec.plan import Servers
from k8s_containerized_driver.spec.quotas import Flavor
from lab import layout
from tests.unit import planning, samples
from tests.unit.fake_cloud import PROJECT, CloudTest
from tests.unit.fake_database import FakeDatabase

FLAVORS = {"big": Flavor(4, 8192), "small": Flavor(1, 2048)}
VOLUMES = {"boot_volume_size": "20", "etcd_volume_size": "5", "etcd_volume_type": "fast"}
# The quotas of which each resource takes one. A type that is missing here fails the tests.
TAKES = {
    "OS::Nova::Server": ["instances"],
    "OS::Nova::ServerGroup": ["server_groups"],
    "OS::Neutron::Net": ["networks"],
    "OS::Neutron::Subnet": ["subnets"],
    "OS::Neutron::Router": ["routers"],
    "OS::Neutron::RouterInterface": ["ports"],
    "OS::Neutron::Port": ["ports"],
    "OS::Neutron::FloatingIP": ["floating_ips"],
    "OS::Neutron::SecurityGroup": ["security_groups"],
    "OS::Cinder::Volume": ["volumes"],
    "OS::Octavia::LoadBalancer": ["load_balancers", "ports"],
    "OS::Octavia::Listener": ["listeners"],
    "OS::Octavia::Pool": ["pools"],
    "OS::Octavia::HealthMonitor": ["health_monitors"],
    "OS::Octavia::PoolMember": ["members"],
}


def counted(text, files, flavor=None):
    found = Counter()
    for resource in samples.load(text)["resources"].values():
        kind, given = resource["type"], resource.get("properties", {})
        if kind in files:
            found += counted(files[kind], files, given.get("flavor"))
        elif not kind.startswith("OS::Heat::"):
            found += Counter(TAKES[kind])
        if kind == "OS::Nova::Server":
            size = FLAVORS[flavor or gate.value_of(given["flavor"])]
            inline = sum("subnet" in each for each in given["networks"])
            found += Counter(cores=size.cores, ram=size.ram, ports=inline)
        if kind == "OS::Neutron::SecurityGroup":
            found["security_group_rules"] += len(given["rules"]) + 2
        if kind == "OS::Cinder::Volume":
            found["gigabytes"] += given["size"]
            if name := given.get("volume_type"):
                found += {f"volumes_{name}": 1, f"gigabytes_{name}": given["size"]}
    return found


def field(row, name):
    """Magnum's objects also give their fields by subscript."""
    return getattr(row, name)


def in_server_group(spec, count):
    authority, indexes = samples.authorities().kubernetes, range(50, 50 + count)
    added = member_list.new_members(spec, samples.DEFINITION, authority, indexes, samples.NOW)
    return [each.properties.get("in_server_group", True) for each in added.members]


class Usage(base.BaseTestCase):
    def assertCounts(self, needs, stack):
        del needs["per_volume_gigabytes"]
        self.assertEqual(dict(counted(stack.template, stack.files)), dict(needs))

    def test_a_clusters_needs_are_those_of_its_templates(self):
        subnet = cluster.Subnet("subnet", "network", samples.spec().node_range)
        private = samples.network(floating_ips=False)
        api = {"master_lb_floating_ip_enabled": "true", "master_lb_allowed_cidrs": "192.0.2.1"}
        for (labels, changes), load_balancer in itertools.product(
            (
                ({}, {"workers": 0}),
                (VOLUMES, {"masters": 3, "ssh_keys": ("key",)}),
                (api, {"masters": 3, "network": private}),
                ({}, {"network": dataclasses.replace(private, existing=subnet)}),
            ),
            (False, True),
        ):
            spec = samples.spec(labels, load_balancer=load_balancer, **changes)
            stack = samples.stack(labels, load_balancer=load_balancer, **changes)
            self.assertCounts(usage.of_cluster(spec, FLAVORS), stack)

    def test_a_node_groups_needs_are_those_of_its_templates(self):
        spec = samples.spec(VOLUMES | {"boot_volume_type": "slow"}, workers=3)
        stack = group_stack.new(
            spec,
            samples.DEFINITION,
            samples.authorities(),
            samples.NOW,
            "",
            Servers(range(3)),
            spec.worker_prefix,
            {},
        )
        self.assertCounts(usage.of_group(spec, FLAVORS), stack)

    def test_the_manuals_table_has_every_quota_and_its_example_is_true(self):
        hard = samples.site(affinity_policy="anti-affinity")
        every = usage.of_cluster(samples.spec(VOLUMES, load_balancer=True, site=hard), FLAVORS)
        example = usage.of_cluster(samples.spec(), dict.fromkeys(FLAVORS, FLAVORS["small"]))
        table = (layout.CHECKOUT / "docs/quotas.rst").read_text().split("\n\nA full")[0]
        rows = [row.split("\n     - ") for row in table.split("   * - ``")[1:]]
        self.assertEqual(
            {name: example[name] for name in every if not name.endswith("_fast")},
            {row[0].rstrip("`"): int(row[-1]) for row in rows},
        )


class Fit(CloudTest):
    def setUp(self):
        super().setUp()
        self.nova = {
            **{"maxTotalInstances": 10, "maxTotalCores": 20, "maxTotalRAMSize": 51200},
            **{"totalInstancesUsed": 1, "totalCoresUsed": 0, "totalRAMUsed": 0},
            **{"maxServerGroups": 10, "totalServerGroupsUsed": 0, "maxServerGroupMembers": 10},
        }
        self.answers["GET /compute/v2.1/limits"] = {"limits": {"absolute": self.nova}}
        for name, each in FLAVORS.items():
            flavor = {"id": name, "vcpus": each.cores, "ram": each.ram}
            self.answers[f"GET /compute/v2.1/flavors/{name}"] = {"flavor": flavor}
        group = {"id": "group", "members": list("12345678")}
        self.answers["GET /compute/v2.1/os-server-groups/group"] = {"server_group": group}
        self.servers = [{"id": name, "user_id": self.token.user_id} for name in "123456789"]
        self.answers["GET /compute/v2.1/servers/detail"] = {"servers": self.servers}

    def raise_novas(self):
        self.nova |= {"maxTotalInstances": 200, "maxTotalCores": -1, "maxTotalRAMSize": -1}

    def refused(self, *arguments, **changes):
        spec = samples.spec(*arguments, **changes)
        return self.refusal(Refused, quotas.fit_cluster, self.cloud, spec)

    def test_the_last_server_fits_and_one_more_is_refused(self):
        quotas.fit_cluster(self.cloud, samples.spec(workers=8))
        self.assertEqual(
            "Quota exceeded for instances: the limit is 10, with 1 in use, and this request "
            f"needs 10. {quotas.REMEDY}",
            self.refused(workers=9),
        )

    def test_every_services_quotas_are_named_at_once(self):
        self.answers[f"GET /network/v2.0/quotas/{PROJECT}/details"] = {
            "quota": {
                "floatingip": {"limit": 50, "used": 39, "reserved": 1},
                "security_group": {"limit": 3, "used": 0, "reserved": 0},
                "port": {"limit": -1, "used": 900, "reserved": 0},
            }
        }
        limits = {"volumes": 10, "gigabytes": -1, "gigabytes_fast": 4, "per_volume_gigabytes": 19}
        cinder = {k: {"limit": limit, "in_use": 0, "reserved": 0} for k, limit in limits.items()}
        self.answers[f"GET /volume/v3/{PROJECT}/os-quota-sets/{PROJECT}"] = {"quota_set": cinder}
        octavia = {"load_balancer": 1, "member": 2, "listener": -1, "pool": 2}
        self.answers[f"GET /octavia/v2.0/lbaas/quotas/{PROJECT}"] = {"quota": octavia}
        theirs = {"id": "1", "project_id": PROJECT, "members": [{"id": "a"}, {"id": "b"}]}
        for kind in ("loadbalancers", "pools"):
            self.listing(f"/octavia/v2.0/lbaas/{kind}", kind, theirs)
        said = self.refused(VOLUMES, workers=24, load_balancer=True)
        self.assertEqual(
            {
                *("instances", "cores", "ram", "floating_ips", "security_groups", "volumes"),
                *("gigabytes_fast", "per_volume_gigabytes", "load_balancers", "members"),
            },
            {part.partition(":")[0] for part in said.split("Quota exceeded for ")[1:]},
        )
        self.assertIn(
            "the limit is 51200 MiB, with 0 MiB in use, and this request needs 57344", said
        )
        self.assertIn(
            "floating_ips: the limit is 50, with 40 in use, and this request needs 26", said
        )

    def test_quotas_that_cannot_be_read_stop_nothing(self):
        self.answers["GET /compute/v2.1/limits"] = (403, {})
        spec = samples.spec(VOLUMES, workers=100, load_balancer=True)
        self.assertEqual(10, quotas.fit_cluster(self.cloud, spec).server_group_room)
        self.assertEqual(
            0, quotas.fit_workers(self.cloud, spec, 5, "group", quotas.REMEDY).server_group_room
        )

    def test_a_unified_limit_that_is_not_registered_stops_nothing(self):
        self.nova |= {name: 0 for name in self.nova if name.startswith("max")}
        for policy in ("anti-affinity", "soft-anti-affinity"):
            spec = samples.spec(site=samples.site(affinity_policy=policy))
            self.assertIsNone(quotas.fit_cluster(self.cloud, spec).server_group_room)

    def test_another_users_members_count_only_under_a_soft_policy(self):
        self.servers[0]["user_id"] = "another"
        hard = samples.spec(site=samples.site(affinity_policy="anti-affinity"))
        for spec, room in ((hard, 3), (samples.spec(), 2)):
            fitted = quotas.fit_workers(self.cloud, spec, 3, "group", quotas.REMEDY)
            self.assertEqual(room, fitted.server_group_room)

    def test_a_soft_policy_leaves_out_of_the_server_group_what_it_cannot_hold(self):
        self.raise_novas()
        spec = quotas.fit_cluster(self.cloud, samples.spec(workers=100))
        self.assertEqual([True] * 10 + [False] * 90, in_server_group(spec, 100))
        spec = quotas.fit_workers(self.cloud, spec, 3, "group", quotas.REMEDY)
        self.assertEqual([True, True, False], in_server_group(spec, 3))
        self.nova["maxServerGroupMembers"] = -1
        self.assertEqual([True] * 11, in_server_group(quotas.fit_group(self.cloud, spec), 11))

    def test_a_hard_policy_is_never_given_up(self):
        self.raise_novas()
        spec = samples.spec(site=samples.site(affinity_policy="anti-affinity"))
        said = self.refusal(
            Refused, quotas.fit_workers, self.cloud, spec, 3, "group", quotas.REMEDY
        )
        self.assertIn("server_group_members: the limit is 10, with 8 in use", said)
        spec = quotas.fit_server_group(self.cloud, spec, "group")
        self.assertEqual([True] * 3, in_server_group(spec, 3))

    def test_a_replacement_in_a_full_project_is_told_to_shrink_first(self):
        self.nova["totalInstancesUsed"] = 10
        said = self.refusal(
            Refused, quotas.fit_workers, self.cloud, samples.spec(), 1, "group", quotas.REPLACING
        )
        self.assertIn("shrink first", said)

    def test_only_the_autoscalers_resize_goes_to_heat_without_room(self):
        image = {"id": "image", "status": "active", "os_distro": "k8s-containerized"}
        self.answers["GET /image/v2/images/image"] = image
        plan = planning.resize_plan(planning.record(), resize.Change(12))
        operation, workers = mock.Mock(cloud=self.cloud), mock.Mock(server_group_id="group")
        arguments = (operation, plan, plan.servers, samples.stack(), workers)
        self.assertIn("for instances", self.refusal(Refused, rollout._fit_servers, *arguments))
        self.cloud.token["user"]["name"] = f"k8s-containerized-{plan.spec.uuid}-0000"
        self.assertEqual(2, rollout._fit_servers(*arguments).server_group_room)

    def asked_for(self, workers):
        """Return a cluster as Magnum passes it, whose template has six DNS servers."""
        self.answers["GET /image/v2/images/node"] = {"id": "node", "status": "active"}
        external = {"id": "public", "router:external": True}
        self.listing("/network/v2.0/networks", "networks", external)
        self.listing("/network/v2.0/subnets", "subnets")
        template = objects.ClusterTemplate(
            None,
            **dict.fromkeys(("labels", "apiserver_port", "insecure_registry")),
            cluster_distro="k8s-containerized",
            external_network_id="public",
            dns_nameserver=",".join(f"192.0.2.{number}" for number in range(1, 7)),
        )
        fields = {"image_id": "node", "flavor_id": "small", "role": "worker", "is_default": True}
        fields |= {"stack_id": None, "__getitem__": field}
        master, worker = (
            mock.MagicMock(uuid=uuid, node_count=count, **fields)
            for uuid, count in ((planning.MASTERS, 1), (planning.WORKERS, workers))
        )
        asked = mock.Mock(
            **dict.fromkeys(("labels", "fixed_network", "fixed_subnet", "keypair", "stack_id")),
            __getitem__=field,
            uuid=samples.spec().uuid,
            project_id=PROJECT,
            cluster_template=template,
            master_lb_enabled=False,
            floating_ip_enabled=True,
            default_ng_master=master,
            default_ng_worker=worker,
            nodegroups=[master, worker],
        )
        asked.name = "test"
        return asked

    def test_a_create_that_does_not_fit_only_reads(self):
        asked = self.asked_for(12)
        database = self.useFixture(FakeDatabase(asked))
        self.answers["GET /heat/stacks"] = {"stacks": []}
        with (
            mock.patch.object(magnum_api, "session", return_value=self.session),
            mock.patch.object(magnum_api, "authorities"),
        ):
            create.create(mock.Mock(), asked, None)
        (request,) = database.queue().requests
        self.assertIn("instances: the limit is 10", request.failure)
        self.assertEqual([group.uuid for group in asked.nodegroups], request.groups)
        self.assertEqual({"GET"}, {request.split()[0] for request, _ in self.requests})

    def test_a_new_subnet_gets_no_more_dns_servers_than_neutron_takes(self):
        spec, _ = describe.new_cluster(self.cloud, self.asked_for(1), None)
        self.assertEqual(5, len(spec.network.dns_nameservers))
        self.assertIn("Only the template's first 5 DNS servers are used.", spec.warnings)
