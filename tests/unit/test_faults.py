"""A node retries after a transient fault, and reports a permanent fault at once."""

import json
import os
import re
import subprocess
import time

from oslotest import base

from k8s_containerized_driver.operations import resize, upgrade
from k8s_containerized_driver.rendering import assets
from k8s_containerized_driver.rendering.node import roles
from k8s_containerized_driver.rendering.stacks import node_template
from k8s_containerized_driver.spec import cluster, releases
from k8s_containerized_driver.spec.plan import UNTIL_TAKEN
from lab import layout
from tests.unit import planning, samples
from tests.unit.fragment_base import FragmentTest

LIB = layout.CHECKOUT / "fragments/lib"
ETCD_USAGE = [
    "Usage:",
    "  etcd [flags]",
    "    Configures log level. Only supports debug, info, warn, error, panic, or fatal.",
    '    Configure "fatal" errors, or level=error.',
    "CAUTIOUS with unsafe flag! It may break the guarantees given by the consensus protocol!",
]


class Steps(FragmentTest):
    def test_a_step_is_tried_again_after_an_unforeseen_failure(self):
        once = '[[ -e $STATE/tried ]] || { touch "$STATE/tried"; false; }'
        self.assertEqual("SUCCESS", self.run_steps(one=once)["status"])

    def test_a_step_is_not_tried_again_after_a_permanent_fault(self):
        self.run_steps(one='echo try >>"$STATE/tries"; fail "no such image"')
        self.assertEqual("try\n", (self.root / "state/tries").read_text())

    def test_a_permanent_fault_ends_the_waits_beside_it(self):
        each = 'each() { [[ $1 == slow ]] || fail "no such image"; wait_until deadline it false; }'
        reason = self.run_steps(one=f"{each}; in_parallel each slow missing")["reason"]
        self.assertEqual("Node n0 failed at step one: no such image", reason)

    def test_a_worker_that_runs_out_of_time_names_the_master(self):
        self.set(role="worker", api_proxy="https://127.0.0.1:9", master_names=["c-master-0"])
        self.fake("systemctl", "true")
        step = 'source "$BUNDLE/fragments/lib/kubernetes.sh"; wait_until 0 flannel false'
        self.assertRegex(
            self.run_steps(one=step)["reason"],
            r"one: the API server on c-master-0 is not ready \(curl: .*\), so the node waited",
        )

    def test_a_wait_starts_no_probe_that_would_end_after_the_deadline(self):
        probe = 'probe() { echo try >>"$STATE/tries"; sleep 2; echo slow; false; }'
        step = f"{probe}; seconds_left() {{ echo 4; }}; wait_until deadline it probe"
        self.assertRegex(self.run_steps(one=step)["reason"], r"waited \d+ s for it: slow$")
        self.assertEqual("try\n", (self.root / "state/tries").read_text())

    def killed(self, step):
        """Return the reason for a step that is killed as soon as it calls `hang`."""
        self.fake("timeout", 'shift 2; "$@"; exit 124')
        return self.run_steps(one=f"hang() {{ kill $$; }}; {step}")["reason"]

    def test_a_step_that_is_killed_in_a_wait_reports_the_last_probe(self):
        probe = (
            'probe() { [[ ! -e $STATE/tried ]] || hang; touch "$STATE/tried"; echo down; false; }'
        )
        reason = self.killed(f"{probe}; wait_until deadline etcd probe")
        self.assertRegex(reason, "at the deadline; it last said: waiting for etcd: down$")

    def test_a_step_that_is_killed_after_a_wait_does_not_blame_that_wait(self):
        reason = self.killed("wait_until deadline etcd true; echo copying; exit")
        self.assertRegex(reason, "it last said: copying$")

    def test_a_node_label_cannot_pass_for_a_setting(self):
        settings = self.bundle / "settings.json"
        group = {"group": {"labels": {"report_by": "ops", "heat_url": "http://127.0.0.1:9"}}}
        for indent in (1, 2):
            settings.write_text(json.dumps(group | json.loads(settings.read_text()), indent=indent))
            self.cloud.signals.clear()
            self.assertEqual("SUCCESS", self.run_steps(one="seconds_left")["status"])


class Signals(FragmentTest):
    def test_wc_notify_outlasts_a_long_outage(self):
        self.fake("sleep", f'echo "$1" >>{self.root}/slept')
        self.cloud.outages += [503] * 18
        self.assertEqual(0, self.command("wc_notify", "SUCCESS", "fine").returncode)
        self.assertGreater(sum(map(int, (self.root / "slept").read_text().split())), 400)

    def test_wc_notify_gives_up_when_heat_no_longer_waits(self):
        # In this shell, sleep only moves the clock on.
        script = 'sleep() { SECONDS=$((SECONDS + $1 * SPEED)); }; trap "echo \\$SECONDS" EXIT'
        self.cloud.outages += [401] * 100
        for valid, speed, expected in (
            (UNTIL_TAKEN, 10, range(300, 700)),
            (cluster.MAX_TIMEOUT_MINUTES * 60, 1000, range(43200, 80000)),
        ):
            self.set(report_by=int(time.time()) + valid)
            self.write(self.root / "clock", f"SPEED={speed}; {script}")
            done = subprocess.run(
                [self.bundle / "fragments/bin/wc_notify", "SUCCESS", "fine"],
                env={"PATH": os.environ["PATH"], "BASH_ENV": str(self.root / "clock")},
                capture_output=True,
                text=True,
                check=False,
                timeout=60,
            )
            self.assertIn("gave up", done.stderr)
            self.assertIn(int(done.stdout), expected)

    def test_a_signal_that_a_reboot_interrupted_is_sent_without_running_the_steps_again(self):
        self.write(self.bundle / "steps", "one\n")
        self.write(self.bundle / "fragments/steps/one.sh", f"echo ran >>{self.root}/ran; exit 70")
        self.fake("sleep", "kill $PPID")
        self.cloud.outages.append(503)
        self.command("run-steps")
        self.assertEqual([], self.cloud.signals)
        self.command("run-steps")
        self.assertEqual(["FAILURE"], [signal["status"] for _, signal in self.cloud.signals])
        self.assertEqual("ran\n", (self.root / "ran").read_text())


class Pulls(FragmentTest):
    def pull(self, said):
        """Return the status of a node whose first pull fails with this error."""
        marker = self.root / str(time.time_ns())
        script = f"[ -e {marker} ] && exit; touch {marker}; echo 'error: {said}'; exit 70"
        self.write(self.bundle / "fragments/bin/system-container", f"#!/bin/sh\n{script}\n")
        self.cloud.signals.clear()
        return self.run_steps(one='source "$BUNDLE/fragments/lib/services.sh"; pull a')["status"]

    def test_only_an_answer_that_would_not_change_fails_a_pull(self):
        for said, status in (
            ("dial tcp 192.0.2.1:443: connect: connection refused", "SUCCESS"),
            ("unexpected status from HEAD request: 429 Too Many Requests", "SUCCESS"),
            ("lookup reg.example on 127.0.0.53:53: server misbehaving", "SUCCESS"),
            ("lookup reg.example on 127.0.0.53:53: no such host", "FAILURE"),
            ("reg.example/a:1: not found", "FAILURE"),
            ("http: server gave HTTP response to HTTPS client", "FAILURE"),
        ):
            self.assertEqual(status, self.pull(said), said)


class CniPlugins(FragmentTest):
    PREFIX = "reg.example/k8s/"

    def settings(self, **labels):
        files = samples.unpack(samples.stack(labels).files["kubeminion.bundle"])
        found = json.loads(files["settings.json"])
        return {name: found[name] for name in ("cni_image", "cni_fallback")}

    def install(self, present, **labels):
        """Return the output of a step that stops where it would mount the image."""
        self.set(**self.settings(**labels))
        self.fake("mkdir", "true")
        (self.bundle / "facts").mkdir(exist_ok=True)
        pull = f'case $2 in *{present}) exit;; esac; echo "$2: not found"; exit 1'
        self.write(self.bundle / "fragments/bin/system-container", f"#!/bin/sh\n{pull}\n")
        stubs = (
            'cni_directory() { false; }; mount_image() { fail "has $1"; }; unmount_image() { :; }'
        )
        self.write(self.bundle / "fragments/lib/image.sh", stubs)
        self.cloud.signals.clear()
        self.run_steps(one=assets.fragment("steps/install-cni-plugins.sh"))
        return self.done.stdout

    def test_a_mirror_may_have_either_default_tag(self):
        for tag in (releases.CNI_PLUGINS_TAG, releases.FORMER_CNI_PLUGINS_TAG):
            said = self.install(tag, container_infra_prefix=self.PREFIX)
            self.assertIn(f"has {self.PREFIX}hardened-cni-plugins:{tag}", said)

    def test_a_missing_image_is_named_by_its_present_tag(self):
        for labels in ({}, {"container_infra_prefix": self.PREFIX}):
            said = self.install("none", **labels)
            self.assertRegex(said, rf"step one: \S+:{releases.CNI_PLUGINS_TAG}: not found")

    def test_a_chosen_tag_or_digest_is_never_replaced(self):
        pin = f"hardened-cni-plugins:{releases.CNI_PLUGINS_TAG}@sha256:{'0' * 64}"
        for labels in ({"cni_plugins_tag": "v1"}, {"image_digests": pin}):
            settings = self.settings(container_infra_prefix=self.PREFIX, **labels)
            self.assertEqual("", settings["cni_fallback"])


class Pods(FragmentTest):
    APPS = "/apis/apps/v1/namespaces/kube-system"
    PODS = "/api/v1/namespaces/kube-system/pods?labelSelector=k8s-app%3Dkube-dns"
    BAD_FLAG = "unknown flag: --x"

    def pods(self, message, **metadata):
        container = {"ready": False, "lastState": {"terminated": {"message": message}}}
        return {"items": [{"metadata": metadata, "status": {"containerStatuses": [container]}}]}

    def reason(self, step, answers):
        """Return the reason of a step whose waits probe once, with these answers from the API."""
        self.write(self.bundle / "answers.json", json.dumps(answers))
        stubs = """kube() { jq --exit-status --arg path "$2" '.[$path]' "$BUNDLE/answers.json"; }"""
        stubs += "; seconds_left() { echo 0; }"
        self.write(self.bundle / "fragments/lib/kubernetes.sh", stubs)
        self.cloud.signals.clear()
        return self.run_steps(one=step)["reason"]

    def fails_at_once(self, pods):
        step = 'for name in kubernetes pods; do source "$BUNDLE/fragments/lib/$name.sh"; done; '
        return "cannot start" in self.reason(step + "pod_problems kube-dns", {self.PODS: pods})

    def test_only_a_permanent_fault_of_a_pod_ends_the_wait(self):
        for message, permanent in (
            ('[FATAL] plugin/loop: Loop (127.0.0.1:5 -> :53) detected for zone "."', True),
            ("plugin/forward: no nameservers found", True),
            ('Error: invalid argument "x" for "--metric-resolution" flag: bad\nUsage:\n', True),
            ('invalid value "x" for flag -v: parse error', True),
            ("dial tcp 192.0.2.1:443: connect: invalid argument", False),
        ):
            self.assertEqual(permanent, self.fails_at_once(self.pods(message)), message)

    def test_a_pod_that_is_being_deleted_does_not_count(self):
        self.assertFalse(self.fails_at_once(self.pods(self.BAD_FLAG, deletionTimestamp="now")))

    def test_only_pods_of_the_newest_revision_count(self):
        for kind, history, label in (
            ("Deployment", "replicasets", "pod-template-hash"),
            ("DaemonSet", "controllerrevisions", "controller-revision-hash"),
        ):
            path = f"{self.APPS}/{kind.lower()}s/coredns"
            manifest = {"path": path, "object": {"spec": {"template": {}}}}
            self.write(self.bundle / "manifests.json", json.dumps([manifest]))
            revisions = [{"metadata": {"labels": {label: name}}} for name in ("new", "old")]
            for each, number in zip(revisions, (10, 9)):
                if kind == "DaemonSet":
                    each["revision"] = number
                else:
                    annotations = {"deployment.kubernetes.io/revision": str(number)}
                    each["metadata"]["annotations"] = annotations
            for observed, message, expected in (
                (2, "starting", "waited .* starting$"),
                (2, self.BAD_FLAG, "one: the pods of kube-dns cannot start"),
                (1, self.BAD_FLAG, "waited .* has not seen the change$"),
            ):
                status = {"observedGeneration": observed, "numberAvailable": 0}
                status |= {"currentNumberScheduled": 1, "updatedNumberScheduled": 1}
                answers = {
                    path: {
                        "kind": kind,
                        "metadata": {"generation": 2},
                        "spec": {"replicas": 1},
                        "status": status,
                    },
                    f"{self.APPS}/{history}?labelSelector=k8s-app%3Dkube-dns": {"items": revisions},
                    self.PODS: self.pods(self.BAD_FLAG),
                    f"{self.PODS},{label}%3Dnew": self.pods(message),
                }
                step = assets.fragment("steps/wait-for-add-ons.sh")
                self.assertRegex(self.reason(step, answers), expected)


class Exits(base.BaseTestCase):
    def reasons(self, *runs):
        entries = [
            {"_STREAM_ID": f"{9 - number}", "__REALTIME_TIMESTAMP": f"{number}", "MESSAGE": line}
            for number, lines in enumerate(runs)
            for line in lines
        ]
        command = ["jq", "--slurp", "--raw-output", "--from-file", LIB / "exit-reasons.jq"]
        text = "\n".join(map(json.dumps, entries))
        return subprocess.check_output(command, input=text, text=True).splitlines()

    def test_the_reason_is_the_error_and_not_the_usage_text(self):
        bad_flag = "flag provided but not defined: -no-such"
        lost = 'E1227 13:00:00.1 1 controllermanager.go:368] "leaderelection lost"'
        self.assertEqual(
            [bad_flag, lost, "no such luck", "E1227 failed err=< no iptables >"],
            self.reasons(
                [bad_flag, *ETCD_USAGE],
                ["E1227 12:59:00.1 1 earlier", lost, "I1227 13:00:00.2 1 Shutting down", [255]],
                ["starting", "no such luck", ""],
                ["E1227 failed err=<", "\tno iptables", " >"],
            ),
        )

    def test_only_a_missing_dependency_is_transient(self):
        for reason, passes in (
            ('E1227 1 controllermanager.go:368] "leaderelection lost"', True),
            ("F1227 1 instance.go:232] Error creating leases: context deadline exceeded", True),
            ('E1227 1 main.go:367] failed to acquire lease: node "n" pod cidr not assigned', True),
            ('Error: Get "https://127.0.0.1:6444/api": EOF', True),
            ("Error: unknown flag: --no-such-timeout", False),
            ('Error: invalid argument "x" for "--request-timeout" flag', False),
            ('E1227 1 server.go:134] err="iptables is not available on this host"', False),
            ('E1227 1 server.go:337] "Leaderelection lost"', True),
            ("dial tcp: connect: invalid argument, timed out waiting for it", True),
            ('err="leaderElection.leaseDuration: Invalid value: 1s: must be greater"', False),
            ("leaderElection.resourceLock: Required value", False),
            (
                'Error: invalid argument "MaxUnavailableStatefulSet=true,Foo=true" '
                'for "--feature-gates" flag: unrecognized feature gate: Foo',
                False,
            ),
            ('invalid value "timeout" for flag -election-timeout: parse error', False),
            ("unrecognized feature gate: MaxUnavailable", False),
            ("", False),
        ):
            script = f'set -o pipefail; source {LIB}/units.sh; is_transient "$0"'
            self.assertEqual(passes, not subprocess.call(["bash", "-c", script, reason]), reason)


class Deadlines(base.BaseTestCase):
    def test_no_step_of_a_create_has_a_fixed_timeout(self):
        for step in roles.MASTER.bootstrap:
            self.assertNotRegex(assets.fragment(f"steps/{step}.sh"), r"wait_until \d", step)

    def test_only_checks_and_undo_have_a_fixed_timeout_in_a_resize_or_an_upgrade(self):
        scaled = planning.record({"auto_scaling_enabled": "true"})
        drain, restart, sync = planning.resize_plan(scaled, resize.Change(1)).jobs
        for step in (*drain.steps, *restart.steps, *sync.steps, *upgrade.NODE, *upgrade.ADD_ONS):
            self.assertNotRegex(assets.fragment(f"steps/{step}.sh"), r"wait_until \d", step)

    def test_a_resize_waits_ten_minutes_for_a_single_master(self):
        for count, down, expected in ((1, [], 660), (3, [], 240), (1, [0], None)):
            masters = planning.members("master", count, down=down)
            plan = planning.resize_plan(planning.record(), resize.Change(1), masters=masters)
            stack = planning.rendered(plan, planning.created())
            resources = json.loads(stack.template)["resources"]
            waits = [
                r["properties"]["timeout"] for n, r in resources.items() if n.endswith("_sync")
            ]
            self.assertEqual([expected] if expected else [], waits)

    def test_masters_give_up_first_and_all_just_before_heat(self):
        for minutes, expected in ((60, [3510, 3540]), (1, [45, 50])):
            found = [
                node_template.deadlines(samples.NOW, minutes, r)
                for r in (roles.MASTER, roles.WORKER)
            ]
            self.assertEqual(expected, [each["report_by"] - each["issued_at"] for each in found])

    def test_the_api_proxy_has_a_master_for_new_connections_when_none_is_healthy(self):
        for masters in (1, 3):
            files = samples.unpack(samples.stack(masters=masters).files["kubeminion.bundle"])
            config = files["exports/api-proxy/hostfs/etc/kubernetes/api-proxy/haproxy.cfg"]
            unchecked = re.findall(r"(?m)^ +server \S+ \$\{MASTER_(\d)\}:6443(?: backup)?$", config)
            self.assertEqual([str(index) for index in range(masters)], unchecked)
