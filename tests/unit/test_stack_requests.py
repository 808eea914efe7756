"""Making or changing a stack when Heat fails, or when Keystone would give Heat no trust."""

import itertools
from unittest import mock

from k8s_containerized_driver.clients import heat
from k8s_containerized_driver.errors import DriverError, Refused
from k8s_containerized_driver.operations import handover
from k8s_containerized_driver.operations.support import logins, trusts
from k8s_containerized_driver.rendering import records
from k8s_containerized_driver.rendering.stacks.stack import Stack
from tests.unit import samples
from tests.unit.fake_cloud import CloudTest

MADE = {
    "id": "made",
    "stack_name": "test",
    "stack_status": "CREATE_IN_PROGRESS",
    "creation_time": "2026-12-01T00:00:00Z",
}


class Creating(CloudTest):
    def create(self, status, **error):
        self.answers["POST /heat/stacks"] = (status, {"error": error})
        with mock.patch.object(heat, "time") as clock:
            clock.monotonic.side_effect = itertools.count(step=5)
            return heat.Heat(self.session).create(Stack("test", 1, "{}"), "uuid")

    def test_a_stack_that_appears_after_a_5xx_is_the_clusters(self):
        for status in (500, 503, 504):
            answers = iter([(404, {}), (502, {}), {"stack": MADE}])
            self.answers["GET /heat/stacks/test"] = lambda _, answers=answers: next(answers)
            self.assertEqual("made", self.create(status))

    def test_one_that_does_not_appear_is_an_error(self):
        said = self.refusal(DriverError, self.create, 500)
        self.assertRegex(said, "^Heat could not create the stack test: .* No such stack appeared")

    def test_a_refusal_is_not_followed_by_a_search(self):
        self.answers["GET /heat/stacks/test"] = {"stack": MADE}
        self.assertNotIn("appeared", self.refusal(DriverError, self.create, 409))

    def test_roles_that_keystone_cannot_delegate_are_explained(self):
        message = "Missing required credential: roles {'role_names': ['heat_stack_owner']}"
        error = self.assertRaises(
            Refused, self.create, 400, type="MissingCredentialError", message=message
        )
        for part in ("federated group", "trusts_delegated_roles", "heat_stack_owner"):
            self.assertIn(part, str(error))


class Unanswered(CloudTest):
    def setUp(self):
        super().setUp()
        self.heat = heat.Heat(self.session)
        patch = mock.patch.object(heat, "time")
        patch.start().monotonic.side_effect = itertools.count(step=5)
        self.addCleanup(patch.stop)

    def update(self, status, *counts):
        """Ask for five workers, while Heat shows each of the counts in turn."""

        def state(count):
            return records.as_parameters(records.GroupState(count, count))

        shown = itertools.chain(counts, itertools.repeat(counts[-1]))
        self.answers["PATCH /heat/stacks/test/made"] = (status, {})
        self.answers["GET /heat/stacks/made"] = lambda _: {
            "stack": MADE | {"parameters": state(next(shown)) | {"other": "a"}}
        }
        current = mock.Mock(id="made", path="test/made")
        self.heat.update(current, Stack("test", 1, "{}", parameters=state(5)))

    def test_an_update_that_heat_takes_after_a_5xx_succeeds(self):
        for status in (500, 504):
            self.update(status, 2, 2, 5)

    def test_an_update_that_heat_never_takes_or_refuses_is_an_error(self):
        self.assertIn("did not change", self.refusal(DriverError, self.update, 504, 2))
        self.assertNotIn("did not change", self.refusal(DriverError, self.update, 400, 5))

    def test_a_lock_that_appears_after_a_5xx_is_held_only_by_the_request_that_made_it(self):
        lock = Stack("test", 1, handover.LOCK, parameters={"holder": "mine"})
        self.assertEqual(set(lock.parameters), set(samples.load(lock.template)["parameters"]))
        self.answers["POST /heat/stacks"] = (504, {})
        for shown, held in (({"holder": "mine"}, "made"), ({"holder": "theirs"}, None), ({}, None)):
            self.answers["GET /heat/stacks/test"] = {"stack": MADE | {"parameters": shown}}
            self.assertEqual(held, self.heat.create_unless_taken(lock, "uuid"))


class Logins(CloudTest):
    def test_a_restricted_application_credential_is_refused(self):
        self.token["token"]["application_credential"] = {"restricted": True}
        self.assertIn("restricted application", self.refusal(Refused, trusts.check, self.cloud))

    def test_an_unrestricted_one_is_refused_only_if_keystone_allows_it_no_trust(self):
        self.token["token"]["application_credential"] = {"restricted": False}
        self.answers["GET /identity/v3/OS-TRUST/trusts"] = {"trusts": []}
        trusts.check(self.cloud)
        self.answers["GET /identity/v3/OS-TRUST/trusts"] = (403, {})
        self.assertIn("allows it no trust", self.refusal(Refused, trusts.check, self.cloud))

    def test_a_federated_user_is_told_why_the_add_ons_get_no_credential(self):
        self.token.add_role("member")
        self.token["token"]["user"]["OS-FEDERATION"] = {"groups": []}
        path = f"/identity/v3/users/{self.token.user_id}/application_credentials"
        self.answers[f"POST {path}"] = (400, {})
        labels = samples.spec({"cinder_csi_enabled": "true"}).labels
        self.assertIn(
            "federated group", self.refusal(Refused, logins.make, self.cloud, labels, "a")
        )
