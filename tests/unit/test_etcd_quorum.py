"""No command stops an etcd member that the quorum needs. Shell functions stand in for etcd."""

import json

from k8s_containerized_driver.rendering import assets
from k8s_containerized_driver.rendering.node import bundle
from tests.unit.fragment_base import FragmentTest

# This node is master 1. The stubs log each change, and end the script when it would stop etcd.
STUBS = """
ETCD_DATA=$STATE/data GENERATION_FILE=$STATE/generation
lock_etcd() { :; }
issue-certificates() { :; }
has_quorum() { [[ " $HEALTHY " == *" ${1##*.} "* ]]; }
generation_at() { has_quorum "$1" && echo "$GENERATION"; }
etcdctl_at() {
    [[ $3 != list ]] || { cat "$STATE/members" && return; }
    echo "${*:2}" >>"$STATE/changes"
    $ETCD_AGREES && { [[ $3 != remove ]] || sed --in-place "/^$4,/d" "$STATE/members"; }
}
set_data_aside() { echo stop >>"$STATE/changes" && exit; }
seconds_left() { echo 0; }
"""


class Quorum(FragmentTest):
    def cluster(self, masters, healthy, voters=None, learners="", generation=0, agrees="true"):
        """Set the state of etcd. Each master is a digit, which ends its address."""
        state = self.root / "state"
        addresses = {f"MASTER_{n}": f"192.0.2.{n}" for n in masters}
        node = {"NODE_NAME": "m1", "NODE_IP": "192.0.2.1", **addresses}
        self.write(state / "node.json", json.dumps(node))
        members = [
            f"id{n}, started, m{n}, https://192.0.2.{n}:2380, -, {json.dumps(n in learners)}\n"
            for n in (voters or masters) + learners
        ]
        self.write(state / "members", "".join(members))
        self.write(state / "changes", "")
        values = f"HEALTHY='{' '.join(healthy)}' GENERATION={generation} ETCD_AGREES={agrees}"
        library = assets.fragment("lib/etcd.sh") + values + STUBS
        self.write(self.bundle / "fragments/lib/etcd.sh", library)
        self.fake("runc", "true")
        self.fake("mktemp", f"echo {state}/scratch")

    def changes(self):
        return (self.root / "state/changes").read_text().splitlines()

    def test_a_rejoin_is_refused_if_the_others_need_this_vote(self):
        for masters, healthy, down in (("123", "12", "2.3."), ("12345", "123", "2.4, 192.0.2.5.")):
            self.cluster(masters, healthy)
            said = self.command("etcd-rejoin").stderr
            self.assertIn("would lose its quorum", said)
            self.assertIn(f"not healthy on 192.0.{down}", said)
            self.assertEqual([], self.changes())

    def shrink(self, staying):
        self.set(staying=[f"192.0.2.{n}" for n in staying], stopping=[])
        for name, text in bundle.scripts(["shrink-etcd"]).items():
            if "/steps/" in name:
                self.write(self.bundle / name, text)
        return self.command("../steps/shrink-etcd.sh")

    def test_a_shrink_removes_the_members_that_are_down_first(self):
        self.cluster("12345", "123", learners="6")
        self.assertEqual(0, self.shrink("12").returncode)
        self.assertEqual([f"member remove id{n}" for n in "4563"], self.changes())

    def test_a_shrink_removes_nobody_while_a_staying_member_is_down(self):
        self.cluster("12345", "1345")
        self.assertIn("not healthy on 192.0.2.2", self.shrink("123").stderr)
        self.assertEqual([], self.changes())

    def test_a_learner_has_no_vote(self):
        self.cluster("12345", "1245", voters="123", learners="45")
        self.assertIn("would lose its quorum", self.command("etcd-rejoin").stderr)

    def test_a_member_leaves_before_it_stops(self):
        for masters, healthy, voters in (
            ("123", "123", None),
            ("123", "23", None),
            ("12345", "1234", None),
            ("123", "12", "12"),
        ):
            self.cluster(masters, healthy, voters)
            self.command("etcd-rejoin")
            self.assertEqual(["member remove id1", "stop"], self.changes())

    def test_a_member_keeps_running_if_etcd_refuses_to_remove_it(self):
        self.cluster("123", "123", agrees="false")
        self.assertIn("etcd to remove this member", self.command("etcd-rejoin").stderr)
        self.assertNotIn("stop", self.changes())

    def test_a_restore_is_followed_while_another_master_is_off(self):
        self.cluster("123", "2", voters="2", generation=7)
        self.command("etcd-rejoin")
        self.assertEqual(["stop"], self.changes())

    def test_an_upgrade_restarts_etcd_only_if_the_others_keep_the_quorum(self):
        step = assets.fragment("steps/upgrade-control-plane.sh")
        self.set(role="master", api_proxy="https://127.0.0.1:9")
        self.fake("systemctl", "true")
        for masters, healthy, voters, restarts in (
            ("1", "1", None, True),
            ("12", "12", None, True),
            ("123", "123", None, True),
            ("12345", "1234", None, True),
            ("123", "12", None, False),
            ("123", "12", "12", False),
            ("12345", "123", None, False),
        ):
            self.cluster(masters, healthy, voters)
            self.cloud.signals.clear()
            signal = self.run_steps(one=step.replace("update_service etcd", "set_data_aside"))
            self.assertEqual(["stop"] * restarts, self.changes(), signal)
            self.assertEqual(not restarts, "would lose the quorum" in signal["reason"])
