"""A cluster of the first release, under today's driver, on servers that answer Heat at once."""

from tests.functional import harness as h

FIRST_RELEASE = "00f31cd"


@h.slow
class FirstRelease(h.LabTest):
    def test_its_cluster_is_resized_upgraded_and_deleted_with_no_server_replaced(self):
        before, settings = h.inventory(), h.run(h.LAB, "status")
        self.addCleanup(h.run, h.LAB, "driver")
        h.run(h.LAB, "driver", FIRST_RELEASE)
        self.assertNotEqual(settings, h.run(h.LAB, "status"))
        cluster = self.create("first", h.template("--labels=kube_tag=v1.33.4"), nodes=2)
        cluster.expect("CREATE_COMPLETE")
        servers = cluster.server_ids()

        h.run(h.LAB, "driver")
        self.assertEqual(settings, h.run(h.LAB, "status"))
        cluster.resize(3)
        self.assertEqual("v1.34.3", cluster.upgrade(h.template())["coe_version"])
        cluster.resize(2, "2")
        self.assertEqual(servers, cluster.server_ids())
        cluster.delete()
        self.assertEqual(before, h.inventory())

    def test_a_revision_that_does_not_exist_is_named(self):
        self.assertIn("no git revision 'nothing'", h.attempt(h.LAB, "driver", "nothing").stderr)
