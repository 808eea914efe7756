from hypothesis import given
from hypothesis import strategies as st
from oslotest import base

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.spec import labels_and_taints, membership
from k8s_containerized_driver.spec.membership import Member
from tests.unit import samples


def member(index, **more):
    return Member(index, f"c-node-{index}", f"id-a{index}", (f"10.0.0.{index}",), **more)


class Removals(base.BaseTestCase):
    def test_each_way_to_name_a_node(self):
        for entry in ("1", "C-Node-1 ", "ID-A1", "ida1", "10.0.0.1\r\n", "openstack:///id-a1"):
            self.assertEqual(
                {"c-node-1"}, membership.resolve([entry, "1"], [member(1), member(11)])
            )

    def test_an_unknown_entry_is_named(self):
        for entry in ("", "2", "node-1", "10.0.0"):
            error = self.assertRaises(Refused, membership.resolve, ["1", entry], [member(1)])
            self.assertIn(f"no node {entry!r}", str(error))

    def test_an_empty_entry_is_a_dead_node_that_is_not_named(self):
        members = [member(0), member(1, down=True), member(2, lost=True)]
        self.assertEqual({"c-node-1", "c-node-2"}, membership.resolve(["", "1"], members))
        self.assertRaises(Refused, membership.resolve, ["", "1", ""], members)

    def test_the_lost_go_and_then_the_down_the_joining_and_the_newest(self):
        members = [member(0, down=True), member(1, lost=True), member(2, joining=True)]
        members += [member(3), member(4), member(5)]
        for count in range(6):
            kept = membership.choose(members, count, {"c-node-4"}, ())
            self.assertEqual([3, 5, 2, 0][:count], [each.index for each in kept])

    @samples.seeded(50)
    @given(st.permutations(range(8)), st.integers(1, 5), st.randoms())
    def test_shrinks_in_any_order_remove_only_the_named(self, order, requests, random):
        asked = [(7 - number, f"c-node-{order[number]}") for number in range(requests)]
        random.shuffle(asked)
        members = [member(index) for index in range(8)]
        for count, name in asked:
            members = membership.choose(members, count, {name}, [each for _, each in asked])
        self.assertEqual(sorted(order[requests:]), sorted(each.index for each in members))

    def test_a_node_that_another_request_names_stays_while_the_count_has_room(self):
        members = [member(0), member(1), member(2)]
        for count, kept in ((3, {0, 1, 2}), (2, {1, 2})):
            found = membership.choose(members, count, (), ["ID-A0"])
            self.assertEqual(kept, {each.index for each in found})


class LabelsAndTaints(base.BaseTestCase):
    def test_spaces_make_no_difference(self):
        self.assertEqual(
            {"a.io/b": "c", "d": ""}, labels_and_taints.labels({" a.io/b": "c\n", "d": None})
        )
        (taint,) = labels_and_taints.taints(
            [{"key": "k ", "effect": "NoExecute", "value": None}] * 2
        )
        self.assertEqual({"key": "k", "effect": "NoExecute"}, taint.as_object())

    def test_what_kubelet_would_refuse_or_misread_is_refused(self):
        for bad in (
            *({"a": "b,c=d"}, {"a": "${NODE_IP}"}, {"a b": "c"}, {"A.io/b": "c"}, {"": "c"}),
            *({"a": "x" * 64}, {"a" * 10**6: "b"}, {"magnum.openstack.org/role": "master"}),
            {f"k{number}": "" for number in range(labels_and_taints.MAX_ENTRIES + 1)},
        ):
            self.assertLess(
                len(str(self.assertRaises(Refused, labels_and_taints.labels, bad))), 400
            )
        twice = [{"key": "k", "effect": "NoSchedule", "value": value} for value in "ab"]
        self.assertIn(
            "two values", str(self.assertRaises(Refused, labels_and_taints.taints, twice))
        )
