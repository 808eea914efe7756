"""What a poll reads from Heat, for states that the lab reaches only by chance or after hours."""

import datetime
from unittest import mock

from oslotest import base

from k8s_containerized_driver import clock
from k8s_containerized_driver.clients.heat import StackState, Unanswered
from k8s_containerized_driver.coordination.queue import Queue, Request
from k8s_containerized_driver.status import decide, observe
from tests.unit import planning, samples

NOW, RECORD = samples.NOW, planning.record()


class Row(dict):
    """Magnum's objects have their fields both as keys and as attributes."""

    __getattr__ = dict.__getitem__


class Polls(base.BaseTestCase):
    def setUp(self):
        super().setUp()
        self.patch(observe, "Cloud", mock.Mock())
        self.patch(observe, "magnum_api", mock.Mock())
        self.patch(observe.failures, "explain", mock.Mock())
        self.heat = observe.magnum_api.heat.return_value
        self.heat.outputs.return_value = {}

    def status(self, cluster_status, request, group_status):
        common = {"stack_id": "test-0123abcd", "updated_at": NOW - datetime.timedelta(days=100)}
        cluster = Row(vars(RECORD.cluster), **common, status=cluster_status, create_timeout=60)
        groups = [
            Row(vars(each), **common, node_count=each.count, status=status, status_reason="Old.")
            for each, status in zip(RECORD.groups.values(), group_status)
        ]
        seen = observe.observe(None, cluster, groups, Queue((request,)), NOW)
        return decide.decide(seen).cluster.name

    def test_one_error_does_not_fail_the_delete_of_an_old_cluster(self):
        self.heat.of_cluster.side_effect = Unanswered("Away.")
        for minutes, status in ((1, "DELETE_IN_PROGRESS"), (71, "DELETE_FAILED")):
            sent = {"finished": True, "sent": True, "lease_end": NOW.timestamp() - minutes * 60}
            delete = Request("DELETE", "delete", [], exclusive=True, **sent)
            self.assertEqual(
                status, self.status("DELETE_IN_PROGRESS", delete, ["CREATE_COMPLETE"] * 2)
            )

    def test_a_resize_clears_a_failed_upgrade_whose_stack_is_still_being_deleted(self):
        parameters = {"format_version": "2", "record": RECORD.to_json()}
        stacks = {
            name: StackState(name, name, *status, "", clock.now(), 60, parameters)
            for name, status in (
                ("test-0123abcd", ("CREATE", "COMPLETE")),
                ("test-0123abcd.upgrade-1", ("DELETE", "IN_PROGRESS")),
            )
        }
        self.heat.of_cluster.return_value, self.heat.get = list(stacks.values()), stacks.get
        resize = Request("UPDATE", "resize", [planning.WORKERS], finished=True)
        groups = ["UPDATE_FAILED", "UPDATE_IN_PROGRESS"]
        self.assertEqual("UPDATE_COMPLETE", self.status("UPDATE_IN_PROGRESS", resize, groups))
