"""How new workers report, how a master confirms them, and how it rings them later."""

import json
import subprocess
import urllib.request
from unittest import mock

from oslotest import base

from k8s_containerized_driver.clients import reports
from k8s_containerized_driver.clients.heat import Resource
from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.operations.resize import Change
from k8s_containerized_driver.rendering import archive
from k8s_containerized_driver.rendering.node import bundle, definitions
from k8s_containerized_driver.rendering.stacks import member_list, plain_server, ringing, rollout
from k8s_containerized_driver.spec import arrivals, membership
from k8s_containerized_driver.spec.arrivals import Arrivals
from tests.unit import planning, samples
from tests.unit.fragment_base import FragmentTest
from tests.unit.test_plan_upgrade import NEW
from tests.unit.test_plan_upgrade import plan as upgrade_plan

NODE = "test-0123abcd-node-"
PRIVATE = samples.network(floating_ips=False)


class PlainServers(base.BaseTestCase):
    def node_json(self, definition):
        """Put a worker's user data together as Heat does, and return its node.json."""
        zone = {"availability_zone": "east"}
        files = samples.stack(zone, network=PRIVATE, definition=definition).files
        _, member = member_list.parse(files)
        self.assertEqual(plain_server.TYPE, member.template)
        start, _, end = member.properties["user_data"]["list_join"][1]
        opening = json.dumps({"MASTER_0": "10.0.0.5"})
        for old, new in definition.opening({})["str_replace"]["params"].items():
            opening = opening.replace(old, new)
        document = samples.load(files[start["get_file"]] + opening + files[end["get_file"]])
        if definition is definitions.CLOUD_INIT:
            return json.loads(document["write_files"][-2]["content"])
        return json.load(
            urllib.request.urlopen(document["storage"]["files"][-2]["contents"]["source"])
        )

    def test_the_parts_of_the_user_data_give_the_shared_values_and_the_workers_own(self):
        issued_at = int(samples.NOW.timestamp())
        own = {"NODE_NAME": f"{NODE}1", "ISSUED_AT": issued_at, "REPORT_BY": issued_at + 3540}
        for definition in definitions.DEFINITIONS.values():
            self.assertEqual(
                {"MASTER_0": "10.0.0.5", "ZONE": "east", "HANDLE": "", **own},
                self.node_json(definition),
            )


class States(base.BaseTestCase):
    STORED = Arrivals({1: 100, 2: 100, 3: 2**40}, [], {0: "old"}, "failures", "confirmations")

    def read(self, failures=(), **confirmations):
        heat, stack = mock.Mock(), mock.Mock()
        stack.name = "test-0123abcd"
        signals = {
            "failures": {name: {"status": status} for name, status in failures},
            "confirmations": {name: {"data": data} for name, data in confirmations.items()},
        }
        heat.signals.side_effect = lambda _, handle: signals[handle]
        found = reports.read(heat, stack, {arrivals.FILE: self.STORED.to_json()})
        return list(found.awaited), found.failed, found.reports

    def test_only_a_master_makes_a_worker_ready(self):
        forged = [(f"{NODE}1", "SUCCESS"), ("waiting", "SUCCESS"), ("reports", "SUCCESS")]
        self.assertEqual(([1, 2, 3], [], {0: "old"}), self.read(forged))
        self.assertEqual(
            ([], [], {0: "old", 1: "new"}), self.read(waiting=[3], reports={"1": "new"})
        )

    def test_a_worker_fails_by_its_report_or_by_a_master_that_waits_past_its_deadline(self):
        self.assertEqual(([1, 2], [3]), self.read([(f"{NODE}3", "FAILURE")])[:2])
        self.assertEqual(([3], [2]), self.read(waiting=[2, 3])[:2])

    def test_no_worker_can_fail_one_that_is_ready(self):
        slander = [(f"{NODE}0", "FAILURE"), (f"{NODE}1", "FAILURE")]
        self.assertEqual(([3], []), self.read(slander, waiting=[3])[:2])

    def test_the_next_update_waits_again_for_a_worker_that_still_boots(self):
        stack = planning.created(workers=3)
        before = Arrivals({1: 5, 2: 5}, reports={0: "said"})
        existing = rollout.Existing(planning.template(stack), stack.files, 0, before)
        plan = planning.resize_plan(planning.record(workers=3), Change(2))
        update = planning.rendered(plan, existing=existing)
        after = Arrivals.from_json(update.files[arrivals.FILE])
        self.assertEqual(({1: 5}, {0: "said"}), (after.awaited, after.reports))
        resources = planning.template(update)["resources"]
        self.assertIn(after.confirmations_handle, resources)
        self.assertIn("job_r1_confirmed", resources["job_r1_sync_handle"]["depends_on"])

    def test_only_a_wait_for_workers_that_still_runs_is_ended(self):
        def signalled(status):
            states = {"job_r4_join": status, "job_r4_drain": "CREATE_IN_PROGRESS"}
            heat = mock.Mock()
            heat.resources.return_value = [
                Resource(name, "OS::Heat::WaitCondition", None, state, "")
                for name, state in states.items()
            ]
            reports.end_wait_for_workers(heat, mock.Mock())
            return [(call.args[1], call.args[2]["status"]) for call in heat.signal.mock_calls]

        self.assertEqual([("job_r4_join_handle", "SUCCESS")], signalled("CREATE_IN_PROGRESS"))
        for status in ("INIT_COMPLETE", "CREATE_FAILED", "CREATE_COMPLETE"):
            self.assertEqual([], signalled(status))

    def test_the_autoscalers_empty_name_may_be_a_worker_that_has_not_joined(self):
        members = planning.members("node", 3, joining=[1])
        self.assertEqual({f"{NODE}1"}, membership.resolve([""], members))
        unclear = planning.members("node", 3, joining=[1, 2])
        self.assertRaises(Refused, membership.resolve, [""], unclear)


class Rings(base.BaseTestCase):
    def plan(self, workers, **options):
        wide = NEW | {"flannel_network_cidr": "10.96.0.0/12", "fixed_subnet_cidr": "10.0.0.0/22"}
        before = planning.record(wide, workers=workers, network=PRIVATE)
        return upgrade_plan(before, wide, wide, planning.WORKERS, **options)

    def test_each_deployment_to_a_worker_is_rung_in_order(self):
        plan = self.plan(2)
        resources = planning.template(planning.rendered(plan))["resources"]
        rung = [line.split()[0] for line in ringing.schedule(plan).splitlines()]
        self.assertEqual([name for name in resources if f"_on_{NODE}" in name], rung)
        self.assertEqual(4, len(rung))

    def test_an_upgrade_that_heat_cannot_hold_is_refused_with_a_remedy(self):
        error = self.assertRaises(Refused, planning.rendered, self.plan(400))
        self.assertIn("larger --max-batch-size", str(error))
        self.assertLess(len(planning.rendered(self.plan(400, batch_size=10)).template), 524288)


class OnNodes(FragmentTest):
    def setUp(self):
        super().setUp()
        self.set(api_proxy="https://127.0.0.1:9")
        for name, text in bundle.scripts(["confirm-workers"]).items():
            self.write(self.bundle / name, text)
        self.write(self.root / "nodes", '{"items": []}')
        self.write(
            self.bundle / "fragments/lib/kubernetes.sh",
            f'kube() {{ cat {self.root}/nodes; }}; patch_node() {{ echo "$2" >{self.root}/$1; }}',
        )

    def test_a_worker_reports_success_to_its_node_and_a_failure_to_heat(self):
        values = {"NODE_NAME": "n0", "STACK": "root/id", "HANDLE": "job_r9_join_handle"}
        self.write(self.root / "state/node.json", json.dumps(values))
        self.command("wc_notify", "SUCCESS", "ready", '{"a": "b"}')
        annotations = json.loads((self.root / "n0").read_text())["metadata"]["annotations"]
        self.assertEqual({"k8s-containerized/report": '{"a": "b"}'}, annotations)
        # The next update has replaced the handle.
        self.cloud.outages = [404]
        self.command("wc_notify", "FAILURE", "it broke")
        ((path, signal),) = self.cloud.signals
        self.assertEqual("/v1/project/stacks/root/id/resources/job_r10_join_handle/signal", path)
        self.assertEqual("it broke", signal["reason"])

    def test_a_master_confirms_them_to_a_handle_whose_name_no_worker_can_read(self):
        stack = planning.created(network=PRIVATE)
        secret = Arrivals.from_json(stack.files[arrivals.FILE]).confirmations_handle
        deployment = planning.template(stack)["resources"]["job_r0_join_on_test-0123abcd-master-0"]
        readable = [deployment, *archive.unpack(stack.files["job.bundle"]).values()]
        self.assertNotIn(secret.rpartition("_")[2], str(readable))

        self.set(**json.loads(deployment["properties"]["input_values"]["job"])["settings"])
        key = self.root / "etc/kubernetes/ca/kubernetes.key"
        self.write(key, samples.authorities().kubernetes.key)
        step = self.bundle / "fragments/steps/confirm-workers.sh"
        self.write(step, step.read_text().replace("$HOST", str(self.root)))
        login = self.login | {"alarm_url": "http://heat/stacks/s/id/resources/other/signal"}
        self.write(self.bundle / "handle.json", json.dumps(login))

        def nodes(*ready):
            said = [{"k8s-containerized/report": "said"} if i in ready else None for i in (0, 1)]
            items = [
                {"metadata": {"name": f"{NODE}{i}", "annotations": a}} for i, a in enumerate(said)
            ]
            return json.dumps({"items": items})

        self.write(self.root / "nodes", nodes(0))
        self.write(self.root / "later", nodes(0, 1))
        self.fake("sleep", f"cp {self.root}/later {self.root}/nodes")
        subprocess.run(["bash", step], env={"PATH": f"{self.root}/fakes:/usr/bin:/bin"}, check=True)
        self.assertEqual(
            [("waiting", [1]), ("waiting", []), ("reports", {"0": "said", "1": "said"})],
            [(signal["id"], signal["data"]) for _, signal in self.cloud.signals],
        )
        paths = {path for path, _ in self.cloud.signals}
        self.assertEqual({f"/v1/project/stacks/s/id/resources/{secret}/signal"}, paths)
