"""Making or changing a stack when Heat fails, or when Keystone would give Heat no trust."""

import itertools
from unittest import mock

from k8s_containerized_driver.clients import heat
from k8s_containerized_driver.errors import DriverError, Refused
from k8s_containerized_driver.operations.support import logins, trusts
from k8s_containerized_driver.rendering.stacks.stack import Stack
from tests.unit import samples
from tests.unit.fake_clock import FakeClock
from tests.unit.fake_cloud import CloudTest

MADE = {
    "id": "made",
    "stack_name": "test",
    "stack_status": "CREATE_IN_PROGRESS",
    "creation_time": "2026-12-01T00:00:00Z",
}
MINE = {"revision_1": "mine"}
REQUEST = Stack("test", 1, "{}", parameters=MINE | {"record": "{}"})


def shown(**parameters):
    return {"stack": MADE | {"parameters": parameters | {"other": "a"}}}


class HeatTest(CloudTest):
    def setUp(self):
        super().setUp()
        self.heat = heat.Heat(self.session, "public", None)
        self.clock = self.useFixture(FakeClock())

    def show(self, name_or_id, *answers):
        """Give each of the answers in turn, and then repeat the last."""
        each = itertools.chain(answers, itertools.repeat(answers[-1]))
        self.answers[f"GET /heat/stacks/{name_or_id}"] = lambda _: next(each)

    def writes(self):
        return [request for request, _ in self.requests if not request.startswith("GET")]


class Creating(HeatTest):
    def create(self, status, **error):
        self.answers["POST /heat/stacks"] = (status, {"error": error})
        return self.heat.create(REQUEST, "uuid")

    def test_a_stack_that_appears_after_a_5xx_is_the_clusters(self):
        for status in (500, 503, 504):
            self.show("test", (404, {}), (502, {}), shown(**MINE))
            self.assertEqual("made", self.create(status))
        self.assertEqual(3 * 2 * heat.POLL_SECONDS, self.clock.seconds)
        self.assertEqual(["POST /heat/stacks"] * 3, self.writes())

    def test_a_proxys_error_page_counts_as_a_5xx(self):
        self.answers["POST /heat/stacks"] = (504, b"<h1>Gateway Timeout</h1>")
        self.show("test", (503, b"<h1>Service Unavailable</h1>"), shown(**MINE))
        self.assertEqual("made", self.heat.create(REQUEST, "uuid"))

    def test_one_that_does_not_appear_within_a_minute_is_an_error(self):
        said = self.refusal(DriverError, self.create, 500)
        self.assertRegex(said, "^Heat could not create the stack test: .* did not show the change")
        self.assertEqual(60, self.clock.seconds)

    def test_a_stack_that_another_request_made_is_not_taken(self):
        for parameters in ({"revision_1": "theirs"}, {}):
            self.show("test", shown(**parameters))
            self.assertIn("did not show", self.refusal(DriverError, self.create, 504))

    def test_a_refusal_is_not_followed_by_a_search(self):
        self.show("test", shown(**MINE))
        self.assertNotIn("did not show", self.refusal(DriverError, self.create, 409))
        self.assertEqual([("POST /heat/stacks", {})], self.requests)

    def test_roles_that_keystone_cannot_delegate_are_explained(self):
        message = "Missing required credential: roles {'role_names': ['heat_stack_owner']}"
        error = self.assertRaises(
            Refused, self.create, 400, type="MissingCredentialError", message=message
        )
        for part in ("federated group", "trusts_delegated_roles", "heat_stack_owner"):
            self.assertIn(part, str(error))


class Updating(HeatTest):
    def update(self, status, *answers):
        self.answers["PATCH /heat/stacks/test/made"] = (status, {})
        self.show("made", *answers)
        self.heat.update(mock.Mock(id="made", path="test/made"), REQUEST)

    def test_an_update_that_heat_takes_after_a_5xx_succeeds_and_is_sent_once(self):
        for status in (500, 504):
            self.update(status, shown(revision_0="earlier"), (503, {}), shown(**MINE))
        self.assertEqual(2 * 2 * heat.POLL_SECONDS, self.clock.seconds)
        self.assertEqual(["PATCH /heat/stacks/test/made"] * 2, self.writes())

    def test_an_update_that_heat_never_shows_is_an_error_after_a_minute(self):
        for answer in (shown(revision_0="earlier"), shown(revision_1="theirs"), (503, {})):
            self.clock.seconds = 0
            said = self.refusal(DriverError, self.update, 504, answer)
            self.assertRegex(said, "^Heat could not update .* it may still make it")
            self.assertEqual(60, self.clock.seconds)

    def test_a_refused_update_is_an_error_at_once(self):
        self.assertNotIn("did not show", self.refusal(DriverError, self.update, 400, shown(**MINE)))
        self.assertEqual(0, self.clock.seconds)


class Reading(HeatTest):
    def test_a_5xx_is_an_error_at_once_and_never_a_missing_stack(self):
        for answer in ((500, {}), (503, b"<h1>Service Unavailable</h1>")):
            self.answers["GET /heat/stacks"] = self.answers["GET /heat/stacks/made"] = answer
            self.assertRaises(heat.Unanswered, self.heat.get, "made")
            self.assertRaises(heat.Unanswered, self.heat.of_cluster, "uuid", "project")
        self.assertIsNone(self.heat.get("absent"))
        self.assertEqual(0, self.clock.seconds)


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
            "federated group",
            self.refusal(Refused, logins.make, self.cloud, labels, "a", [logins.ADD_ONS]),
        )
