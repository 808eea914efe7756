"""The plans of a resize of the masters, and the stack that they leave."""

import dataclasses
import json

import hypothesis
from hypothesis import strategies
from oslotest import base

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.operations import resize_masters
from k8s_containerized_driver.operations.support import master_plans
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
        self.down, self.lost, self.never_joined, self.plans = set(), set(), set(), []

    @property
    def resources(self):
        return planning.template(self.stack)["resources"]

    def port_of(self, index):
        return self.resources[f"kube_master_{index}"]["properties"]["port"]["get_resource"]

    def observed(self, **more):
        indexes = self.record.masters.master_indexes
        states = (self.lost, self.down, self.never_joined)
        masters = [
            Member(i, name(i), f"id-{i}", (f"10.0.0.{i}",), *(i in each for each in states))
            for i in indexes
        ]
        spec = self.record.as_spec(self.record.default_workers, samples.site())
        holders = (i for i in indexes if self.port_of(i) == "master_port_0")
        api_master = next(holders, None) if spec.api_is_on_a_master_port else None
        workers = planning.members("node", 2, down=[1])
        seen = (self.record, samples.site(), masters, workers, samples.NOW, api_master)
        return master_plans.Observed(*seen, **more)

    def steps(self, count, *named, **seen):
        found = resize_masters.steps(self.observed(**seen), count, set(map(name, named)))
        return [f"{step.__name__} {''.join(map(str, goal.members))}" for step, goal in found]

    def resize(self, count, *named, after_each=lambda: None, stop_after=None):
        sequence = resize_masters.steps(self.observed(), count, set(map(name, named)))
        self.carry_out(sequence[:stop_after], after_each)

    def carry_out(self, sequence, after_each=lambda: None):
        for planner, goal in sequence:
            plan = planner(self.observed(), goal)
            self.plans.append(plan)
            if plan.record:
                sent = planning.rendered(plan, self.stack, revision=len(self.plans))
                self.stack = dataclasses.replace(sent, files={**self.stack.files, **sent.files})
                self.record = plan.record
                after_each()


def removal(members):
    return [f"{step} {members}" for step in ("check", "mark_leavers", "retire", "change_servers")]


class Steps(base.BaseTestCase):
    def test_new_masters_are_made_together_and_then_announced(self):
        self.assertEqual(["change_servers 012", "announce 012", "finish 012"], Cluster().steps(3))

    def test_a_master_leaves_etcd_before_it_is_deleted_and_before_another_joins(self):
        expected = [*removal("02"), "change_servers 023"]
        self.assertEqual(expected, Cluster(masters=3).steps(3, 1)[:-2])
        cluster = Cluster(masters=3)
        cluster.lost = cluster.down = {1}
        self.assertEqual(expected, cluster.steps(3)[:-2])

    def test_the_only_master_stays_until_its_successor_has_joined(self):
        self.assertEqual(["change_servers 01", *removal("1")], Cluster().steps(1, 0)[:-2])

    def test_a_request_without_names_goes_on_with_an_unfinished_replacement(self):
        for stop_after in range(1, 5):
            cluster = Cluster()
            cluster.resize(1, 0, stop_after=stop_after)
            self.assertEqual(removal("1"), cluster.steps(1)[:-2])

    def test_a_master_that_never_joined_is_gone_before_heat_can_try_it_again(self):
        cluster = Cluster()
        cluster.resize(3, stop_after=1)
        cluster.lost = cluster.never_joined = {2}
        self.assertEqual(
            ["check 01", "retire 01", "change_servers 01", "change_servers 013"],
            cluster.steps(3, is_complete=False)[:-2],
        )

    def test_a_failed_delete_is_repeated_before_the_resize_ends(self):
        cluster = Cluster(masters=3)
        cluster.resize(1, stop_after=4)
        self.assertEqual("change_servers 0", cluster.steps(1, is_complete=False)[0])

    def test_a_shrink_removes_a_master_that_is_off_before_one_that_runs(self):
        cluster = Cluster(masters=3)
        cluster.down = {0}
        self.assertEqual(removal("1"), cluster.steps(1)[:-2])

    def test_the_same_count_only_repairs_what_nodes_know(self):
        self.assertEqual(["announce 0", "finish 0"], Cluster().steps(1))

    def test_no_master_is_added_that_is_older_than_one_that_runs(self):
        cluster = Cluster(masters=3)
        error = self.assertRaises(Refused, cluster.steps, 3, 1, masters_version="v1.35.0")
        self.assertIn("Finish the upgrade first", str(error))
        self.assertEqual(removal("0"), cluster.steps(1, masters_version="v1.35.0")[:-2])

    def test_a_failed_change_of_the_workers_comes_first(self):
        error = self.assertRaises(Refused, Cluster().steps, 3, is_complete=False)
        self.assertIn("Resize default-worker", str(error))

    def test_what_cannot_work_is_refused_before_the_first_step(self):
        off, dead, fixed = Cluster(masters=3), Cluster(), Cluster(masters=3, **FIXED_ADDRESS)
        off.down = {2}
        stopped = Cluster()
        dead.lost = dead.down = stopped.down = {0}
        for cluster, request, cause in (
            (Cluster(), [4], "odd number"),
            (Cluster(), [9], "from 1 to 7"),
            (off, [5], f"not running: {name(2)}"),
            (dead, [1], "no etcd_backup_url"),
            (stopped, [1, 0], "first delete the servers of all masters"),
            (fixed, [1, 0], "fixed address"),
            (Cluster(**FIXED_ADDRESS), [1, 0], "fixed address"),
        ):
            self.assertIn(cause, str(self.assertRaises(Refused, cluster.steps, *request)))

    def test_a_master_without_leader_election_gets_no_peers(self):
        labels = {"kubescheduler_options": "--leader-elect=false"}
        self.assertIn("leader-elect", str(self.assertRaises(Refused, Cluster(labels).steps, 3)))


class Jobs(base.BaseTestCase):
    def test_heat_waits_neither_for_a_worker_that_is_off_nor_for_a_leaving_master(self):
        goal = master_plans.Goal(1, [0], [1, 2])
        plan = master_plans.retire(Cluster(masters=3).observed(), goal)
        resources = planning.template(planning.rendered(plan))["resources"]
        waits = [n for n, each in resources.items() if each["type"] == "OS::Heat::WaitCondition"]
        self.assertEqual(["drain_leavers", "follow", "shrink_etcd"], waits)
        self.assertIn("follow", resources["stop_control_plane_handle"]["depends_on"])
        self.assertIn("follow_later_on_test-0123abcd-node-1", resources)
        self.assertLessEqual(set(references(resources)), set(resources))

    def test_a_dead_masters_node_goes_first_so_that_its_pods_move(self):
        cluster = Cluster(masters=3)
        cluster.down = {1}
        first = master_plans.retire(cluster.observed(), master_plans.Goal(1, [0], [1, 2])).jobs[0]
        self.assertEqual(("sync", [0, 2]), (first.name, first.settings["group"]["members"]))


class Stack(base.BaseTestCase):
    def test_a_new_master_joins_etcd_and_starts_none_of_its_own(self):
        cluster = Cluster()
        cluster.resize(3)
        stem = cluster.resources["kube_master_2"]["type"].removesuffix(".yaml")
        steps = samples.unpack(cluster.stack.files[f"{stem}.bundle"])["steps"].split()
        self.assertEqual(["join-etcd"], [step for step in steps if "etcd" in step])
        fetched = samples.unpack(cluster.stack.files[f"{stem}-fetched.bundle"])
        self.assertIn("fragments/steps/join-etcd.sh", fetched)

    def test_the_apis_address_leaves_a_master_before_that_is_stopped(self):
        floating, balanced = Cluster(masters=3), Cluster(masters=3, load_balancer=True)
        for cluster in (floating, balanced):
            cluster.resize(1, 0, stop_after=2)
            self.assertIn("kube_master_0", cluster.resources)
        self.assertEqual(["api_member_1"], [n for n in balanced.resources if "member" in n])
        # The heir's own floating IP is unbound first, also if Heat has to try again.
        floating.resize(1, stop_after=4)
        api = floating.resources["master_floating_ip_0"]
        self.assertEqual({"get_resource": "master_port_1"}, api["properties"]["port_id"])
        self.assertIn("master_floating_ip_1", api["depends_on"])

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


class Recovery(base.BaseTestCase):
    def without_masters(self, labels=None, **changes):
        backups = {"etcd_backup_url": "https://s3.example/b", "etcd_backup_s3_access_key": "key"}
        cluster = Cluster(backups | (labels or {}), masters=3, **changes)
        cluster.resize(3, 0)
        cluster.lost = cluster.down = {1, 2, 3}
        return cluster

    def boot_steps(self, cluster, index):
        stem = cluster.resources[f"kube_master_{index}"]["type"].removesuffix(".yaml")
        return samples.unpack(cluster.stack.files[f"{stem}.bundle"])["steps"].split()

    def test_one_master_restores_the_backup_on_an_old_port_and_the_others_join_it(self):
        for labels, changes in SHAPES:
            cluster = self.without_masters(labels, **changes)
            port = cluster.port_of(cluster.observed().api_master or 1)
            api_address = cluster.resources.get("master_floating_ip_0")
            cluster.resize(3)
            self.assertEqual(
                ([4, 5, 6], port), (cluster.record.masters.members, cluster.port_of(4))
            )
            self.assertIn("restore-backup", self.boot_steps(cluster, 4))
            self.assertIn("join-etcd", self.boot_steps(cluster, 5))
            self.assertLessEqual(set(references(cluster.resources)), set(cluster.resources))
            if api_address and port == "master_port_1" and not changes.get("load_balancer"):
                bound = [
                    name
                    for name, each in cluster.resources.items()
                    if each["properties"].get("port_id") == {"get_resource": port}
                ]
                self.assertEqual(["master_floating_ip_0"], bound)

    def test_volumes_that_may_have_newer_data_are_deleted_only_if_their_masters_are_named(self):
        cluster = self.without_masters({"etcd_volume_size": "2"})
        self.assertIn("newer data", str(self.assertRaises(Refused, cluster.steps, 1)))
        self.assertEqual(["change_servers 4"], cluster.steps(1, 1, 2, 3)[:-2])
