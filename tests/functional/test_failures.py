"""A create that fails says why, soon, and can be deleted."""

from lab import accounts, layout
from tests.functional import harness as h


class Failures(h.LabTest):
    account = accounts.LARGE

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.before = h.inventory()
        # Started together, since they mostly wait.
        instant, silent = h.instant_template(), h.template(image="silent")
        cls.silent = cls.create("silent", silent, "--timeout=1")
        cls.no_image = cls.create("no-image", "k8s", "--labels=kube_tag=v1.34.99")
        cls.bad_flag = cls.create("bad-flag", "k8s", "--labels=kubeapi_options=--no-such", nodes=0)
        cls.bad_label = cls.create("bad-label", instant, "--labels=kube_tags=v1.33.4")
        cls.no_quota = cls.create("no-quota", instant, "--flavor=m1.huge")
        cls.waiting = cls.create("waiting", silent)

    def test_1_a_missing_image_is_named_with_the_node_and_the_step(self):
        shown = self.no_image.expect("CREATE_FAILED")
        node = "|".join(self.no_image.servers())
        image = rf"{layout.REGISTRY}/kube[\w-]+:v1\.34\.99"
        self.assertRegex(
            shown["status_reason"], rf"^Node ({node}) failed at step pull-images: .*{image}"
        )
        self.assertIn("pull-images", shown["faults"]["default-worker"])
        # It is the node that gave up, and not Heat at the end of the ten minutes.
        self.assertNotIn("Timed out", shown["status_reason"])
        failed = shown["status_reason"].split()[1]
        self.assertIn("failed at step pull-images", h.openstack("console", "log", "show", failed))

    def test_2_a_service_that_exits_is_quoted(self):
        reason = self.bad_flag.expect("CREATE_FAILED")["status_reason"]
        self.assertHolds(reason, "-master-0", "start-control-plane", "unknown flag: --no-such")

    def test_3_nodes_that_never_report_are_named(self):
        reason = self.silent.expect("CREATE_FAILED")["status_reason"]
        self.assertHolds(reason, "Timed out", *self.silent.servers(), "console log")

    def test_4_a_bad_label_is_refused_before_there_is_a_stack(self):
        shown = self.bad_label.expect("CREATE_FAILED")
        self.assertEqual(
            "There is no label kube_tags. Did you mean kube_tag?", shown["status_reason"]
        )
        self.assertIsNone(shown["stack_id"])

    def test_5_a_quota_is_named_before_there_is_a_stack(self):
        shown = self.no_quota.expect("CREATE_FAILED")
        self.assertIn("Quota exceeded for ram", shown["status_reason"])
        self.assertIsNone(shown["stack_id"])

    def test_6_a_boot_volume_that_cinder_refuses_is_the_cause(self):
        h.need("cinder")
        cluster = self.create("small", h.instant_template(), "--labels=boot_volume_size=1", nodes=0)
        reason = cluster.expect("CREATE_FAILED")["status_reason"]
        self.assertHolds(reason, "-master-0", "cannot be smaller than the image minDisk size 2GB")

    def test_9_delete_works_from_every_state(self):
        shown = self.waiting.show()
        awaited = ", ".join(self.waiting.servers())
        self.assertEqual(
            ("CREATE_IN_PROGRESS", f"0 of 2 nodes are ready. Waiting for {awaited}."),
            (shown["status"], shown["status_reason"]),
        )
        stack = self.silent.show()["stack_id"]
        h.openstack("stack", "delete", "--yes", "--wait", stack)
        # This one is deleted while the conductor is still making its stack.
        hasty = {"name": "hasty", "cluster_template_id": h.instant_template()}
        url = f"{layout.MAGNUM}/v1/clusters"
        url += "/" + h.session().post(url, json=hasty).json()["uuid"]
        while not h.session().delete(url, raise_exc=False).ok:
            pass
        h.delete_all(self.clusters)
        h.eventually(
            "the hasty cluster to go", lambda: not h.session().get(url, raise_exc=False).ok
        )
        h.eventually("all to be gone", lambda: h.inventory() == self.before)
