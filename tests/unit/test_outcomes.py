"""Races and deaths that the lab cannot stage at will, against a Heat that only answers."""

import datetime
import types

from oslotest import base

from k8s_containerized_driver.clients.heat import Resource, StackState
from k8s_containerized_driver.clock import now
from k8s_containerized_driver.operations import handover, outcomes
from k8s_containerized_driver.rendering import records

NOTICE = f"{handover.NOTICE}, as of 10:00:00 UTC."
WAIT = "OS::Heat::WaitCondition"


def ago(minutes):
    return now() - datetime.timedelta(minutes=minutes)


def stack(status, minutes=1, reason=""):
    parameters = {
        "format_version": "1",
        "warnings": "",
        **records.as_parameters(records.GroupState(2, 2)),
    }
    return StackState("id", "c", *status.split("_", 1), reason, ago(minutes), 60, parameters)


def outcome(own, upgrade=None, resources=(), minutes=0, **fields):
    heat = types.SimpleNamespace(
        get=lambda _: own,
        outputs=lambda _: {},
        resources=lambda _: list(resources),
        events=lambda *_: [],
        template=lambda _: {"resources": {}},
    )
    group = {
        "status": "UPDATE_IN_PROGRESS",
        "status_reason": None,
        "node_count": 2,
        "role": "worker",
    }
    group |= {"is_default": False, "stack_id": "id", "updated_at": ago(minutes), **fields}
    return outcomes.of_group(heat, types.SimpleNamespace(**group), own, upgrade)


class Outcomes(base.BaseTestCase):
    def test_the_last_operations_end_is_not_taken_for_this_ones(self):
        for fields in ({"status_reason": NOTICE}, {"node_count": 3}):
            self.assertTrue(outcome(stack("UPDATE_COMPLETE"), **fields).is_running)
        self.assertEqual("UPDATE_COMPLETE", outcome(stack("UPDATE_COMPLETE")).status)

    def test_a_request_that_a_dead_conductor_held_fails_with_the_true_count(self):
        for fields in ({"status_reason": NOTICE}, {"node_count": 3}):
            found = outcome(stack("UPDATE_COMPLETE", 9), minutes=5, **fields)
            self.assertEqual(
                ("UPDATE_FAILED", outcomes.DROPPED, 2), (found.status, found.reason, found.count)
            )

    def test_one_that_it_had_passed_on_is_followed(self):
        dead = {"minutes": 5, "status_reason": NOTICE}
        self.assertTrue(outcome(stack("UPDATE_IN_PROGRESS"), **dead).is_running)
        self.assertTrue(
            outcome(stack("CREATE_COMPLETE"), stack("CREATE_IN_PROGRESS"), **dead).is_running
        )

    def test_one_that_heat_has_finished_since_the_notice_is_complete(self):
        dead = {"minutes": 5, "status_reason": NOTICE}
        self.assertEqual(
            "UPDATE_COMPLETE",
            outcome(stack("UPDATE_COMPLETE", 4), **dead | {"minutes": 4.1}).status,
        )
        self.assertEqual("UPDATE_FAILED", outcome(stack("UPDATE_COMPLETE", 9), **dead).status)

    def test_an_upgrades_failure_shows_once_the_resize_behind_it_has_ended(self):
        failed = stack("CREATE_FAILED", reason="it broke")
        self.assertTrue(outcome(stack("UPDATE_IN_PROGRESS"), failed).is_running)
        self.assertIn(
            "The upgrade stopped. Heat: it broke", outcome(stack("UPDATE_COMPLETE"), failed).reason
        )

    def test_no_stack_yet_is_no_failure(self):
        new = {"status": "CREATE_IN_PROGRESS", "stack_id": None}
        self.assertTrue(outcome(None, **new).is_running)
        self.assertEqual("CREATE_FAILED", outcome(None, minutes=5, **new).status)
        self.assertEqual("DELETE_COMPLETE", outcome(None, status="DELETE_IN_PROGRESS").status)

    def test_a_stack_that_heat_has_abandoned_fails(self):
        self.assertTrue(outcome(stack("UPDATE_IN_PROGRESS", minutes=65)).is_running)
        self.assertIn("Timed out", outcome(stack("UPDATE_IN_PROGRESS", minutes=75)).reason)

    def test_a_failed_resize_does_not_fail_the_masters(self):
        found = outcome(stack("UPDATE_FAILED"), role="master", status="CREATE_COMPLETE")
        self.assertEqual("CREATE_COMPLETE", found.status)

    def test_an_upgrade_that_times_out_names_only_the_silent_node(self):
        reason = "WaitConditionTimeout: resources.workers_0: 1 of 2 received - Node w1 is ready"
        resources = [
            Resource("workers_0", WAIT, None, "CREATE_FAILED", reason),
            Resource("workers_1", WAIT, None, "INIT_COMPLETE", ""),
            *(
                Resource(f"workers_{n}", "", None, "CREATE_COMPLETE", "")
                for n in ("0_on_w1", "0_on_w11", "1_on_w2")
            ),
        ]
        found = outcome(stack("CREATE_COMPLETE"), stack("CREATE_FAILED", reason=reason), resources)
        self.assertIn("Timed out waiting for w11. ", found.reason)
