import json

from oslotest import base

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.rendering import records
from k8s_containerized_driver.rendering.stacks import upgrade_stack
from k8s_containerized_driver.spec import images, releases
from k8s_containerized_driver.spec import upgrade_rules as rules
from tests.unit import samples


class Rules(base.BaseTestCase):
    def refusal(self, check, *arguments):
        """As much of it as the client shows."""
        return str(self.assertRaises(Refused, check, *arguments)).partition(".")[0]

    def test_what_the_templates_change_applies_and_the_rest_stays(self):
        old = {
            "kube_tag": "v1.33.4",
            "etcd_tag": "1",
            "flannel_tag": "1",
            "pause_tag": "1",
            "x": "1",
        }
        new = {"Kube-Tag": "v1.34.3", "etcd_tag": "2", "flannel_tag": "1", "haproxy_tag": "2"}
        own = old | {"kube_tag": "v1.33.9", "flannel_tag": "own", "x": "own", "y": "own"}
        wanted = {"kube_tag": "v1.34.3", "etcd_tag": "2", "haproxy_tag": "2"}
        self.assertEqual(
            wanted | dict.fromkeys(("flannel_tag", "x", "y"), "own"),
            rules.merged_labels(own, old, new),
        )

    def test_kubernetes_moves_up_and_by_one_minor(self):
        for target in ("v1.33.4", "v1.33.10", "v1.34.0-site.1"):
            rules.check_kubernetes("v1.33.4", "v1.33.4", target)
        check = rules.check_kubernetes
        self.assertIn("skip", self.refusal(check, "v1.33.4", "v1.33.4", "v1.35.0"))
        self.assertIn("lower", self.refusal(check, "v1.33.10", "v1.33.10", "v1.33.9"))
        # After an upgrade that stopped, the masters are ahead of the workers.
        self.assertIn("lower", self.refusal(check, "v1.33.4", "v1.34.3", "v1.33.4"))
        self.assertIn("skip", self.refusal(check, "v1.33.4", "v1.34.3", "v1.35.0"))

    def test_etcd_moves_up_and_by_one_minor(self):
        def check(current, target):
            rules.check_etcd(current, "3.5.32-0", target)

        for pair in (("3.5.24-0", "3.5.16"), ("3.5.32-0", "v3.6.6"), ("v3.6.11", "3.7.0-0")):
            check(*pair)
        self.assertIn("one minor", self.refusal(check, "3.5.32", "3.7.0"))
        self.assertIn("one minor", self.refusal(check, "3.6.6", "3.5.32"))
        self.assertIn("patch 32", self.refusal(check, "3.5.31-0", "v3.6.12"))
        self.assertIn("patch 11", self.refusal(check, "3.6.8-0", "3.7.0-0"))

    def test_with_no_record_of_etcd_the_patch_is_left_to_the_masters(self):
        rules.check_etcd(None, "3.5.24-0", "v3.6.12")
        self.assertIn("one minor", self.refusal(rules.check_etcd, None, "3.5.32-0", "3.7.0"))

    def test_every_default_reaches_the_next(self):
        walk = [samples.spec({"kube_tag": f"v1.{n}.0"}).labels for n in sorted(releases.RELEASES)]
        for old, new in zip(walk, walk[1:]):
            rules.check_kubernetes(old.kube_tag, old.kube_tag, new.kube_tag)
            recorded = rules.masters_labels({}, old)["etcd_tag"]
            self.assertTrue(releases.numbers(recorded))
            rules.check_etcd(recorded, recorded, images.etcd_tag(new))

    def test_a_former_default_applies_while_only_it_is_pinned(self):
        def tags(*pinned):
            pins = ",".join(f"{image}@sha256:{'0' * 64}" for image in pinned)
            found = images.every(samples.spec({"image_digests": pins}).labels)
            return {f"{image.name}:{image.tag}" for image in found if image.digest}

        former = {"etcd:3.5.24-0", "hardened-cni-plugins:v1.9.1-build20260819"}
        present = {"etcd:3.5.32-0", "hardened-cni-plugins:v1.9.1-build20260717"}
        self.assertEqual(former, tags(*former))
        self.assertEqual(present, tags(*former, *present))

    def test_a_group_stays_within_reach_of_the_masters(self):
        rules.check_group("g", "v1.33.4", "v1.36.0")
        self.assertIn("behind", self.refusal(rules.check_group, "g", "v1.33.4", "v1.37.0"))
        self.assertIn("past", self.refusal(rules.check_group, "g", "v1.34.4", "v1.34.3"))

    def test_templates_may_differ_only_in_what_can_change(self):
        old = {"fixed_network": None, "driver": None, "flavor_id": "a", "image_id": "a"}
        new = {"fixed_network": "", "driver": "k8s_containerized_v1", "flavor_id": "b"}
        self.assertIn("flavor_id", *rules.check_templates(old, new))
        for change in ({"driver": "another"}, {"fixed_network": "net"}):
            self.assertIn(*change, self.refusal(rules.check_templates, old, new | change))


class Order(base.BaseTestCase):
    def resources(self, masters, workers, batch_size):
        plan = upgrade_stack.Plan(
            {f"m{i}": f"id-m{i}" for i in range(masters)},
            {f"w{i}": f"id-w{i}" for i in range(workers)},
            batch_size,
            "v1.34.1",
            records.Upgraded("v1.34.3", "image", {}),
        )
        self.stack = upgrade_stack.render("u", samples.spec(), "CA", plan)
        return json.loads(self.stack.template)["resources"]

    def test_each_stage_waits_for_the_one_before(self):
        resources = self.resources(masters=3, workers=3, batch_size=2)
        stages, done = [], []
        while ready := [
            name.removesuffix("_handle")
            for name, each in resources.items()
            if name.endswith("_handle") and each["depends_on"][1:] == done
        ]:
            nodes = [n.partition("_on_")[2] for n in resources if n.partition("_on_")[0] in ready]
            stages.append((ready[0].rstrip("_0123456789"), " ".join(filter(None, nodes))))
            done = ready
        self.assertEqual(
            [
                ("check_masters", "m0 m1 m2 w0 w1 w2"),
                *(("control_plane", name) for name in ("m0", "m1", "m2")),
                *(("masters", name) for name in ("m0", "m1", "m2")),
                *(("workers", "w0 w1"), ("workers", "w2"), ("add_ons", "m0")),
            ],
            stages,
        )
        self.assertEqual(2, resources["workers_0"]["properties"]["count"])
        handed = json.dumps(resources["workers_1_on_w2"]["properties"]["input_values"])
        self.assertEqual(3, handed.count('"data"'))

    def test_a_group_is_handed_the_masters_last_report_and_no_masters_bundle(self):
        self.assertIn("v1.34.1", json.dumps(self.resources(0, 1, 1)["workers_0_on_w0"]))
        self.assertEqual(["worker.bundle"], list(self.stack.files))
        self.assertNotIn(
            "PRIVATE KEY", "".join(samples.unpack(self.stack.files["worker.bundle"]).values())
        )
