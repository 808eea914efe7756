import json
import string
import subprocess
import time

from hypothesis import given
from hypothesis import strategies as st
from oslotest import base

from lab import layout
from tests.unit import samples
from tests.unit.fragment_base import PASSWORD, FragmentTest

LIB = layout.CHECKOUT / "fragments/lib"


class Steps(FragmentTest):
    def test_success_comes_with_facts_and_timings(self):
        signal = self.run_steps(one="true", two='echo v1 >"$BUNDLE/facts/kube_version"')
        self.assertEqual(("SUCCESS", "v1"), (signal["status"], signal["data"]["kube_version"]))
        self.assertEqual(["one", "two"], [name for name, _ in signal["data"]["steps"]])
        self.assertEqual(
            "/v1/project/stacks/stack/id/resources/wait_handle/signal", self.cloud.signals[0][0]
        )

    def test_a_failure_names_node_step_and_cause_and_stops(self):
        signal = self.run_steps(one='echo noise; fail "no \\"luck\\""', two='touch "$STATE/ran"')
        self.assertEqual(
            ("FAILURE", 'Node n0 failed at step one: no "luck"'),
            (signal["status"], signal["reason"]),
        )
        self.assertIn(signal["reason"], self.done.stdout)
        self.assertFalse((self.root / "state/ran").exists())
        self.assertEqual(1, self.done.returncode)

    def test_an_unforeseen_failure_names_the_command_but_not_its_values(self):
        reason = self.run_steps(one='secret=hunter2; false "$secret"')["reason"]
        self.assertIn('`false "$secret"` exited with 1', reason)

    def test_a_wait_ends_with_what_it_last_saw(self):
        reason = self.run_steps(
            one='probe() { echo still down; return 1; }; wait_until 1 "the API" probe'
        )["reason"]
        self.assertRegex(reason, r"waited \d+ s for the API: still down$")

    def test_a_wait_ends_at_once_on_a_fatal_error(self):
        reason = self.run_steps(one='probe() { fail hopeless; }; wait_until deadline "it" probe')[
            "reason"
        ]
        self.assertEqual("Node n0 failed at step one: hopeless", reason)

    def test_one_failure_among_parallel_calls_fails_the_step(self):
        reason = self.run_steps(
            one='each() { [[ $1 != b ]] || fail "bad $1"; }; in_parallel each a b c'
        )["reason"]
        self.assertEqual("Node n0 failed at step one: bad b", reason)

    def test_the_deadline_is_the_jobs_or_else_the_first_boots(self):
        node = {"NODE_NAME": "n0", "REPORT_BY": int(time.time()) + 9000}
        self.write(self.root / "state/node.json", json.dumps(node))
        step = 'seconds_left >"$BUNDLE/facts/left"'
        self.assertIn(int(self.run_steps(one=step)["data"]["left"]), range(500, 601))
        settings = self.bundle / "settings.json"
        settings.write_text(settings.read_text().replace("report_by", "unused"))
        self.cloud.signals.clear()
        self.assertIn(int(self.run_steps(one=step)["data"]["left"]), range(8900, 9001))

    def test_a_host_without_jq_can_still_report(self):
        self.assertIn("jq: command not found", self.run_steps(without="jq", one="jq .")["reason"])


class WcNotify(FragmentTest):
    def test_a_signal_with_no_explicit_status_is_not_sent(self):
        for arguments in ((), ("success", "why"), ("SUCCESS",)):
            self.assertIn("usage", self.command("wc_notify", *arguments).stderr)
        self.assertEqual([], self.cloud.signals)

    def test_it_tries_again_and_says_so_on_the_console(self):
        self.cloud.outages.append(503)
        done = self.command("wc_notify", "SUCCESS", "fine")
        self.assertEqual((0, "n0"), (done.returncode, self.cloud.signals[0][1]["id"]))
        self.assertIn("503", done.stderr)
        self.assertNotIn(PASSWORD, done.stderr)

    def test_another_handle_is_reached_at_the_nodes_own_url(self):
        handle = self.login | {
            "alarm_url": "http://internal.invalid/v1/x/stacks/s/1/resources/h/signal",
        }
        self.write(self.root / "handle", json.dumps(handle))
        self.command("wc_notify", "--handle", self.root / "handle", "FAILURE", "why")
        self.assertEqual("/v1/project/stacks/s/1/resources/h/signal", self.cloud.signals[0][0])

    @samples.seeded(15)
    @given(st.text(st.sampled_from("\"\\\n\t%$`'é& a")))
    def test_any_reason_stays_one_json_string(self, reason):
        self.command("wc_notify", "FAILURE", reason)
        sent = self.cloud.signals.pop()[1]
        self.assertEqual("FAILURE", sent["status"])
        self.assertEqual(reason.replace("é", " ").split(), sent["reason"].split())


class FillTemplate(base.BaseTestCase):
    def fill(self, kind, template, **values):
        options = [
            "--raw-input",
            "--slurp",
            "--join-output",
            "--from-file",
            LIB / "fill-template.jq",
        ]
        options += ["--arg", "kind", kind, "--argjson", "values", json.dumps(values)]
        done = subprocess.run(
            ["jq", *options], input=template, capture_output=True, text=True, check=False
        )
        return None if done.returncode else done.stdout

    @samples.seeded(80)
    @given(
        st.lists(
            st.sampled_from(["$", "$$", "$A", "${A}", "$B", "${", "}", "A", " ", "\n", "é", "1"]),
            min_size=1,
            max_size=6,
        )
    )
    def test_it_agrees_with_pythons_string_template(self, pieces):
        template, values = "".join(pieces), {"A": "$A & \\1"}
        try:
            expected = string.Template(template).substitute(values)
        except (KeyError, ValueError):
            expected = None
        self.assertEqual(expected, self.fill("text", template, **values))

    @samples.seeded(30)
    @given(st.text(st.sampled_from('"\\$,]} aé')))
    def test_a_value_inside_a_json_string_stays_text(self, value):
        filled = self.fill("json", '["\\"$V", $RAW]', V=value, RAW='"x", "y"')
        self.assertEqual([f'"{value}', "x", "y"], json.loads(filled))

    def test_a_percent_sign_is_no_specifier_in_a_unit(self):
        self.assertEqual("%n 100%%", self.fill("unit", "%n $V", V="100%"))
