"""The rules and the plan of an upgrade."""

import json

from oslotest import base

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.operations import upgrade
from k8s_containerized_driver.spec import images, releases
from k8s_containerized_driver.spec import upgrade_rules as rules
from tests.unit import planning, samples
from tests.unit.planning import GPU, WORKERS, members, record

OLD, NEW = {"kube_tag": "v1.33.4"}, {"kube_tag": "v1.34.3"}
PROTECTIVE = {
    "container_infra_prefix": "reg.example/",
    "admission_control_list": "AlwaysPullImages",
    "image_digests": f"haproxy:3.2-alpine@sha256:{'0' * 64}",
}


def plan(before, old, new, group=WORKERS, uuid="new", defaults=None, batch_size=1, **seen):
    """`old` and `new` are the labels of the two templates."""
    templates = ({"uuid": "old", "labels": old}, {"uuid": uuid, "labels": new, "image_id": "newer"})
    target = upgrade.Target(group, *templates, batch_size, defaults or {})
    nodes = {
        "masters": members("master", before.masters.count if group == WORKERS else 0),
        "workers": members("node", before.groups[group].count),
    }
    return upgrade.plan(before, target, upgrade.Observed(**nodes | seen), samples.site(), "name")


def after(before, *arguments, **options):
    return before.upgraded_by([plan(before, *arguments, **options).record])


class Labels(base.BaseTestCase):
    def test_what_the_templates_change_applies_and_the_rest_stays(self):
        old = OLD | {"coredns_tag": "1", "flannel_tag": "1", "pause_tag": "1", "headlamp_tag": "1"}
        new = {"Kube-Tag": "v1.34.3", "coredns_tag": "2", "flannel_tag": "1", "haproxy_tag": "2"}
        own = dict.fromkeys(("flannel_tag", "headlamp_tag", "csi_resizer_tag"), "own")
        found = plan(record(old | own | {"kube_tag": "v1.33.9"}), old, new)
        wanted = NEW | {"coredns_tag": "2", "haproxy_tag": "2"} | own
        self.assertEqual(wanted, found.record.masters.settings.labels)
        self.assertEqual(["The new template removes these labels: pause_tag."], found.warnings)

    def test_the_same_template_keeps_the_version_and_another_says_that_it_takes_the_default(self):
        self.assertEqual("v1.33.4", plan(record(OLD), {}, {}, uuid="old").spec.labels.kube_tag)
        found = plan(record(OLD), {}, {})
        self.assertEqual(releases.DEFAULT_TAG, found.spec.labels.kube_tag)
        self.assertIn("has no kube_tag", *found.warnings)

    def test_what_protects_a_cluster_stays_until_a_template_empties_it(self):
        found = plan(record(OLD | PROTECTIVE), OLD | PROTECTIVE, NEW)
        self.assertEqual(NEW | PROTECTIVE, found.record.masters.settings.labels)
        self.assertEqual(3, sum("The cluster keeps its" in each for each in found.warnings))
        emptied = plan(found.record, NEW, NEW | {"Container-Infra-Prefix": " "}).spec.labels
        self.assertIsNone(emptied.container_infra_prefix)
        self.assertEqual(("AlwaysPullImages",), emptied.admission_control_list)

    def test_the_operators_registry_is_followed_when_it_moves_and_kept_when_it_is_unset(self):
        name = "container_infra_prefix"
        before = after(record(NEW), NEW, NEW, defaults={name: "one.example/"})
        for defaults, wanted in (({name: "two.example/"}, "two.example/"), ({}, "one.example/")):
            found = plan(before, NEW, NEW, defaults=defaults).spec.labels
            self.assertEqual(wanted, found.container_infra_prefix)

    def test_a_fixed_label_cannot_change_and_ignores_a_new_default(self):
        cidr = {"flannel_network_cidr": "10.8.0.0/16"}
        for has, new in ((NEW, NEW | cidr), (NEW | cidr, NEW)):
            self.assertIn("is fixed", str(self.assertRaises(Refused, plan, record(has), has, new)))
        found = plan(record(NEW), NEW, NEW, defaults=cidr).spec.labels
        self.assertEqual("10.100.0.0/16", str(found.flannel_network_cidr))

    def test_a_label_that_was_ignored_is_not_warned_about_or_applied_later(self):
        has = OLD | {"npd_enabled": "true"}
        found = plan(record(has), has, has | NEW)
        self.assertEqual((NEW, []), (found.record.masters.settings.labels, found.warnings))

    def test_healing_that_was_ignored_starts_only_when_a_template_asks_for_it(self):
        healing = NEW | {"auto_healing_enabled": "true"}
        copied = plan(record(NEW), healing, healing)
        self.assertFalse(copied.spec.labels.auto_healing_enabled)
        self.assertIn("also sets auto_healing_delay", *copied.warnings)
        for old, new in ((NEW, healing), (healing, healing | {"auto_healing_delay": "300"})):
            found = plan(record(NEW), old, new)
            self.assertEqual((True, []), (found.spec.labels.auto_healing_enabled, found.warnings))

    def test_backups_stay_until_a_template_empties_their_url(self):
        has = NEW | {"etcd_backup_url": "https://s3.example/b", "etcd_backup_s3_access_key": "key"}
        self.assertEqual(has, plan(record(has), has, NEW).record.masters.settings.labels)
        emptied = plan(record(has), has, NEW | {"etcd_backup_url": ""})
        self.assertIsNone(emptied.spec.labels.etcd_backup_url)

    def test_it_needs_every_node_and_cannot_go_below_a_master(self):
        for seen, words in (
            ({"workers": members("node", 2, down=[1])}, "not running: test-0123abcd-node-1"),
            ({"masters": members("master", 1, lost=[0])}, "not running: test-0123abcd-master-0"),
            ({"masters_version": "v1.34.3"}, "lower version"),
            ({"batch_size": 0}, "at least 1"),
        ):
            self.assertIn(
                words, str(self.assertRaises(Refused, plan, record(OLD), OLD, OLD, **seen))
            )


class FurtherGroups(base.BaseTestCase):
    def settings(self, *own):
        before = after(planning.with_group(record(OLD), *own), OLD, NEW | {"pause_tag": "new"})
        self.assertEqual("v1.33.4", before.groups[GPU].settings.kube_tag)
        return after(before, NEW, NEW, GPU).groups[GPU].settings

    def test_the_clusters_upgrade_names_the_groups_that_are_left(self):
        found = plan(planning.with_group(record(OLD)), OLD, NEW)
        self.assertIn("with --nodegroup: gpu.", *found.warnings)

    def test_a_group_gets_the_clusters_labels_and_image(self):
        found = self.settings()
        self.assertEqual(("v1.34.3", "newer"), (found.kube_tag, found.image))
        self.assertEqual("new", found.effective_labels["pause_tag"])

    def test_it_keeps_what_it_chose_itself_but_for_its_version(self):
        found = self.settings({"pause_tag": "own", "kube_tag": "v1.33.4"}, "gpu-image")
        self.assertEqual(("v1.34.3", "gpu-image"), (found.kube_tag, found.image))
        self.assertEqual("own", found.effective_labels["pause_tag"])


class Rules(base.BaseTestCase):
    def refusal(self, check, *arguments):
        """Return the part of the refusal that the client shows."""
        return str(self.assertRaises(Refused, check, *arguments)).partition(".")[0]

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
            recorded = images.with_tags(old).etcd_tag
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
        old = {"fixed_network": None, "driver": None, "keypair_id": "a", "image_id": "a"}
        new = {"fixed_network": "", "driver": "k8s_containerized_v1", "keypair_id": "b"}
        self.assertIn("keypair_id", *rules.check_templates(old, new))
        for change in ({"driver": "another"}, {"fixed_network": "net"}):
            self.assertIn(*change, self.refusal(rules.check_templates, old, new | change))


class Order(base.BaseTestCase):
    def resources(self, masters, workers, batch_size):
        before = planning.with_group(record(NEW, masters=masters or 1, workers=workers))
        options = {"batch_size": batch_size, "masters_version": "v1.34.3-site.1"}
        self.stack = planning.rendered(
            plan(before, NEW, NEW, WORKERS if masters else GPU, **options)
        )
        return json.loads(self.stack.template)["resources"]

    def test_each_stage_waits_for_the_one_before(self):
        resources = self.resources(masters=3, workers=3, batch_size=2)
        stages, done = [], []
        while ready := [
            name.removesuffix("_handle")
            for name, each in resources.items()
            if name.endswith("_handle") and each["depends_on"][1:] == done
            if name != "ring_handle"
        ]:
            nodes = [n.partition("_on_")[2] for n in resources if n.partition("_on_")[0] in ready]
            short = (each.split("-")[2][0].replace("n", "w") + each[-1] for each in nodes if each)
            stages.append((ready[0].rstrip("_0123456789"), " ".join(short)))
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
        handed = json.dumps(
            resources["workers_1_on_test-0123abcd-node-2"]["properties"]["input_values"]
        )
        self.assertEqual(3, handed.count('"data"'))

    def test_a_group_is_handed_the_masters_last_report_and_no_masters_bundle(self):
        job = self.resources(0, 1, 1)["workers_0_on_test-0123abcd-node-0"]
        self.assertIn("v1.34.3-site.1", json.dumps(job))
        self.assertEqual(["worker.bundle", "ring.bundle"], list(self.stack.files))
        self.assertNotIn(
            "PRIVATE KEY", "".join(samples.unpack(self.stack.files["worker.bundle"]).values())
        )
