"""A service that answers wrongly must not make live servers look lost."""

from unittest import mock

from k8s_containerized_driver.clients import inventory
from k8s_containerized_driver.clients.heat import Resource
from k8s_containerized_driver.errors import DriverError, Refused
from k8s_containerized_driver.operations import rollout
from k8s_containerized_driver.rendering.stacks import member_list
from k8s_containerized_driver.spec.membership import Build
from tests.unit import samples
from tests.unit.fake_cloud import CloudTest

SERVER = "0123abcd-0000-4000-8000-000000000001"


class Workers(CloudTest):
    def setUp(self):
        super().setUp()
        self.stack = mock.Mock(is_busy=False)
        self.stack.name = "c"
        self.heat = mock.Mock()
        self.heat.files.return_value = {member_list.FILE: samples.stack().files[member_list.FILE]}
        self.heat.resources.side_effect = lambda stack: [
            Resource(name, "", "id", "CREATE_COMPLETE", "")
            for name in (["kube_minions"] if stack is self.stack else ["gate", "0", "1"])
        ]
        self.heat.outputs.return_value = {"refs_map": {"0": SERVER, "1": "arn:openstack:heat"}}

    def lost(self):
        return [each.lost for each in inventory.workers(self.heat, self.cloud, self.stack).members]

    def test_only_a_server_that_a_working_nova_denies_is_lost(self):
        self.assertRaises(DriverError, self.lost)
        self.answers["GET /compute/v2.1/servers/detail"] = {"servers": []}
        self.assertEqual([True, False], self.lost())

    def test_a_stack_that_heat_does_not_show_is_an_error(self):
        self.answers["GET /compute/v2.1/servers/detail"] = {"servers": []}
        self.heat.get.return_value = None
        self.assertRaises(DriverError, self.lost)


class Builds(CloudTest):
    def test_an_update_is_refused_if_a_kept_workers_flavor_is_gone(self):
        operation, stack = mock.Mock(), mock.Mock()
        stack.name, operation.cloud.nova = "c", self.cloud.nova
        check = (
            rollout.check_builds,
            operation,
            stack,
            {"resources": {}},
            [],
            {3: Build("i", "f")},
        )
        self.answers["GET /compute/v2.1/flavors/detail"] = {"flavors": []}
        self.assertIn("The flavor f, which c-node-3 was", str(self.assertRaises(Refused, *check)))
