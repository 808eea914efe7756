import uuid

from oslotest import base

from k8s_containerized_driver.clients.heat import Event, Resource, StackState
from k8s_containerized_driver.status import progress
from tests.unit import samples

WAIT = "OS::Heat::WaitCondition"


def stack(name):
    fields = ("CREATE", "IN_PROGRESS", "", samples.NOW, 60)
    return StackState(str(uuid.uuid4()), name, *fields)


class CountingHeat:
    def __init__(self, resources, nested=None):
        self.listed, self.nested = resources, nested
        self.log, self.rows_given = {}, 0
        self.declared = {name: {} for name in ("router", "kube_master_0", "kube_minions")}

    def tell(self, where, status, *names):
        log = self.log.setdefault(where.path, [])
        for name in names:
            log.append(Event(str(len(log)), f"{len(log):05}", name, f"CREATE_{status}"))

    def events(self, path, after):
        found = self.log.get(path, [])[int(after) + 1 if after else 0 :]
        self.rows_given += len(found)
        return found

    def resources(self, _):
        self.rows_given += len(self.listed)
        return self.listed

    def template(self, _):
        return {"resources": self.declared}

    def get(self, _):
        return self.nested


class Progress(base.BaseTestCase):
    def create(self):
        root, minions = stack("c"), stack("c-minions")
        heat = CountingHeat([Resource("kube_minions", "", minions.id, "", "")], minions)
        return heat, root, minions

    def test_a_create_counts_nodes_and_names_what_is_awaited(self):
        heat, root, minions = self.create()
        heat.tell(root, "IN_PROGRESS", "c", "router")
        self.assertEqual(
            "0 of 13 nodes are ready. Waiting for router.", progress.of_create(heat, root, 12)
        )
        heat.tell(root, "COMPLETE", "router")
        heat.tell(root, "IN_PROGRESS", "kube_minions", "kube_master_0")
        heat.tell(minions, "IN_PROGRESS", "c-minions", "10", "2", "0")
        heat.tell(minions, "COMPLETE", "0")
        self.assertEqual(
            "1 of 13 nodes are ready. Waiting for c-master-0, c-node-2, c-node-10.",
            progress.of_create(heat, root, 12),
        )

    def test_a_look_costs_the_same_at_any_size(self):
        costs = []
        for workers in (3, 100):
            heat, root, minions = self.create()
            heat.tell(root, "IN_PROGRESS", "kube_minions")
            heat.tell(minions, "IN_PROGRESS", *map(str, range(workers)))
            progress.of_create(heat, root, workers)
            heat.rows_given = 0
            heat.tell(minions, "COMPLETE", "1")
            self.assertIn(f"1 of {workers + 1} nodes", progress.of_create(heat, root, workers))
            costs.append(heat.rows_given)
        self.assertEqual([3, 3], costs)

    def upgrade(self, stored):
        stages = {"check_workers": "ab", "workers_0": "a", "workers_1": "b"}
        types = dict.fromkeys(stages, WAIT)
        types |= {f"{job}_on_{node}": "" for job, nodes in stages.items() for node in nodes}
        heat = CountingHeat([Resource(n, types[n], None, s, "") for n, s in stored.items()])
        heat.declared = {name: {"type": kind} for name, kind in types.items()}
        return heat, stack("c.upgrade")

    def test_an_upgrades_totals_are_right_before_heat_has_stored_every_resource(self):
        self.assertEqual(
            "Upgrading: 0 of 2 nodes and 0 of 3 stages are done.",
            progress.of_upgrade(*self.upgrade({"workers_0": "INIT_COMPLETE"})),
        )

    def test_an_upgrade_counts_nodes_and_stages_also_if_events_were_purged(self):
        heat, upgrade = self.upgrade({"check_workers": "CREATE_COMPLETE"})
        heat.tell(upgrade, "COMPLETE", "workers_0")
        heat.tell(upgrade, "IN_PROGRESS", "workers_1")
        self.assertEqual(
            "Upgrading: 1 of 2 nodes and 2 of 3 stages are done. In progress: b.",
            progress.of_upgrade(heat, upgrade),
        )
