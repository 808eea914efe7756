"""The plans of a resize of the masters, and the stack that they leave."""

import dataclasses
import json

import hypothesis
from hypothesis import strategies
from oslotest import base

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.operations import resize_masters
from k8s_containerized_driver.rendering import archive
from k8s_containerized_driver.spec.membership import Member
from tests.unit import planning, samples

FIXED_ADDRESS = {"network": samples.network(floating_ips=False)}
SHAPES = [
    ({}, {}),
    ({}, FIXED_ADDRESS),
    ({}, {"load_balancer": True}),
    ({"master_lb_floating_ip_enabled": "true"}, FIXED_ADDRESS),
    ({"master_lb_floating_ip_enabled": "false"}, {}),
]


def name(index):
    return f"test-0123abcd-master-{index}"


def references(value):
    """Yield the name of each resource that a part of a template refers to."""
    if isinstance(value, list):
        for each in value:
            yield from references(each)
    elif isinstance(value, dict):
        after = value.get("depends_on", [])
        yield from [after] if isinstance(after, str) else after
        yield from [value["get_resource"]] if "get_resource" in value else []
        yield from value.get("get_attr", [])[:1]
        yield from references(list(value.values()))


class Cluster:
    """Renders each step on the result of the one before, as if Heat had carried it out."""

    def __init__(self, labels=None, masters=1, **changes):
        self.record = planning.record(labels, masters=masters, **changes)
        self.stack = planning.created(labels, masters=masters, **changes)
        self.down, self.lost, self.plans = set(), set(), []

    @property
    def resources(self):
        return planning.template(self.stack)["resources"]

    def port_of(self, index):
        return self.resources[f"kube_master_{index}"]["properties"]["port"]["get_resource"]

    def observed(self, **more):
        indexes = self.record.masters.master_indexes
        masters = [
            Member(i, name(i), f"id-{i}", (f"10.0.0.{i}",), i in self.lost, i in self.down)
            for i in indexes
        ]
        spec = self.record.as_spec(self.record.default_workers, samples.site())
        holders = (i for i in indexes if self.port_of(i) == "master_port_0")
        api_master = next(holders, None) if spec.api_is_on_a_master_port else None
        workers = planning.members("node", 2, down=[1])
        seen = (self.record, samples.site(), masters, workers, samples.NOW, api_master)
        return resize_masters.Observed(*seen, **more)

    def steps(self, count, *named):
        found = resize_masters.steps(self.observed(), count, set(map(name, named)))
        return [(step.plan.__name__, list(step.members)) for step in found]

    def resize(self, count, *named, after_each=lambda: None):
        for step in resize_masters.steps(self.observed(), count, set(map(name, named))):
            plan = step.plan(self.observed(), step.members, count)
            self.plans.append(plan)
            if plan.record:
                sent = planning.rendered(plan, self.stack, revision=len(self.plans))
                self.stack = dataclasses.replace(sent, files={**self.stack.files, **sent.files})
                self.record = plan.record
                after_each()


class Steps(base.BaseTestCase):
    def test_new_masters_are_made_together_and_then_announced(self):
        everyone = [0, 1, 2]
        self.assertEqual(
            [("change_servers", everyone), ("announce", everyone), ("finish", everyone)],
            Cluster().steps(3),
        )

    def test_a_master_leaves_etcd_before_it_is_deleted_and_before_another_joins(self):
        expected = [("retire", [0, 2]), ("change_servers", [0, 2]), ("change_servers", [0, 2, 3])]
        self.assertEqual(expected, Cluster(masters=3).steps(3, 1)[:3])
        cluster = Cluster(masters=3)
        cluster.lost = cluster.down = {1}
        self.assertEqual(expected, cluster.steps(3)[:3])

    def test_the_only_master_stays_until_its_successor_has_joined(self):
        expected = [("change_servers", [0, 1]), ("retire", [1]), ("change_servers", [1])]
        self.assertEqual(expected, Cluster().steps(1, 0)[:3])

    def test_a_shrink_removes_a_master_that_is_off_before_one_that_runs(self):
        cluster = Cluster(masters=3)
        cluster.down = {0}
        self.assertEqual(("retire", [1]), cluster.steps(1)[0])

    def test_the_same_count_only_repairs_what_nodes_know(self):
        self.assertEqual([("announce", [0]), ("finish", [0])], Cluster().steps(1))

    def test_what_cannot_work_is_refused_before_the_first_step(self):
        off, dead, fixed = Cluster(masters=3), Cluster(), Cluster(masters=3, **FIXED_ADDRESS)
        off.down = {2}
        dead.lost = dead.down = {0}
        for cluster, request, cause in (
            (Cluster(), [4], "odd number"),
            (Cluster(), [9], "from 1 to 7"),
            (off, [5], f"not running: {name(2)}"),
            (dead, [1], "No master is running"),
            (fixed, [1, 0], "fixed address"),
            (Cluster(**FIXED_ADDRESS), [1, 0], "fixed address"),
        ):
            self.assertIn(cause, str(self.assertRaises(Refused, cluster.steps, *request)))

    def test_a_master_without_leader_election_gets_no_peers(self):
        labels = {"kubescheduler_options": "--leader-elect=false"}
        self.assertIn("leader-elect", str(self.assertRaises(Refused, Cluster(labels).steps, 3)))


class Jobs(base.BaseTestCase):
    def test_nothing_changes_until_every_staying_master_has_checked_its_vote(self):
        plan = resize_masters.retire(Cluster(masters=5).observed(), [0, 1, 2], 3)
        stages = [[job.name for job in stage.jobs] for stage in plan.stages]
        last = ["stop_control_plane", "shrink_etcd"]
        self.assertEqual([["check"], ["drain_leavers"], ["follow", "follow_later"], last], stages)
        self.assertEqual([name(0), name(1), name(2)], list(plan.jobs[0].servers))

    def test_heat_waits_neither_for_a_worker_that_is_off_nor_for_a_leaving_master(self):
        plan = resize_masters.retire(Cluster(masters=3).observed(), [0], 1)
        resources = planning.template(planning.rendered(plan))["resources"]
        waits = {n for n, each in resources.items() if each["type"] == "OS::Heat::WaitCondition"}
        self.assertEqual({"check", "drain_leavers", "follow", "shrink_etcd"}, waits)
        self.assertIn("follow_later_on_test-0123abcd-node-1", resources)
        self.assertLessEqual(set(references(resources)), set(resources))

    def test_only_masters_get_the_rotated_logins_again(self):
        plan = resize_masters.announce(Cluster().observed(rotated_at=7), [0], 1)
        rotation = {"job.bundle": archive.pack({"credential/etc/login": "secret", "old": ""})}
        stack = planning.rendered(plan, rotation_files=rotation)
        self.assertEqual(
            "secret", samples.unpack(stack.files["job.bundle"])["credential/etc/login"]
        )
        self.assertNotIn("old", samples.unpack(stack.files["job.bundle"]))
        self.assertNotIn("credential/etc/login", samples.unpack(stack.files["worker.bundle"]))
        resources = planning.template(stack)["resources"]
        on_worker = resources["follow_on_test-0123abcd-node-0"]["properties"]["config"]
        self.assertIn("worker.bundle", json.dumps(resources[on_worker["get_resource"]]))


class Stack(base.BaseTestCase):
    def test_a_new_master_joins_etcd_and_starts_none_of_its_own(self):
        cluster = Cluster()
        cluster.resize(3)
        stem = cluster.resources["kube_master_2"]["type"].removesuffix(".yaml")
        steps = samples.unpack(cluster.stack.files[f"{stem}.bundle"])["steps"].split()
        self.assertEqual(["join-etcd"], [step for step in steps if "etcd" in step])
        fetched = samples.unpack(cluster.stack.files[f"{stem}-fetched.bundle"])
        self.assertIn("fragments/steps/join-etcd.sh", fetched)

    def test_the_record_says_whether_the_resize_has_ended(self):
        cluster = Cluster()
        cluster.resize(3)
        flags = [plan.record.masters.is_resizing for plan in cluster.plans if plan.record]
        self.assertEqual([True, False], flags)

    @samples.seeded(12)
    @hypothesis.given(strategies.sampled_from(SHAPES), strategies.data())
    def test_any_resizes_keep_the_apis_address_and_leave_nothing_behind(self, shape, data):
        cluster = Cluster(shape[0], masters=3, **shape[1])
        api_address = cluster.resources["addresses"]["properties"]["value"]["API_ADDRESS"]
        definitions = {}

        def check_update():
            template = planning.template(cluster.stack)
            resources = template["resources"]
            self.assertLessEqual(set(references(template)), set(resources))
            self.assertEqual(
                api_address, resources["addresses"]["properties"]["value"]["API_ADDRESS"]
            )
            bound = [each.get("properties", {}).get("port_id") for each in resources.values()]
            bound = [json.dumps(each) for each in bound if each]
            self.assertEqual(len(bound), len(set(bound)))
            for index in cluster.record.masters.members:
                master = resources[f"kube_master_{index}"]
                built_from = [master["properties"][key] for key in ("name", "image", "port")]
                built_from += [cluster.stack.files[master["type"]]]
                self.assertEqual(built_from, definitions.setdefault(index, built_from))

        for _ in range(3):
            count = data.draw(strategies.sampled_from([1, 3, 5]))
            before = cluster.record.masters.master_indexes
            named = data.draw(strategies.sets(strategies.sampled_from(before)))
            try:
                cluster.resize(count, *named, after_each=check_update)
            except Refused as error:
                self.assertIn("fixed address", str(error))
                continue
            members, resources = cluster.record.masters.members, cluster.resources
            self.assertEqual((count, set()), (len(members), named & set(members)))
            self.assertEqual(min(count, len(before) - len(named)), len({*before} & {*members}))
            ports = {each for each in resources if each.startswith("master_port_")}
            self.assertEqual(set(map(cluster.port_of, members)), ports)
            for key, each in resources.items():
                if key.startswith("master_floating_ip_"):
                    self.assertIn(each["properties"]["port_id"]["get_resource"], ports)
            pool = [each for each in resources if each.startswith("api_member_")]
            self.assertEqual(count * cluster.record.cluster.load_balancer, len(pool))
