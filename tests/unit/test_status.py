"""The status tables, row by row."""

import dataclasses

from oslotest import base

from k8s_containerized_driver.coordination.queue import Queue, Request
from k8s_containerized_driver.status import decide
from k8s_containerized_driver.status.observation import GroupSeen, Observation, StackSeen
from tests.unit import planning
from tests.unit.planning import GPU, MASTERS, WORKERS

RECORD = planning.with_group(planning.record())
PENDING, DEAD, DONE = {"lease_end": 200}, {"lease_end": 50}, {"finished": True, "sent": True}
REFUSED = {"finished": True, "failure": "No such node."}
NO_STACK = {"stack": None, "record": None, "addresses": None, "has_stack_id": False}
CREATING = {"status": "CREATE_IN_PROGRESS"}


def stack(status, reason=""):
    return StackSeen("id", *status.split("_", 1), reason)


def request(state, action="UPDATE", group=GPU, **fields):
    groups = [group] if group else []
    return Request(action, "resize", groups, exclusive=not group, **state | fields)


def group(uuid, **changes):
    has = RECORD.groups[uuid]
    row = GroupSeen(
        uuid, has.name, has.is_default, "UPDATE_IN_PROGRESS", None, has.count, True, False
    )
    seen = {"stack": stack("UPDATE_COMPLETE"), "record": has, "addresses": []}
    return dataclasses.replace(row, **seen | changes)


def observed(requests=(), masters=None, workers=None, gpu=None, **changes):
    groups = [
        group(MASTERS, **masters or {}),
        group(WORKERS, **workers or {}),
        group(GPU, **gpu or {}),
    ]
    seen = Observation("UPDATE_IN_PROGRESS", Queue(tuple(requests)), 100, groups)
    return dataclasses.replace(seen, **{"main": stack("UPDATE_COMPLETE")} | changes)


class Table(base.BaseTestCase):
    def assertStatus(self, status, name, words, row):
        self.assertEqual(name, status.name, row)
        self.assertIn(words, status.reason or "", row)
        if not words and status.state != "IN_PROGRESS":
            self.assertIsNone(status.reason, row)

    def test_a_failed_upgrade_gives_the_commands_that_try_it_again(self):
        failed = {"upgrade": stack("CREATE_FAILED", "No."), "upgrade_template": "new"}
        for groups, resize, upgrade in (
            ({"masters": failed, "workers": failed}, "default-worker c1 2", "c1 new"),
            ({"gpu": failed}, "gpu c1 1", "--nodegroup gpu c1 new"),
        ):
            reason = decide.decide(observed(cluster_uuid="c1", **groups)).cluster.reason
            self.assertEqual(
                [
                    f"openstack coe cluster resize --nodegroup {resize}",
                    f"openstack coe cluster upgrade {upgrade}",
                ],
                reason.split("`")[1::2],
            )

    def test_an_unfinished_rotation_is_named_until_another_one_ends_it(self):
        again = "`openstack coe ca rotate c1`"
        for row, (rotation, name, words) in enumerate(
            (
                (stack("CREATE_IN_PROGRESS", "Rotating."), "UPDATE_IN_PROGRESS", "Rotating."),
                (stack("CREATE_FAILED", "No."), "UPDATE_FAILED", "The rotation stopped. No."),
                (stack("CREATE_FAILED", "No."), "UPDATE_FAILED", again),
                (None, "UPDATE_COMPLETE", again),
            )
        ):
            more = {"has_unfinished_rotation": True, "cluster_uuid": "c1"}
            status = decide.decide(observed(masters={"rotation": rotation}, **more)).cluster
            self.assertStatus(status, name, words, row)

    def test_a_request_whose_conductor_died_gives_its_remedy(self):
        dead = request(DEAD, progress="Replacing.", remedy="Run this.")
        status = decide.decide(observed([dead])).cluster
        self.assertStatus(status, "UPDATE_FAILED", "handled the request. Run this.", 0)

    def test_a_resize_of_the_masters_is_failed_until_its_last_step(self):
        resizing = {"record": dataclasses.replace(RECORD.masters, is_resizing=True)}
        running = request(PENDING, group=MASTERS, progress="Step 2 of 3.")
        failed = request(DONE, group=MASTERS, progress="Step 2 of 3.", failure="It broke.")
        for row, (requests, name, words) in enumerate(
            (
                ([running], "UPDATE_IN_PROGRESS", "Step 2 of 3."),
                ([failed], "UPDATE_FAILED", "It broke."),
                ([], "UPDATE_FAILED", "resize --nodegroup default-master c1 1`"),
            )
        ):
            written = {each.id for each in requests}
            seen = observed(requests, resizing, cluster_uuid="c1", written_by=written)
            self.assertStatus(decide.decide(seen).cluster, name, words, row)

    def test_a_node_group(self):
        running, failed = stack("UPDATE_IN_PROGRESS"), stack("UPDATE_FAILED", "It broke.")
        upgrading, stopped = stack("CREATE_IN_PROGRESS", "1 of 2"), stack("CREATE_FAILED", "No.")
        for row, (requests, seen, name, words) in {
            "all is as asked": ([request(DONE)], {}, "UPDATE_COMPLETE", ""),
            "Heat still shows the last result": (
                [request(PENDING)],
                {},
                "UPDATE_IN_PROGRESS",
                "waiting",
            ),
            "Heat is at work": ([request(DONE)], {"stack": running}, "UPDATE_IN_PROGRESS", ""),
            "Heat failed": ([request(DONE)], {"stack": failed}, "UPDATE_FAILED", "It broke."),
            "a refusal": ([request(REFUSED)], {"count": 9}, "UPDATE_FAILED", "No such node."),
            "a refusal and a success": (
                [request(REFUSED), request(DONE)],
                {},
                "UPDATE_FAILED",
                "No such",
            ),
            "a refusal while Heat works": (
                [request(REFUSED)],
                {"stack": running},
                "UPDATE_IN_PROGRESS",
                "",
            ),
            "a dead conductor": ([request(DEAD)], {}, "UPDATE_FAILED", "conductor stopped"),
            "it died after the write": ([request(DEAD, id="landed")], {}, "UPDATE_COMPLETE", ""),
            "a late write": ([request(REFUSED, id="landed")], {}, "UPDATE_COMPLETE", ""),
            "a harmless refusal": (
                [request(DONE, warnings="No.")],
                {"count": 9},
                "UPDATE_COMPLETE",
                "",
            ),
            "a waiting client's refusal": (
                [request(REFUSED, synchronous=True)],
                {},
                "UPDATE_COMPLETE",
                "",
            ),
            "a count on its way": ([], {"count": 9, "is_recent": True}, "UPDATE_IN_PROGRESS", ""),
            "a count that never came": ([], {"count": 9}, "UPDATE_FAILED", "never reached"),
            "a server is gone": ([request(DONE)], {"missing": ["n-0"]}, "UPDATE_FAILED", "of n-0."),
            "an upgrade runs": ([], {"upgrade": upgrading}, "UPDATE_IN_PROGRESS", "1 of 2"),
            "an upgrade failed": (
                [],
                {"upgrade": stopped},
                "UPDATE_FAILED",
                "upgrade stopped. No.",
            ),
            "not read": (
                [],
                {"addresses": None, "status": "CREATE_COMPLETE"},
                "CREATE_COMPLETE",
                "",
            ),
            "created": ([], CREATING | {"stack": stack("CREATE_COMPLETE")}, "CREATE_COMPLETE", ""),
            "a create on its way": (
                [],
                CREATING | NO_STACK | {"is_recent": True},
                "CREATE_IN_PROGRESS",
                "",
            ),
            "a create that never came": ([], CREATING | NO_STACK, "CREATE_FAILED", "never reached"),
            "a refused create": (
                [request(REFUSED, "CREATE")],
                CREATING | NO_STACK,
                "CREATE_FAILED",
                "No such",
            ),
            "a stack that is hidden": (
                [],
                NO_STACK | {"has_stack_id": True},
                "UPDATE_FAILED",
                "admin role",
            ),
            "a stack deleted by hand": (
                [],
                {"stack": stack("DELETE_FAILED", "Held.")},
                "UPDATE_FAILED",
                "Held.",
            ),
            "a delete beats a resize": (
                [request(PENDING, "DELETE"), request(PENDING)],
                {},
                "DELETE_IN_PROGRESS",
                "",
            ),
            "deleted": ([request(DONE, "DELETE")], NO_STACK, "DELETE_COMPLETE", ""),
        }.items():
            found = decide.decide(observed(requests, gpu=seen, written_by={"landed"}))
            self.assertStatus(found.groups[GPU], name, words, row)
            self.assertEqual(name.partition("_")[2], found.cluster.state, row)

    def test_a_cluster(self):
        unmade = {"masters": CREATING | NO_STACK, "workers": CREATING | NO_STACK, "main": None}
        busy = {"stack": stack("CREATE_IN_PROGRESS", "1 of 3 nodes")}
        create = request(REFUSED, "CREATE", None)
        create = dataclasses.replace(create, groups=[MASTERS, WORKERS])
        for row, (seen, name, words) in {
            "a lost master": (observed(masters={"missing": ["m-0"]}), "UPDATE_FAILED", "of m-0."),
            "a further group fails": (
                observed([request(REFUSED)]),
                "UPDATE_FAILED",
                "Node group gpu: ",
            ),
            "warnings": (observed([request(DONE, warnings="Note.")]), "UPDATE_COMPLETE", "Note."),
            "progress": (observed(workers=busy), "UPDATE_IN_PROGRESS", "1 of 3 nodes"),
            "a refusal beside it": (
                observed([request(REFUSED)], workers=busy),
                "UPDATE_IN_PROGRESS",
                "No such",
            ),
            "a refused create": (
                observed([create], **unmade, **CREATING),
                "CREATE_FAILED",
                "No such",
            ),
            "a failed create stays one": (
                observed(
                    workers={"stack": stack("CREATE_FAILED", "No.")}, main=stack("CREATE_FAILED")
                ),
                "CREATE_FAILED",
                "No.",
            ),
            "no groups yet": (
                observed(groups=[], is_recent=True, **CREATING),
                "CREATE_IN_PROGRESS",
                "",
            ),
            "no groups ever": (observed(groups=[], **CREATING), "CREATE_FAILED", "never reached"),
            "Heat is away": (observed(error="Away."), "UPDATE_IN_PROGRESS", "Away."),
            "for too long": (
                observed(error="Away.", error_is_lasting=True),
                "UPDATE_FAILED",
                "Away.",
            ),
            "a create that never reached it": (
                observed([create], error="Away.", **CREATING),
                "CREATE_FAILED",
                "No such",
            ),
        }.items():
            self.assertStatus(decide.decide(seen).cluster, name, words, row)

    def test_a_clusters_delete_whatever_magnum_has_written_over_it(self):
        left, going = [stack("UPDATE_COMPLETE")], [stack("DELETE_IN_PROGRESS")]
        stuck = [stack("DELETE_FAILED", "A port is in use.")]
        for row, (state, seen, name, words) in {
            "it waits for its turn": (PENDING, {}, "DELETE_IN_PROGRESS", ""),
            "an earlier failure": (PENDING, {"stacks": stuck}, "DELETE_IN_PROGRESS", ""),
            "Heat is at work": (DEAD, {"stacks": going}, "DELETE_IN_PROGRESS", ""),
            "Heat failed": (DONE, {"stacks": stuck}, "DELETE_FAILED", "A port is in use."),
            "all is gone": (DONE, {}, "DELETE_COMPLETE", ""),
            "a dead conductor": (
                DEAD | {"sent": True},
                {"stacks": left},
                "DELETE_FAILED",
                "conductor stopped",
            ),
            "logins may be left": (REFUSED, {}, "DELETE_FAILED", "No such"),
            "Heat hides the stacks": (DONE, {"is_unseen": True}, "DELETE_FAILED", "admin role"),
            "the user saw none either": (
                {"finished": True},
                {"is_unseen": True},
                "DELETE_COMPLETE",
                "",
            ),
            "a stack came late": (DONE, {"stacks": left}, "DELETE_FAILED", "did not remove"),
            "Heat is away": (DONE, {"error": "Away."}, "DELETE_IN_PROGRESS", "Away."),
        }.items():
            found = decide.decide(observed([request(state, "DELETE", None)], **seen))
            self.assertStatus(found.cluster, name, words, row)
            ended = {each.state for each in found.groups.values()}
            self.assertEqual({"FAILED"} if name == "DELETE_FAILED" else set(), ended, row)
