"""Which worker the masters replace, and how they ask Magnum for it."""

import json
import socket
import subprocess
import time

from oslotest import base

from k8s_containerized_driver.rendering import assets
from k8s_containerized_driver.rendering.node import fragments
from k8s_containerized_driver.spec import labels_and_taints, names
from tests.unit import fragment_base

NOW = 1_780_000_000
DELAY, HOUR, DAY = 300, 3600, 86400
CLUSTER = {"uuid": "0123abcd-0000-4000-8000-000000000000", "status": "UPDATE_COMPLETE"}
EXEMPT = {"k8s-containerized/healing": "off"}
CONFIG_MAPS = "/api/v1/namespaces/kube-system/configmaps"
CLUSTER_PATH = f"/v1/clusters/{CLUSTER['uuid']}"


def group(name, uuid, **fields):
    usual = {"role": "worker", "is_default": False, "node_count": 3, "status": "CREATE_COMPLETE"}
    return {"name": name, "uuid": uuid} | usual | fields


MASTERS = group("default-master", "aaaa0000", role="master", is_default=True)
DEFAULT = group("default-worker", "bbbb0000", is_default=True)
SPACED = group("Big GPU nodes!", "cccc0000", node_count=2)
TWINS = group("batch-jobs-a", "dddd0000"), group("batch-jobs-b", "dddd1111")
GROUPS = [MASTERS, DEFAULT, SPACED, *TWINS]


def name(index, of=DEFAULT):
    if of["is_default"]:
        return names.worker(names.unique("k", CLUSTER["uuid"]), index)
    return names.worker(names.of_group("k", CLUSTER["uuid"], of["name"], of["uuid"]), index)


def ago(seconds, now=NOW):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(now - seconds))


def node(index, down=None, of=DEFAULT, age=2 * DAY, labels=None, ready="Unknown"):
    """Return a Node that is Ready, or that has not been Ready for `down` seconds."""
    own = {
        "magnum.openstack.org/role": of["role"],
        "magnum.openstack.org/nodegroup": labels_and_taints.value_for(of["name"]),
    }
    condition = {
        "type": "Ready",
        "status": "True" if down is None else ready,
        "lastTransitionTime": ago(age if down is None else down),
    }
    return {
        "metadata": {
            "name": name(index, of),
            "uid": f"uid-{index}",
            "creationTimestamp": ago(age),
            "labels": own | (labels or {}),
        },
        "status": {"conditions": [{"type": "DiskPressure", "status": "False"}, condition]},
    }


def healthy(count):
    return [node(100 + index) for index in range(count)]


def entry(index, seconds, of=DEFAULT):
    return {"node": name(index, of), "group": of["name"], "at": ago(seconds)}


def decide(nodes, history=(), cluster=CLUSTER, groups=GROUPS):
    given = [{"items": nodes}, {"data": {"history": json.dumps(history)}}]
    given += [cluster, {"nodegroups": groups}] if cluster else []
    values = ("--argjson", "now", str(NOW), "--argjson", "delay", str(DELAY))
    done = subprocess.run(
        ["jq", *values, assets.fragment("lib/healing.jq")],
        input=json.dumps(given),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return json.loads(done.stdout)


class Decision(base.BaseTestCase):
    def check(self, *rows):
        """Each row has the worker to replace or a part of the status, and then the inputs."""
        for expected, *inputs in rows:
            found = decide(*inputs)
            if "heal" in found:
                self.assertEqual(expected, found["heal"]["name"])
            else:
                self.assertIn(" ", expected, found)
                self.assertIn(expected, found["status"])

    def test_the_worker_that_is_down_longest_is_replaced_after_the_delay(self):
        silent, new = (node(0, age=age) | {"status": {}} for age in (DELAY, 5))
        self.check(
            ("No worker needs healing.", []),
            ("No worker needs healing.", healthy(2)),
            ("delay of 300 seconds", [node(0, DELAY - 1), *healthy(2)]),
            (name(0), [node(0, DELAY), *healthy(2)]),
            (name(0), [node(0, DELAY, ready="False"), *healthy(2)]),
            (name(0), [silent, *healthy(2)]),
            ("delay of 300 seconds", [new, *healthy(2)]),
            (name(1), [node(0, HOUR), node(1, DAY), *healthy(3)]),
        )

    def test_a_master_is_neither_replaced_nor_counted(self):
        labelled = node(0, HOUR, labels={"node-role.kubernetes.io/control-plane": ""})
        self.check(
            ("No worker needs healing.", [labelled, node(1, HOUR, MASTERS), *healthy(5)]),
            ("no worker is Ready", [node(0, HOUR), node(1, of=MASTERS)]),
        )

    def test_healing_pauses_when_too_many_workers_are_down(self):
        def down(count):
            return [node(0, HOUR), *(node(index, 1) for index in range(1, count))]

        self.check(
            ("no worker is Ready", down(1)),
            ("no worker is Ready", down(3)),
            (name(0), down(1) + healthy(1)),
            ("2 of 4 workers are not Ready, and the limit is 1.", down(2) + healthy(2)),
            (name(0), down(2) + healthy(3)),
            (name(0), down(6) + healthy(9)),
            ("7 of 15 workers", down(7) + healthy(8)),
        )

    def test_healing_waits_until_magnum_is_idle(self):
        nodes = [node(0, HOUR), *healthy(2)]
        busy = [DEFAULT, SPACED | {"status": "DELETE_IN_PROGRESS"}]
        self.check(
            (name(0), nodes, [], CLUSTER | {"status": "CREATE_COMPLETE"}),
            ("is UPDATE_FAILED", nodes, [], CLUSTER | {"status": "UPDATE_FAILED"}),
            ("is UPDATE_IN_PROGRESS", nodes, [], CLUSTER | {"status": "UPDATE_IN_PROGRESS"}),
            ("Big GPU nodes! is DELETE_IN_PROGRESS", nodes, [], CLUSTER, busy),
        )

    def test_a_worker_and_its_replacement_are_left_alone_for_a_day(self):
        old, new = [node(0, HOUR), *healthy(3)], [node(1, DELAY, age=HOUR), *healthy(3)]
        self.check(
            ("already requested", old, [entry(0, DAY - 1)]),
            (name(0), old, [entry(0, DAY)]),
            ("itself a replacement", new, [entry(0, 2 * HOUR)]),
            ("itself a replacement", [node(2, age=HOUR + 9, of=SPACED), *new], [entry(0, DAY - 1)]),
            (name(1), new, [entry(0, DAY)]),
            (name(1), new, [entry(0, HOUR - 9)]),
            (name(1), new, [entry(0, 2 * HOUR, SPACED)]),
            (name(1), [node(2, age=HOUR + 9), *new], [entry(0, 2 * HOUR)]),
        )

    def test_a_skipped_worker_does_not_block_the_next(self):
        exempt, others = node(0, DAY, labels=EXEMPT), [node(1, HOUR), *healthy(3)]
        stranger = node(0, DAY, group("deleted", "eeee0000"))
        self.check(
            ("has the label k8s-containerized/healing=off", [exempt, *healthy(3)]),
            ("none of the cluster's node groups", [stranger, *healthy(3)]),
            (name(1), [exempt, *others]),
            (name(1), [stranger, *others]),
            (name(1), [node(0, DAY), *others], [entry(0, HOUR)]),
            ("already requested", [exempt, *others], [entry(1, HOUR)]),
        )

    def test_nothing_changes_for_two_minutes_after_a_request(self):
        nodes = [node(0, HOUR), *healthy(2)]
        self.assertEqual({"history": [entry(9, 119)]}, decide(nodes, [entry(9, 119)]))
        self.check((name(0), nodes, [entry(9, 120)]))

    def test_the_node_group_is_found_and_the_history_keeps_one_day(self):
        for each in GROUPS[1:]:
            found = decide([node(0, HOUR, each), *healthy(2)], [entry(8, DAY), entry(9, HOUR)])
            expected = {"uuid": each["uuid"], "node_count": each["node_count"]}
            self.assertEqual(expected, found["heal"]["group"])
            self.assertEqual([entry(9, HOUR), entry(0, 0, each)], found["history"])

    def test_magnum_is_needed_only_for_a_candidate(self):
        def asks(*nodes, history=()):
            return "ask_magnum" in decide([*nodes, *healthy(2)], history, cluster=None)

        self.assertTrue(asks(node(0, HOUR)))
        self.assertFalse(asks(node(0, 1)))
        self.assertFalse(asks(node(0, HOUR), node(1, HOUR)))
        self.assertFalse(asks(node(0, HOUR, labels=EXEMPT)))
        self.assertFalse(asks(node(0, HOUR), history=[entry(0, HOUR)]))


class Services(fragment_base.Cloud):
    """Adds Magnum and the Kubernetes API to the local Keystone."""

    def serve(self):
        self.server.calls.append((self.command, self.path))
        if self.path.startswith("/v3/"):
            super().do_POST()
            return
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        service = self.magnum if self.path.startswith(CLUSTER_PATH) else self.kubernetes
        status, answer = service(self.server, body)
        if status:
            text = json.dumps(answer).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text)

    do_GET = do_POST = do_PUT = do_DELETE = serve

    def magnum(self, cloud, body):
        if self.headers["X-Auth-Token"] != "token":
            return 401, {}
        if self.headers["OpenStack-API-Version"] != "container-infra 1.10":
            return 406, {}
        if self.path == f"{CLUSTER_PATH}/actions/resize":
            cloud.resizes.append((body, json.loads(cloud.stored["data"]["history"])))
            return cloud.resize_status, {"errors": [{"detail": "It is\nnot allowed."}]}
        if self.path == f"{CLUSTER_PATH}/nodegroups":
            cloud.before_resize()
            return 200, {"nodegroups": GROUPS}
        return 200, CLUSTER

    def kubernetes(self, cloud, body):
        if self.path == "/api/v1/nodes":
            return 200, {"items": cloud.nodes}
        if self.path == "/api/v1/namespaces/default/events":
            cloud.events.append(body)
            return 201, body
        if self.command != "POST" and not cloud.stored:
            return 404, {"message": "not found"}
        if self.command == "DELETE":
            cloud.stored = None
        elif body:
            version = cloud.stored["metadata"]["resourceVersion"] if cloud.stored else None
            if body["metadata"].get("resourceVersion") != version:
                return 409, {"message": "conflict"}
            body["metadata"]["resourceVersion"] = f"{version or ''}1"
            cloud.stored = body
        return 200, cloud.stored


class Command(fragment_base.FragmentTest):
    def setUp(self):
        super().setUp()
        cloud = self.cloud
        cloud.RequestHandlerClass = Services
        cloud.calls, cloud.resizes, cloud.events, cloud.stored = [], [], [], None
        cloud.resize_status, cloud.before_resize = 202, lambda: None
        cloud.nodes = [node(0, HOUR, SPACED), *healthy(2)]
        # The command reads the real clock, so the Node must have failed before that.
        cloud.nodes[0]["status"]["conditions"][-1]["lastTransitionTime"] = ago(HOUR, time.time())
        self.worker = name(0, SPACED)

        for path, text in fragments.gather(["bin/heal-workers"]).items():
            self.write(self.bundle / path, text.replace("/etc/kubernetes", str(self.root)))
        self.write(self.root / "kubelet/ca.crt", "")
        self.write(self.root / "healer/login.json", json.dumps(self.login))
        healing = {"delay": DELAY, "cluster_url": self.url + CLUSTER_PATH}
        self.set(api_proxy=self.url, healing=healing)

    def heal(self):
        self.cloud.calls.clear()
        done = self.command("heal-workers")
        self.assertEqual(0, done.returncode, done.stderr)
        return done.stdout

    def stored(self):
        data = self.cloud.stored["data"]
        return [each["node"] for each in json.loads(data["history"])], data["status"]

    def test_one_of_a_thousand_workers_is_replaced_once(self):
        self.cloud.nodes[1:] = healthy(999)
        said = self.heal()
        self.assertEqual("", self.heal())

        ((request, (claim,)),) = self.cloud.resizes
        self.assertEqual(
            {"node_count": 2, "nodegroup": SPACED["uuid"], "nodes_to_remove": [self.worker]},
            request,
        )
        sentence = f"The healer asked Magnum to replace worker {self.worker} at {claim['at']}."
        self.assertEqual(([self.worker], sentence), self.stored())
        self.assertEqual(sentence + "\n", said)
        (event,) = self.cloud.events
        self.assertEqual((sentence, "uid-0"), (event["message"], event["involvedObject"]["uid"]))

    def test_a_healthy_cluster_costs_two_reads(self):
        self.cloud.nodes = healthy(2)
        self.heal()
        self.assertEqual("", self.heal())
        self.assertEqual(([], "No worker needs healing."), self.stored())
        self.assertEqual(
            [("GET", f"{CONFIG_MAPS}/k8s-containerized-healing"), ("GET", "/api/v1/nodes")],
            self.cloud.calls,
        )

    def test_the_master_that_writes_second_does_not_call_magnum(self):
        for version in ("1", "2"):
            other = {"metadata": {"resourceVersion": version}}
            self.cloud.before_resize = lambda other=other: setattr(self.cloud, "stored", other)
            self.assertIn("Another master", self.heal())
        self.assertEqual([], self.cloud.resizes)

    def test_a_refused_request_is_taken_back(self):
        self.cloud.resize_status = 403
        self.heal()
        history, status = self.stored()
        self.assertEqual(([], []), (history, self.cloud.events))
        self.assertIn("Magnum refused the call with HTTP 403 (It is not allowed).", status)

    def test_a_request_that_finds_no_connection_is_taken_back(self):
        closed = socket.socket()
        self.addCleanup(closed.close)
        closed.bind(("127.0.0.1", 0))
        healing = {"delay": DELAY, "cluster_url": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        self.cloud.before_resize = lambda: self.set(healing=healing)
        self.heal()
        history, status = self.stored()
        self.assertEqual([], history)
        self.assertIn("not replaced because the connection to Magnum failed", status)

    def test_a_request_that_may_have_arrived_stays_in_the_history(self):
        for answer, cause in ((504, "HTTP 504"), (None, "curl error 52")):
            self.cloud.stored, self.cloud.resize_status = None, answer
            self.heal()
            history, status = self.stored()
            self.assertEqual([self.worker], history)
            self.assertRegex(status, f"the result is unknown because .* {cause}")

    def test_a_wrong_or_missing_login_pauses_healing(self):
        login = self.root / "healer/login.json"
        login.write_text(json.dumps(self.login | {"password": "wrong"}))
        self.assertIn("Keystone gave the healer no token", self.heal())
        login.unlink()
        self.assertIn("n0 does not have the healer's login yet", self.heal())
        self.assertEqual([], self.stored()[0])

    def test_turning_healing_off_deletes_the_config_map_once(self):
        self.cloud.nodes = []
        self.heal()
        self.set(healing=None)
        self.heal()
        self.assertIsNone(self.cloud.stored)
        self.heal()
        self.assertEqual([], self.cloud.calls)
