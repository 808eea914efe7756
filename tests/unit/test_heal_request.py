"""The conductor's side of healing."""

from unittest import mock

import fixtures
from oslotest import base

from k8s_containerized_driver import driver
from k8s_containerized_driver.operations import heal, resize
from k8s_containerized_driver.operations.support import logins
from tests.unit import planning, samples
from tests.unit.fake_database import FakeDatabase

NODE = "test-0123abcd-node-1"


class Request(base.BaseTestCase):
    def heal(self, status, node=NODE):
        """Return the changes that a healer's request for 7 nodes leads to, and its warnings."""
        group = mock.Mock(uuid=planning.WORKERS, role="worker")
        cluster = mock.Mock(uuid=samples.spec().uuid, status=status, nodegroups=[group])
        database = self.useFixture(FakeDatabase(mock.Mock(nodegroups=[group])))
        database.cluster.uuid = cluster.uuid
        self.useFixture(
            fixtures.MockPatchObject(heal.running, "wait_for_turn")
        ).mock.return_value = mock.MagicMock(record=planning.record())
        workers = {"stack": mock.Mock(members=planning.members("node", 2))}
        self.useFixture(fixtures.MockPatchObject(heal.running, "workers", return_value=workers))
        self.useFixture(fixtures.MockPatch(f"{driver.magnum_api.__name__}.session"))
        self.useFixture(fixtures.MockPatch(f"{driver.magnum_api.__name__}.heat"))
        change = self.useFixture(fixtures.MockPatchObject(resize, "change_group")).mock
        context = mock.Mock(user_name=f"{logins.new_name(cluster.uuid)}-{logins.HEALER}")
        driver.Driver().resize_cluster(context, cluster, None, 7, [node], group)
        (request,) = database.queue().requests
        return [call.args[-1] for call in change.call_args_list], request.warnings

    def test_it_keeps_the_recorded_count_and_says_what_it_did(self):
        changes, said = self.heal("UPDATE_COMPLETE")
        self.assertEqual([resize.Change(2, [NODE])], changes)
        self.assertIn(f"replace {NODE}", said)

    def test_it_gives_way_to_another_change(self):
        changes, said = self.heal("UPDATE_IN_PROGRESS")
        self.assertEqual([], changes)
        self.assertIn("replaced no node", said)

    def test_a_node_without_a_server_costs_no_worker(self):
        self.assertEqual([resize.Change(2, [])], self.heal("UPDATE_COMPLETE", "gone")[0])
