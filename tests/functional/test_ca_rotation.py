"""The CAs are rotated, while clients use the cluster."""

from tests.functional import harness as h
from tests.functional.rotation_checks import Rotation
from tests.functional.traffic import Traffic


@h.slow
class OfThreeMasters(h.LabTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.before = h.inventory()
        masters = ("--master-count=3", "--master-lb-enabled")
        labels = ("--merge-labels", "--labels=octavia_enabled=false")
        cls.cluster = cls.create("rotated", "k8s", *masters, *labels, nodes=2)
        cls.cluster.expect("CREATE_COMPLETE")
        cls.traffic = Traffic(cls.cluster)
        cls.addClassCleanup(cls.traffic.stop)

    def test_1_the_rotation_ends_although_the_conductor_is_killed(self):
        rotation = Rotation(self.cluster, self.traffic)
        rotation.start()
        h.eventually(
            "a stage", lambda: ": 2 of" in (self.cluster.show()["status_reason"] or ""), 300
        )
        h.service("magnum", "kill")
        h.service("magnum", "start")
        self.cluster.expect("UPDATE_COMPLETE", 1500)
        rotation.check(self)

    def test_2_a_new_worker_joins(self):
        self.cluster.resize(2, 0)
        self.assertEqual(list(self.cluster.servers()), self.cluster.ready_nodes())

    def test_3_it_is_deleted_with_all_its_cas(self):
        self.traffic.stop()
        self.cluster.delete()
        self.assertEqual(self.before, h.inventory())
