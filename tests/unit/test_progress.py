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
    def __init__(self, resources):
        self.listed, self.confirmations = resources, {}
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

    def signals(self, _stack, _handle):
        return self.confirmations


class Progress(base.BaseTestCase):
    def test_a_create_counts_nodes_and_names_what_is_awaited(self):
        heat, root = CountingHeat([]), stack("c")
        heat.tell(root, "IN_PROGRESS", "c", "router")
        self.assertEqual(
            "0 of 4 nodes are ready. Waiting for router.", progress.of_create(heat, root, 3)
        )
        heat.tell(root, "COMPLETE", "router", "job_r0_confirmations_ab")
        heat.tell(root, "IN_PROGRESS", "kube_minions", "kube_master_0", "job_r0_join")
        self.assertEqual(
            "0 of 4 nodes are ready. Waiting for c-master-0, c-node-0, c-node-1, c-node-2.",
            progress.of_create(heat, root, 3),
        )
        heat.tell(root, "COMPLETE", "kube_minions", "kube_master_0")
        heat.confirmations = {"waiting": {"data": [2]}}
        heat.rows_given = 0
        self.assertEqual(
            "3 of 4 nodes are ready. Waiting for c-node-2.", progress.of_create(heat, root, 3)
        )
        self.assertEqual(3, heat.rows_given)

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
