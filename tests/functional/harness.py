"""Driving the lab as a tenant does. These tests run under `tools/lab exec`.

Changes go through the real `openstack` client. Looking and waiting use the APIs, which is quicker.
"""

import functools
import json
import logging
import math
import os
import re
import subprocess
import time
import unittest
import uuid
from pathlib import Path
from unittest import mock

from cryptography.hazmat.primitives.asymmetric import ed25519
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from oslotest import base

from lab import accounts, catalog, layout, options

LAB = str(layout.CHECKOUT / "tools/lab")
BUSYBOX = f"{os.environ.get('LAB_REGISTRY')}/busybox:latest"
# The system containers of a node with the default labels.
WORKER_SERVICES = {"api-proxy", "flannel", "kube-proxy", "kubelet", "network-policy"}
MASTER_SERVICES = WORKER_SERVICES | {
    *("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
}
CLOUD_LISTS = {
    "servers": ("nova", "servers/detail"),
    "server_groups": ("nova", "os-server-groups"),
    "networks": ("neutron", "v2.0/networks"),
    "subnets": ("neutron", "v2.0/subnets"),
    "routers": ("neutron", "v2.0/routers"),
    "ports": ("neutron", "v2.0/ports"),
    "floatingips": ("neutron", "v2.0/floatingips"),
    "security_groups": ("neutron", "v2.0/security-groups"),
    "loadbalancers": ("octavia", "v2/lbaas/loadbalancers"),
    "volumes": ("cinder", "volumes/detail"),
    "secrets": ("barbican", "v1/secrets?limit=100"),
}
UNDO = {"kill": "start", "pause": "resume", "off": "on", "cut": "on", "freeze": "thaw"}
SECONDS_AFTER_A_FAILURE = 180

# LabTest lowers this limit on every wait after a test has failed.
longest_wait = math.inf
# The action that restores each stopped service and server, by its command and its name.
stopped = {}
# The clusters that a class could not delete, by the name of the class.
undeleted = {}

# oslotest would keep, and stestr print, every request that a test makes.
for noisy in ("keystoneauth", "stevedore", "urllib3"):
    logging.getLogger(noisy).setLevel(logging.WARNING)


def slow(test):
    """Skips a test unless tools/test was given --full."""
    return unittest.skipUnless(os.environ.get("FULL_TESTS"), "only with --full")(test)


def cannot_run(reason):
    return AssertionError(reason) if os.environ.get("CI") else unittest.SkipTest(reason)


def need(*services):
    """Ends a test, or the setup of a class, unless the lab runs these services."""
    if not set(services) <= set(options.current().extras):
        raise cannot_run(f"This needs: tools/lab up --with {','.join(services)}")


def session(account=None):
    """By default, that of the member whom the `openstack` client logs in as."""
    return accounts.session(account or accounts.Account("demo", os.environ["OS_PROJECT_NAME"]))


def attempt(*command, timeout=300, input="", **options):
    words, timeout = list(map(str, command)), min(timeout, longest_wait)
    return subprocess.run(
        words, capture_output=True, text=True, timeout=timeout, input=input, check=False, **options
    )


def run(*command, **options):
    done = attempt(*command, **options)
    if done.returncode:
        raise AssertionError(
            f"{command} exited with {done.returncode}:\n{done.stdout}{done.stderr}"
        )
    return done.stdout.strip()


def openstack(*arguments):
    return run("openstack", *arguments)


def eventually(what, probe, seconds=90):
    """Returns the first true result. A failed assertion counts as not yet."""
    seconds = min(seconds, longest_wait)
    deadline = time.monotonic() + seconds
    while True:
        try:
            if last := probe():
                return last
        except AssertionError as error:
            last = error
        if time.monotonic() > deadline:
            raise AssertionError(f"Waited {seconds} s for {what}; last: {last}")
        time.sleep(1)


def heat(path, method="GET", **options):
    url = f"{layout.HEAT}/v1/{session().get_project_id()}/{path}"
    answer = session().request(url, method, **options)
    return answer.json() if answer.content else None


def resources(stack_id):
    return {
        each["resource_name"]: each for each in heat(f"stacks/{stack_id}/resources")["resources"]
    }


def outputs(stack_id):
    found = heat(f"stacks/{stack_id}")["stack"]["outputs"]
    return {each["output_key"]: each["output_value"] for each in found}


def cloud(kind):
    service, path = CLOUD_LISTS[kind]
    if service not in catalog.services():
        return []
    headers = {"OpenStack-API-Version": "compute 2.79"} if service == "nova" else {}
    # Magnum keeps a cluster's secrets in its own project.
    caller = session(accounts.MAGNUM if service == "barbican" else None)
    found = caller.get(f"{catalog.api(service)}/{path}", headers=headers).json()[kind]
    # Neutron makes a project's default security group when it is first needed.
    return [each for each in found if each.get("name") != "default"]


def inventory():
    """Everything that the project has, to show that a delete leaves nothing."""
    found = {
        (kind, each.get("id") or each["secret_ref"]) for kind in CLOUD_LISTS for each in cloud(kind)
    }
    query = {"trustor_user_id": session().get_user_id()}
    trusts = session().get(f"{layout.KEYSTONE}/v3/OS-TRUST/trusts", params=query).json()["trusts"]
    project = session().get_project_id()
    found |= {("trusts", trust["id"]) for trust in trusts if trust["project_id"] == project}
    return found | {("stacks", stack["id"]) for stack in heat("stacks?show_nested=true")["stacks"]}


def template(*options, image="instant"):
    name = f"template-{uuid.uuid4().hex[:6]}"
    basics = (
        "--coe=kubernetes",
        "--external-network=public",
        f"--dns-nameserver={layout.CLOUD_ADDRESS}",
    )
    flavors = ("--flavor=m1.small", "--master-flavor=m1.small")
    openstack(
        "coe",
        "cluster",
        "template",
        "create",
        name,
        f"--image={image}",
        *basics,
        *flavors,
        *options,
    )
    return name


def instant_template():
    return _instant_template(os.environ["OS_PROJECT_NAME"])


@functools.cache
def _instant_template(_project):
    return template()


class Cluster:
    def __init__(self, name, cluster_template, *options, nodes=1):
        arguments = [
            f"--cluster-template={cluster_template}",
            f"--node-count={nodes}",
            "--timeout=10",
        ]
        said = openstack("coe", "cluster", "create", name, *arguments, *options)
        self.follow(said.split()[4])

    @classmethod
    def existing(cls, cluster_uuid):
        cluster = cls.__new__(cls)
        cluster.follow(cluster_uuid)
        return cluster

    def follow(self, cluster_uuid):
        self.uuid = cluster_uuid
        self.url = f"{layout.MAGNUM}/v1/clusters/{self.uuid}"
        eventually("Magnum to list the cluster", self.show)

    def get(self, path=""):
        # The newest that every release has, and that still shows a cluster's stack.
        latest = {"OpenStack-API-Version": f"container-infra {'latest' if path else '1.11'}"}
        answer = session().get(self.url + path, headers=latest, raise_exc=False)
        return None if answer.status_code == 404 else answer.json()

    def show(self):
        return self.get()

    def settle(self, seconds=600):
        def settled():
            found = self.show()
            return found if not found["status"].endswith("IN_PROGRESS") else None

        return eventually("the cluster to settle", settled, seconds)

    def expect(self, status, seconds=600):
        found = self.settle(seconds)
        assert found["status"] == status, f"{found['status']}: {found['status_reason']}"
        return found

    def group(self, name="default-worker"):
        return self.get(f"/nodegroups/{name}")

    def groups(self):
        return [self.group(each["uuid"]) for each in self.get("/nodegroups")["nodegroups"]]

    def change(self, *command, expect="UPDATE_COMPLETE"):
        """Most requests are casts: the client returns before the status has moved."""
        before = self.groups()
        openstack("coe", *command)
        eventually("Magnum to take the request", lambda: self.groups() != before)
        if expect == "UPDATE_FAILED":
            eventually("the failure", lambda: self.show()["status"] == expect, 600)
        return self.expect(expect) if expect else None

    def resize(self, count, *remove, group="default-worker", **options):
        named = [f"--nodes-to-remove={node}" for node in remove]
        command = ("cluster", "resize", self.uuid, count, f"--nodegroup={group}", *named)
        return self.change(*command, **options)

    def upgrade(self, cluster_template, *more, **options):
        return self.change("cluster", "upgrade", self.uuid, cluster_template, *more, **options)

    def expect_health(self, status):
        def has_it():
            found = self.show()
            assert found["health_status"] == status, found["health_status_reason"]
            return found["health_status_reason"]

        return eventually(f"the cluster to be {status}", has_it, 150)

    def server_ids(self):
        return {name: server["id"] for name, server in self.servers().items()}

    def delete(self):
        delete_all([self])

    def servers(self, part=""):
        """By name."""
        mine = (each for each in cloud("servers") if f"-{self.uuid[:8]}-" in each["name"])
        return {
            each["name"]: each
            for each in sorted(mine, key=lambda s: s["name"])
            if part in each["name"]
        }

    @property
    def masters(self):
        return list(self.servers("-master-"))

    @property
    def workers(self):
        return list(self.servers("-node-"))

    def fetch_kubeconfig(self, *options):
        directory = layout.RUN / "tests" / self.uuid
        directory.mkdir(parents=True, exist_ok=True)
        openstack("coe", "cluster", "config", self.uuid, "--force", "--dir", directory, *options)
        return directory / "config"

    @functools.cached_property
    def kubeconfig(self):
        return self.fetch_kubeconfig()

    def kubectl(self, *arguments, call=run, **options):
        cache = f"--cache-dir={self.kubeconfig.parent}/cache"
        return call("kubectl", f"--kubeconfig={self.kubeconfig}", cache, *arguments, **options)

    def objects(self, *arguments):
        return json.loads(self.kubectl("get", *arguments, "--output=json"))

    def nodes(self):
        return {node["metadata"]["name"]: node for node in self.objects("nodes")["items"]}

    def ready_nodes(self):
        return sorted(name for name, node in self.nodes().items() if is_ready(node))

    def apply(self, *objects):
        self.kubectl("apply", "--filename=-", input="\n".join(map(json.dumps, objects)))

    def start_pod(self, name, node, image=BUSYBOX, **more):
        spec = web_pod_spec(image) | {"nodeName": node, **more}
        metadata = {"name": name, "labels": {"app": name}}
        self.apply({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
        self.kubectl("wait", "--for=condition=Ready", f"pod/{name}", "--timeout=120s")
        return self.objects("pod", name)["status"]["podIP"]

    def in_pod(self, name, script, call=run):
        return self.kubectl("exec", name, "--", "sh", "-c", script, call=call)


def delete_all(clusters):
    if present := [cluster.uuid for cluster in clusters if cluster.show()]:
        openstack("coe", "cluster", "delete", *present)
    for cluster in clusters:
        eventually("the cluster to go", lambda cluster=cluster: cluster.show() is None, 240)


def ssh_public_key():
    key = ed25519.Ed25519PrivateKey.generate().public_key()
    return key.public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()


def is_ready(item):
    conditions = item["status"].get("conditions", [])
    return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)


def web_pod_spec(image=BUSYBOX):
    script = (
        "hostname >/tmp/index.html; head -c 1048576 /dev/zero >/tmp/big; echo serving; "
        "httpd -p 8080 -h /tmp; trap exit TERM; sleep infinity & wait"
    )
    container = {
        "name": "web",
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "command": ["sh", "-c", script],
        "readinessProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 1},
    }
    return {"containers": [container], "terminationGracePeriodSeconds": 10}


def on(server, script, call=run, **options):
    return call(LAB, "node", server, "bash", "-euo", "pipefail", "-c", script, **options)


def power(server, switch):
    _control("power", server, switch)


def service(name, action):
    _control("service", name, action)


def _control(command, name, action):
    if action in UNDO:
        stopped[command, name] = UNDO[action]
    run(LAB, command, name, action)
    if stopped.get((command, name)) == action:
        del stopped[command, name]


def restore_lab():
    """Starts the services, and then the servers, that tests have stopped."""
    for command, name in sorted(stopped, reverse=True):
        # A server may have been deleted since it was stopped.
        call = run if command == "service" else attempt
        call(LAB, command, name, stopped.pop((command, name)))


def short_waits():
    return mock.patch(f"{__name__}.longest_wait", SECONDS_AFTER_A_FAILURE)


def address(server, kind="fixed"):
    (addresses,) = server["addresses"].values()
    return next((each["addr"] for each in addresses if each["OS-EXT-IPS:type"] == kind), None)


def magnum_log():
    return Path(layout.LOGS / "magnum.log").read_text(errors="replace")


class LabTest(base.BaseTestCase):
    """Tests that share a cluster are numbered, and run in that order.

    After a test fails, the lab is restored and the later tests of its class run with short waits.
    A later test that fails too, or cannot start, is skipped with the name of the first failure.
    """

    # A class whose clusters cannot fit in the default quotas takes accounts.LARGE.
    account = accounts.MEMBER

    def __init_subclass__(cls, **options):
        """Defers an error of setUpClass to setUp, so that every test of the class is reported."""
        super().__init_subclass__(**options)
        set_up = cls.setUpClass.__func__

        def set_up_class(running):
            if running is not cls:
                return set_up(running)
            cls.clusters = []
            # While there is an obstacle, which is an exception, no test of the class can start.
            cls.failed_test = cls.failed_clean_up = cls.obstacle = None
            try:
                set_up(cls)
            except Exception as error:  # noqa: BLE001 (setUp raises it)
                cls.obstacle = error

        cls.setUpClass = classmethod(set_up_class)

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        if "LAB_REGISTRY" not in os.environ:
            raise cannot_run("These tests need the lab: run them with tools/test.")
        os.environ["OS_PROJECT_NAME"] = cls.account.project
        cls.addClassCleanup(cls._clean_up)
        for name, clusters in undeleted.items():
            # Set first, because Magnum may not answer after a failed clean-up.
            cls.failed_clean_up = f"The clean-up of {name}"
            if any(cluster.show() for cluster in clusters):
                break
            cls.failed_clean_up = None

    @classmethod
    def _clean_up(cls):
        undeleted[cls.__name__] = cls.clusters
        restore_lab()
        delete_all(cls.clusters)
        del undeleted[cls.__name__]

    def setUp(self):
        super().setUp()
        errors = []
        self.addOnException(lambda exc_info: errors.append(exc_info[1]))
        self.addCleanup(self._contain, errors)
        if self.obstacle:
            raise self.obstacle
        if self.failed_test:
            self.enterContext(short_waits())

    def _contain(self, errors):
        """Runs after the test's own clean-ups. testtools reports the last exception raised."""
        cls, earlier = type(self), self.failed_test or self.failed_clean_up
        if all(isinstance(error, unittest.SkipTest) for error in errors):
            return
        if not cls.obstacle:
            cls._recover()
        if earlier:
            self.skipTest(f"{earlier} failed earlier. This test then met: {errors[0]!r:.300}")
        if cls.clusters or cls.obstacle or re.match(r"test_\d", self._testMethodName):
            cls.failed_test = self._testMethodName

    @classmethod
    def _recover(cls):
        try:
            with short_waits():
                restore_lab()
                for cluster in cls.clusters:
                    if cluster.show():
                        cluster.settle()
        except Exception as error:  # noqa: BLE001 (setUp raises it)
            cls.obstacle = error

    @classmethod
    def create(cls, *arguments, **options):
        cls.clusters.append(Cluster(*arguments, **options))
        return cls.clusters[-1]

    def assertHolds(self, text, *parts):
        for part in parts:
            self.assertIn(part, text)

    def assertPodsTalk(self, cluster, one, other, image=BUSYBOX):
        """A megabyte, from node to node and by a Service's name."""
        cluster.start_pod("web", one, image)
        cluster.start_pod("client", other, image)
        cluster.kubectl("expose", "pod", "web", "--port=8080")
        script = "timeout 5 wget -q -O - web:8080/big | wc -c"
        eventually("the download", lambda: cluster.in_pod("client", script) == "1048576", 30)
