import dataclasses
import json

from oslotest import base

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.rendering import records
from k8s_containerized_driver.rendering.stacks import group_stack, member_list
from k8s_containerized_driver.spec import labels_and_taints, names
from tests.unit import samples


class Resizing(base.BaseTestCase):
    def setUp(self):
        super().setUp()
        self.stack = samples.stack(workers=3)
        self.template = samples.load(self.stack.template)
        self.members = member_list.parse(self.stack.files[member_list.FILE])

    def changed(self, template, serial=1, **changes):
        state = records.GroupState(2, 3, serial, labels={"repeat": "x"})
        change = group_stack.Change(state, self.members[1:], {}, {"m": "id"}, True, True)
        return group_stack.changed(samples.spec(), template, dataclasses.replace(change, **changes))

    def test_members_are_kept_as_they_were_born(self):
        self.assertEqual(self.stack.files[member_list.FILE], member_list.render(self.members))

    def test_only_the_jobs_differ_from_the_stacks_own_template(self):
        first = json.loads(self.changed(self.template).template)
        resources = json.loads(self.changed(first, serial=2).template)["resources"]
        self.assertEqual(
            ["router_interface", "job_2_drain"], resources["kube_minions"]["depends_on"]
        )
        self.assertIn("kube_minions", resources["job_2_sync_handle"]["depends_on"])
        self.assertNotIn("job_1_drain", resources)
        self.assertEqual(self.template, json.loads(self.changed(first, masters={}).template))

    def test_the_newborn_leave_their_elders_files_alone(self):
        def stem(existing):
            authority = samples.authorities().kubernetes
            born = member_list.new_members(
                samples.spec(), samples.DEFINITION, authority, range(9, 10), samples.NOW, existing
            )
            return born.members[0].template

        self.assertEqual(["kubeminion-1.yaml", "kubeminion.yaml"], [stem(self.members), stem([])])

    def test_a_replacement_needs_room_beside_the_worker_that_leaves(self):
        def replace(count):
            spec = samples.spec(workers=3, site=samples.site(resource_limit=72))
            authority, born = samples.authorities().kubernetes, range(3, 3 + count)
            return member_list.new_members(
                spec, samples.DEFINITION, authority, born, samples.NOW, self.members
            )

        self.assertEqual([3], [member.index for member in replace(1).members])
        error = self.assertRaises(Refused, replace, 2)
        self.assertIn("room for 4 such workers in a group. Resize to 1 first", str(error))

    def test_marks_that_were_taken_off_are_remembered_until_that_is_applied(self):
        group = dataclasses.replace(
            samples.spec().workers,
            node_labels={"b": "2"},
            node_taints=(labels_and_taints.Taint("t", "NoExecute"),),
        )
        spec = dataclasses.replace(samples.spec(), workers=group)
        taint = {"key": "t", "effect": "NoSchedule"}
        old = records.GroupState(
            1, 1, labels={"a": "1", "b": "1"}, taints=[taint], former_labels=["z"]
        )
        for applied, former in ((True, ["a"]), (False, ["a", "z"])):
            state = group_stack.next_state(spec, old, 3, 2, applied)
            self.assertEqual(
                (former, [taint], 3), (state.former_labels, state.former_taints, state.next_index)
            )


class FormatOne(base.BaseTestCase):
    """What running clusters hold. These values never change: a new format gets tests of its own."""

    def test_the_records_are_read(self):
        parameters = {
            "format_version": "1",
            "shape": '{"fixed_labels": {"flannel_backend": "vxlan"}, "node_range": "10.0.0.0/24", '
            '"api_port": 6443, "floating_ips": true, "load_balancer": false, "ssh_keys": ["k"]}',
            "group_state": '{"count": 2, "next_index": 5, "serial": 3, "labels": {}, "taints": [], '
            '"former_labels": [], "former_taints": [], "own_labels": {"availability_zone": "z"}}',
            "upgraded": '{"kube_tag": "v1.34.3", "image": "i", "group_labels": {"u": {}}, '
            '"template": null, "cluster_labels": null}',
        }
        self.assertEqual(["k"], records.read(records.Shape, parameters).ssh_keys)
        self.assertEqual(5, records.read(records.GroupState, parameters).next_index)
        self.assertEqual({"u": {}}, records.read(records.Upgraded, parameters).group_labels)
        newer = parameters | {"format_version": "99"}
        self.assertIn(
            "format 99", str(self.assertRaises(Refused, records.read, records.Shape, newer))
        )

    def test_stacks_are_found_by_these_names(self):
        cluster = ("Prod_K8s.EU with a long name", "0123ABCD-0000")
        self.assertEqual("prod-k8s-eu-with-a-l-0123abcd", names.unique(*cluster))
        self.assertEqual(
            "prod-k8s-eu-0123abcd-k8s-9-gpus-ef01", names.of_group(*cluster, "9 GPUs!", "ef012345")
        )
