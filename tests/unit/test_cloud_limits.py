"""Templates and labels stay within what Heat, Neutron and Octavia's providers accept."""

import json
from unittest import mock

from oslotest import base

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.operations import handover, outcomes, resize, status
from k8s_containerized_driver.rendering import records
from k8s_containerized_driver.rendering.stacks import firewall, group_stack, ports
from k8s_containerized_driver.spec import label_parsing, octavia_providers
from tests.unit import samples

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

    @mock.patch.object(resize.magnum_api, "authorities", lambda *_: samples.authorities())
    @mock.patch.object(resize.describe, "with_image", lambda _, spec: spec)
    @mock.patch.object(resize.describe, "definition", lambda _: samples.DEFINITION)
    def test_the_time_for_a_drain_does_not_take_a_replacement_past_heats_limit(self):
        change = group_stack.Change(records.GroupState(1, 1), [], {}, {}, drain=True, sync=True)
        for asked, given in ((60, 66), (720, 720)):
            spec, existing = samples.spec(timeout_minutes=asked), mock.Mock(listed={})
            (new,) = resize._with_newborn(mock.Mock(), spec, change, range(1), existing).members
            self.assertEqual(given * 60, new.properties["timeout"])


class AnAdminsUpdate(base.BaseTestCase):
    @mock.patch.object(resize.handover, "Request")
    def test_it_leaves_the_count_and_a_complete_cluster_that_says_why(self, request):
        heat = request.return_value.heat
        heat.get.return_value.parameters = samples.stack().parameters | {"format_version": "1"}
        group = mock.Mock(node_count=9, status="CREATE_COMPLETE", role="worker")
        cluster = mock.Mock(project_id="tenant", default_ng_worker=group)
        resize.update(mock.Mock(project_id="admin"), cluster)
        self.assertEqual(2, group.node_count)
        self.assertEqual(["get"], [call[0] for call in heat.method_calls])

        found = {group.uuid: outcomes.Outcome(group.status, group.status_reason)}
        shown = status._overall(cluster, "UPDATE", [group], found)
        self.assertEqual("UPDATE_COMPLETE", shown.status)
        self.assertRegex(shown.reason, "update to 9 nodes was refused.*own project")

    @mock.patch.object(handover, "magnum_api")
    @mock.patch.object(handover, "Heat", mock.Mock())
    def test_a_later_request_for_another_group_clears_the_note(self, magnum_api):
        noted, failed, other = groups = [
            mock.Mock(status=state, status_reason="Because.")
            for state in ("CREATE_COMPLETE", "UPDATE_FAILED", "UPDATE_COMPLETE")
        ]
        magnum_api.stored_group.side_effect = lambda _, group: group
        with handover.Request(mock.Mock(), mock.Mock(nodegroups=groups), [other]).announced():
            self.assertTrue(handover.is_waiting(other))
        self.assertEqual((None, "Because."), (noted.status_reason, failed.status_reason))
        noted.save.assert_called_once_with()
