"""Templates and labels stay within what Heat, Neutron and Octavia's providers accept."""

import dataclasses
import json
from unittest import mock

from oslotest import base

from k8s_containerized_driver.clients import magnum_api
from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.operations import resize, rollout, update
from k8s_containerized_driver.rendering.stacks import firewall, ports
from k8s_containerized_driver.spec import label_parsing, octavia_providers
from k8s_containerized_driver.status import decide, report
from k8s_containerized_driver.status.observation import GroupSeen, Observation, StackSeen
from tests.unit import planning, samples
from tests.unit.fake_database import FakeDatabase

ALLOWED = {"master_lb_allowed_cidrs": "10.0.0.0/24,192.0.2.0/24"}


def resolved(value, fixed_ips):
    """Evaluate the three functions that ports.address uses, as Heat does."""
    if isinstance(value, list):
        return [resolved(each, fixed_ips) for each in value]
    if not isinstance(value, dict):
        return value
    ((name, arguments),) = value.items()
    first, second, *index = resolved(arguments, fixed_ips)
    if name == "list_join":
        parts = (p if isinstance(p, str) else json.dumps(p, sort_keys=True) for p in second or ())
        return first.join(parts)
    return fixed_ips if name == "get_attr" else second.split(first)[index[0]]


class Addresses(base.BaseTestCase):
    def test_the_address_on_the_chosen_subnet_is_taken_wherever_it_is_listed(self):
        four = {"subnet_id": "chosen", "ip_address": "203.0.113.5"}
        six = {"subnet_id": "slaac", "ip_address": "2001:db8::5"}
        function = ports.address("port", "chosen")
        for listed in ([four], [six, four], [four, six], [six, four, six]):
            self.assertEqual("203.0.113.5", resolved(function, listed))
        self.assertEqual("", resolved(function, None))

    def test_no_template_takes_an_address_by_its_place(self):
        stack = samples.stack(masters=3, load_balancer=True)
        for text in (stack.template, *stack.files.values()):
            self.assertNotRegex(text, r'fixed_ips"?, \d')


class LoadBalancers(base.BaseTestCase):
    def provider(self, offered, **labels):
        parsed = label_parsing.parse({f"octavia_{name}": text for name, text in labels.items()})
        return octavia_providers.resolve(parsed.labels, offered).octavia_provider

    def test_the_nodes_range_is_allowed_only_once(self):
        rules = firewall.groups(samples.spec(ALLOWED, load_balancer=True))["masters"]
        ranges = [each["remote_ip_prefix"] for each in rules if "remote_ip_prefix" in each]
        self.assertEqual(["10.0.0.0/24", "192.0.2.0/24"], ranges)

    def test_with_ovn_only_the_security_group_has_the_allowed_ranges(self):
        for provider, on_listener in (("ovn", False), ("amphora", True), ("F5", True)):
            stack = samples.stack(ALLOWED | {"octavia_provider": provider}, load_balancer=True)
            resources = samples.load(stack.template)["resources"]
            self.assertEqual(
                on_listener, "allowed_cidrs" in resources["api_listener"]["properties"]
            )
            self.assertIn("192.0.2.0/24", str(resources["secgroup_masters"]))
            self.assertNotIn("0.0.0.0/0", str(resources["secgroup_masters"]))

    def test_any_provider_that_the_cloud_has_is_taken(self):
        self.assertEqual("F5", self.provider(["amphora", "F5"], provider="F5"))
        self.assertEqual("F5", self.provider([], provider="F5", lb_algorithm="source_ip_port"))
        self.assertEqual("ovn", self.provider(["ovn"]))
        self.assertIsNone(self.provider(["amphora", "ovn"], lb_algorithm="round_robin"))
        both = {"provider": "ovn", "lb_algorithm": "source_ip_port"}
        self.assertEqual("ovn", self.provider(["amphora", "ovn"], **both))

    def test_what_the_provider_lacks_is_refused(self):
        for offered, labels, cause in (
            (["amphora"], {"provider": "ovn"}, "Octavia has only amphora"),
            ([], {"provider": "ovn", "lb_algorithm": "round_robin"}, "has only source_ip_port"),
            (["amphora", "octavia"], {"lb_algorithm": "source_ip_port"}, "has only round_robin"),
            (["amphora", "ovn"], {"lb_algorithm": "source_ip_port"}, "octavia_provider: ovn."),
        ):
            self.assertIn(cause, str(self.assertRaises(Refused, self.provider, offered, **labels)))


class Timeouts(base.BaseTestCase):
    def test_one_that_heat_would_refuse_is_refused(self):
        error = self.assertRaises(Refused, samples.spec, timeout_minutes=721)
        self.assertIn("at most 720", str(error))

    @mock.patch.object(rollout.quotas, "fit_workers", lambda _, spec, *__: spec)
    def test_the_time_for_a_drain_does_not_take_a_replacement_past_heats_limit(self):
        operation, stack = mock.Mock(), planning.created()
        operation.cloud.token.username = "demo"
        operation.cloud.glance.bootable.return_value = mock.Mock(id="image", os_distro="")
        change = resize.Change(2, {"test-0123abcd-node-0"})
        for asked, given in ((60, 67), (720, 720)):
            plan = planning.resize_plan(planning.record(timeout_minutes=asked), change)
            spec = rollout._fit_servers(operation, plan, plan.servers, stack, mock.Mock())
            update = planning.rendered(dataclasses.replace(plan, spec=spec), stack)
            wait = planning.template(update)["resources"]["job_r1_join"]
            self.assertEqual(given * 60, wait["properties"]["timeout"])


class AnAdminsUpdate(base.BaseTestCase):
    @mock.patch.object(magnum_api, "session")
    def test_it_calls_no_service_and_leaves_a_complete_cluster_that_says_why(self, session):
        record = planning.record()
        group = mock.Mock(uuid=planning.WORKERS, node_count=9, status="CREATE_COMPLETE")
        cluster = mock.Mock(uuid=record.cluster.uuid, project_id="tenant", status="CREATE_COMPLETE")
        cluster.default_ng_worker, cluster.nodegroups = group, [group]
        database = self.useFixture(FakeDatabase(cluster))
        update.update(mock.Mock(project_id="admin"), cluster)
        session.assert_not_called()

        stack = StackSeen("id", "CREATE", "COMPLETE")
        seen = {"has_stack_id": True, "is_recent": True, "stack": stack, "addresses": []}
        groups = [
            GroupSeen(each.uuid, each.name, True, status, None, count, record=each, **seen)
            for each, status, count in (
                (record.masters, "CREATE_COMPLETE", 1),
                (record.default_workers, "UPDATE_IN_PROGRESS", 9),
            )
        ]
        shown = decide.decide(Observation(cluster.status, database.queue(), 0, groups, main=stack))
        self.assertEqual("UPDATE_COMPLETE", shown.cluster.name)
        self.assertRegex(shown.cluster.reason, "update was refused.*own project")

        row = mock.MagicMock()
        report._write_group(cluster, row, groups[1], shown.groups[group.uuid])
        row.__setitem__.assert_any_call("node_count", 2)
