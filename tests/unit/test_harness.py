"""One failure in the lab's tests does not fail the tests that follow it."""

import os
import subprocess
import sys
import unittest
from unittest import mock

import testtools
from oslotest import base

# Discovery imports this file on every Python, and the lab needs 3.11.
if HAS_HARNESS := sys.version_info >= (3, 11):
    from tests.functional import harness as h


def fail(*_):
    raise AssertionError("broken")


def succeed(_):
    pass


@unittest.skipUnless(HAS_HARNESS, "the lab needs Python 3.11")
class Failures(base.BaseTestCase):
    def setUp(self):
        super().setUp()
        self.commands = []
        self.cluster = mock.Mock(spec=h.Cluster)
        self.enterContext(mock.patch.dict(os.environ, LAB_REGISTRY="registry.test", FULL_TESTS=""))
        self.enterContext(mock.patch.object(subprocess, "run", self.record))
        self.enterContext(mock.patch.multiple(h, stopped={}, undeleted={}))
        self.delete_all = self.enterContext(mock.patch.object(h, "delete_all"))

    def record(self, words, **_):
        self.commands.append(" ".join(words[1:]))
        return subprocess.CompletedProcess(words, 0, "", "")

    def lab_class(self, name, set_up=succeed, **tests):
        def set_up_class(cls):
            h.LabTest.setUpClass.__func__(cls)
            cls.clusters.append(self.cluster)
            set_up(cls)

        return type(name, (h.LabTest,), {"setUpClass": classmethod(set_up_class), **tests})

    def outcomes(self, *classes):
        """Runs the classes. Returns each test's status in order, and keeps the reasons of skips."""
        tests = []
        result = testtools.ExtendedToStreamDecorator(testtools.StreamToDict(tests.append))
        result.startTestRun()
        unittest.TestSuite(map(unittest.TestLoader().loadTestsFromTestCase, classes)).run(result)
        result.stopTestRun()
        skipped = (test for test in tests if test["status"] == "skip")
        self.reasons = [test["details"]["reason"].as_text() for test in skipped]
        return [test["status"] for test in tests]

    def test_a_later_failure_is_a_skip_that_names_the_first(self):
        shared = self.lab_class("Shared", test_1=fail, test_2=fail, test_3=succeed, test_4=fail)
        following = self.lab_class("Following", test_1=fail)
        expected = ["fail", "skip", "success", "skip", "fail"]
        self.assertEqual(expected, self.outcomes(shared, following))
        reason = "test_1 failed earlier. This test then met: AssertionError('broken')"
        self.assertEqual([reason, reason], self.reasons)

    def test_a_skip_does_not_hide_a_later_failure(self):
        shared = self.lab_class("Shared", test_1=lambda test: test.skipTest("no"), test_2=fail)
        self.assertEqual(["skip", "fail"], self.outcomes(shared))

    def test_tests_that_share_nothing_each_fail(self):
        separate = type("Separate", (h.LabTest,), {"test_one": fail, "test_other": fail})
        self.assertEqual(["fail", "fail"], self.outcomes(separate))

    def test_services_servers_and_clusters_are_restored_before_the_next_test(self):
        def stop_and_fail(_):
            h.power("master", "freeze")
            h.service("heat", "pause")
            h.service("registry", "kill")
            h.service("registry", "start")
            self.commands.clear()
            fail()

        def look(_):
            self.assertEqual(["service heat resume", "power master thaw"], self.commands)
            self.cluster.settle.assert_called_once()

        shared = self.lab_class("Shared", test_1=stop_and_fail, test_2=look)
        self.assertEqual(["fail", "success"], self.outcomes(shared))

    def test_waits_are_short_only_in_the_class_that_failed(self):
        def wait(_):
            h.eventually("nothing", lambda: False, seconds=3600)

        def wait_twice(_):
            h.eventually("the second try", iter([False, True]).__next__)

        self.enterContext(mock.patch.object(h, "SECONDS_AFTER_A_FAILURE", 0))
        self.enterContext(mock.patch("time.sleep"))
        shared = self.lab_class("Shared", test_1=fail, test_2=wait)
        following = self.lab_class("Following", test_1=wait_twice)
        self.assertEqual(["fail", "skip", "success"], self.outcomes(shared, following))
        self.assertIn("Waited 0 s for nothing", self.reasons[0])

    def test_no_test_starts_on_a_cluster_that_does_not_settle(self):
        self.cluster.settle.side_effect = AssertionError("still in progress")
        shared = self.lab_class("Shared", test_1=fail, test_2=succeed, test_3=succeed)
        self.assertEqual(["fail", "skip", "skip"], self.outcomes(shared))
        self.assertRegex(self.reasons[1], "test_1 failed earlier.*still in progress")
        self.cluster.settle.assert_called_once()

    def test_a_failed_class_setup_fails_one_test_and_is_cleaned_up(self):
        parent = self.lab_class("Parent", set_up=fail, test_1=succeed, test_2=succeed)
        self.assertEqual(["fail", "skip"], self.outcomes(type("Child", (parent,), {})))
        self.delete_all.assert_called_once_with([self.cluster])

    def test_each_test_of_a_skipped_class_is_reported(self):
        def skip(_):
            raise unittest.SkipTest("no Octavia")

        slow = h.slow(self.lab_class("Slow", test_1=fail, test_2=fail))
        unable = self.lab_class("Unable", set_up=skip, test_1=fail, test_2=fail)
        self.assertEqual(["skip"] * 4, self.outcomes(slow, unable))
        self.assertEqual(["only with --full"] * 2 + ["no Octavia"] * 2, self.reasons)

    def test_a_failed_clean_up_does_not_fail_the_next_class(self):
        self.delete_all.side_effect = [AssertionError("stuck"), None, None]
        stuck = self.lab_class("Stuck", test_1=succeed)
        unable = self.lab_class("Unable", set_up=fail, test_1=succeed)
        following = self.lab_class("Following", test_1=fail, test_2=succeed)
        expected = ["success", "fail", "skip", "skip", "success"]
        self.assertEqual(expected, self.outcomes(stuck, unable, following))
        self.assertIn("The clean-up of Stuck failed earlier", self.reasons[0])

    def test_a_failed_clean_up_hides_no_failure_once_its_clusters_are_gone(self):
        self.delete_all.side_effect = [AssertionError("slow"), None]
        self.cluster.show.return_value = None
        classes = self.lab_class("Late", test_1=succeed), self.lab_class("Following", test_1=fail)
        self.assertEqual(["success", "fail", "fail"], self.outcomes(*classes))
