"""The queue of requests, which is also the lock."""

from oslotest import base

from k8s_containerized_driver.coordination.queue import LEASE_SECONDS, Queue, Request, Write


def request(*groups, action="UPDATE", **fields):
    return Request(action, "request", list(groups), **fields)


def queued(*requests):
    queue = Queue()
    for each in requests:
        queue = queue.add(each, now=0)
    return queue


class Lock(base.BaseTestCase):
    def holders(self, queue, now=1):
        return [queue.holds_lock(each, now) for each in queue.requests]

    def test_groups_run_side_by_side_and_each_in_order(self):
        self.assertEqual([True, True, False], self.holders(queued(*map(request, "aba"))))

    def test_an_exclusive_request_waits_for_all_and_all_wait_for_it(self):
        queue = queued(request("a"), request(exclusive=True), request("b"))
        self.assertEqual([True, False, False], self.holders(queue))
        queue = queue.change(queue.requests[0].id, finished=True)
        self.assertEqual([False, True, False], self.holders(queue))

    def test_a_lease_that_runs_out_passes_the_lock_on_and_its_holder_can_tell(self):
        queue = queued(request("a")).add(request("a"), now=30)
        self.assertEqual([False, True], self.holders(queue, LEASE_SECONDS))

    def test_a_renewal_does_not_make_a_poll_stale(self):
        queue = queued(first := request("a"))
        self.assertEqual(queue.serial, queue.change(first.id, lease_end=99).serial)
        self.assertNotEqual(queue.serial, queue.change(first.id, sent=True).serial)


class Merging(base.BaseTestCase):
    def test_a_users_checked_resizes_of_the_group_are_merged_up_to_any_other_resize(self):
        def resize(count, group="a", user="me", is_checked=True):
            return request(group, count=count, user=user, is_checked=is_checked)

        for other in (resize(5, user="you"), resize(5, is_checked=False)):
            later = (resize(2), request("a"), resize(3, "b"), resize(4), other, resize(6))
            queue = queued(first := resize(1), *later)
            self.assertEqual([2, 4], [each.count for each in queue.resizes_behind(first, 1)])


class Deletes(base.BaseTestCase):
    def test_a_delete_overrides_earlier_and_later_requests_of_its_scope(self):
        queue = queued(request("a"), request("a", action="DELETE"), request("a"), request("b"))
        self.assertEqual([True, False, True, False], list(map(queue.is_overridden, queue.requests)))
        queue = queue.add(request(action="DELETE", exclusive=True), now=0)
        self.assertEqual([True] * 4 + [False], list(map(queue.is_overridden, queue.requests)))

    def test_a_failed_delete_stays_until_the_next_delete(self):
        failed = request(action="DELETE", exclusive=True, finished=True, failure="no")
        queue = queued(failed).reported({"a"}).add(later := request("a"), now=0)
        self.assertTrue(queue.is_overridden(later))
        self.assertIsNone(queue.add(request(action="DELETE", exclusive=True), now=0).get(failed.id))

    def test_a_delete_waits_for_a_stack_that_heat_may_still_create(self):
        unconfirmed = request("a", action="CREATE", sent=True, finished=True, failure="504")
        queue = queued(unconfirmed).reported({"a"})
        for groups, now, holds in (("a", 70, False), ("b", 70, True), ("a", 200, True)):
            delete = request(groups, action="DELETE")
            self.assertEqual(holds, queue.add(delete, now).holds_lock(delete, now))


class UnconfirmedWrites(base.BaseTestCase):
    WRITES = tuple(map(Write, ("first", "second", "first", "first"), "abcd", range(4)))

    def left(self, is_taken):
        queue = Queue(unconfirmed=self.WRITES).write_answered(self.WRITES[2], is_taken)
        return [each.request_id for each in queue.unconfirmed]

    def test_a_write_that_heat_took_settles_the_earlier_ones_to_its_stack(self):
        self.assertEqual(["b", "d"], self.left(is_taken=True))

    def test_a_write_that_heat_refused_settles_only_itself(self):
        self.assertEqual(["a", "b", "d"], self.left(is_taken=False))

    def test_they_outlast_their_requests_and_are_stored(self):
        queue = Queue(unconfirmed=self.WRITES).add(request("a"), 0).reported(set())
        self.assertEqual(self.WRITES, Queue.from_json(queue.to_json()).unconfirmed)

    def test_each_counts_for_an_hour(self):
        queue = Queue(unconfirmed=self.WRITES[:2])
        found = [queue.unconfirmed_stacks(now) for now in (3599, 3600, 3601)]
        self.assertEqual([["first", "second"], ["second"], []], found)

    def test_a_queue_of_an_earlier_driver_has_none(self):
        self.assertEqual(Queue(serial=3), Queue.from_json('{"requests": [], "serial": 3}'))


class Results(base.BaseTestCase):
    def test_a_refusal_stays_until_it_has_been_reported(self):
        refused = request("a", finished=True, failure="no")
        queue = queued(refused, *(request("a", finished=True) for _ in range(30)))
        self.assertTrue(queue.get(refused.id))
        self.assertTrue(queue.reported({"a"}).add(request(synchronous=True), 0).get(refused.id))
        self.assertIsNone(queue.reported({"a"}).add(request("a"), 0).get(refused.id))

    def test_an_upgrade_that_reaches_heat_clears_the_results_that_were_reported(self):
        queue = queued(request("a", finished=True, warnings="old")).reported({"a"})
        queue = queue.add(upgrade := request("a", synchronous=True), 0).made_asynchronous(
            upgrade.id
        )
        self.assertEqual([(upgrade.id, False)], [(r.id, r.synchronous) for r in queue.requests])

    def test_the_fullest_queue_fits_its_column(self):
        queue, names = Queue(), ["n" * 70] * 100
        for _ in range(20):
            result = {"finished": True, "failure": "f" * 1500, "warnings": "w" * 1500}
            queue = queue.add(request("a", nodes_to_remove=names, **result), 0)
        for _ in range(100):
            queue = queue.write_sent(Write("s" * 100, request().id, 1798800000.123456))
        while queue.has_room_for(another := request("a"), 0):
            queue = queue.add(another, 0)
        self.assertLess(len(queue.to_json()), 65535)
        self.assertTrue(queue.has_room_for(request(action="DELETE"), 0))
        self.assertTrue(Queue().has_room_for(request("a", nodes_to_remove=["n" * 60] * 250), 0))

    def test_a_newer_drivers_field_is_ignored(self):
        queue = queued(request("a"))
        self.assertEqual(queue, Queue.from_json(queue.to_json().replace('"id"', '"new": 1, "id"')))
