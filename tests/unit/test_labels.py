from ipaddress import IPv4Network

from hypothesis import given
from hypothesis import strategies as st
from magnumclient import exceptions as client_exceptions
from magnumclient.common import utils as client_utils
from oslotest import base

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.spec import images, label_parsing, labels
from tests.unit import samples


def parse(*flags, **options):
    return label_parsing.parse(label_parsing.split_flags(flags), **options)


class Values(base.BaseTestCase):
    def test_ordinary_variations_give_the_clean_value(self):
        for name, expected, spellings in (
            (
                "kube_tag",
                "v1.33.4",
                ["1.33.4", "V1.33.4", '"v1.33.4"', " v1.33.4\r\n", "\u201cv1.33.4\u201d"],
            ),
            ("boot_volume_size", 20, ["20", "20G", "20 GiB", "20gb", "20.0", "\u00a020"]),
            ("master_lb_floating_ip_enabled", True, ["true", "True", "YES", "on", "1"]),
            ("master_lb_floating_ip_enabled", False, ["false", "False", "no", "0"]),
            ("flannel_backend", "vxlan", ["VXLAN", "'vxlan'"]),
            (
                "container_infra_prefix",
                "reg.example:5000/k8s/",
                ["reg.example:5000/k8s", "Reg.Example:5000/k8s//"],
            ),
            ("container_infra_prefix", "docker.io/team/", ["team"]),
            (
                "admission_control_list",
                ("PodSecurity", "Priority"),
                [
                    "PodSecurity,Priority",
                    "podsecurity, PRIORITY,",
                    "pod-security Priority PodSecurity",
                ],
            ),
            ("kubelet_options", ("--v=2", "--a=b c"), ["--v=2 '--a=b c'", '--v=2\r\n--a="b c"']),
        ):
            for text in spellings:
                for spelled in (name, name.upper().replace("_", "-"), f" {name} "):
                    self.assertEqual(
                        expected, getattr(parse(f"{spelled}={text}", "x=y").labels, name), text
                    )

    def test_a_lone_flag_is_split_and_may_have_spaces(self):
        found = parse("kube_tag=v1.33.4, boot_volume_size=20;flannel_network_subnetlen=25").labels
        self.assertEqual(
            ("v1.33.4", 20, 25),
            (found.kube_tag, found.boot_volume_size, found.flannel_network_subnetlen),
        )

    def test_ranges_are_sorted_and_lose_their_repeats(self):
        found = parse("master_lb_allowed_cidrs=192.0.2.7,10.0.0.0/8, 192.0.2.7/32").labels
        self.assertEqual(
            (IPv4Network("10.0.0.0/8"), IPv4Network("192.0.2.7/32")), found.master_lb_allowed_cidrs
        )

    def test_an_empty_value_is_no_label(self):
        self.assertEqual(labels.Labels(), parse("kube_tag=", "boot_volume_size= ").labels)

    def test_each_default_survives_being_spelled_and_parsed(self):
        spelled = {name: labels.spell(name, d.default) for name, d in labels.DECLARED.items()}
        self.assertEqual(label_parsing.Parsed(labels.Labels(), ()), label_parsing.parse(spelled))


class Refusals(base.BaseTestCase):
    def refusal(self, *flags, **options):
        return str(self.assertRaises(Refused, parse, *flags, **options))

    def test_a_bad_value_names_its_label(self):
        for flag in (
            *(
                f"kube_tag={tag}"
                for tag in (
                    "latest",
                    "1.3",
                    "v1.11.1",
                    "v1.99.0",
                    "v1.33.4-rancher1",
                    "v1.33.4$(id)",
                )
            ),
            "master_lb_floating_ip_enabled=ture",
            "boot_volume_size=-5",
            "boot_volume_size=1.5",
            "fixed_subnet_cidr=10.0.0.1/24",
            "flannel_network_cidr=fd00::/64",
            "flannel_backend=udp",
            "container_infra_prefix=https://reg.example/",
            "etcd_tag=a/b",
            "kubelet_options=v",
            "kubelet_options=--a '",
            "availability_zone=a\x1bb",
            "master_lb_allowed_cidrs=,",
        ):
            self.assertIn(flag.partition("=")[0], self.refusal(flag))

    def test_a_near_miss_is_refused_with_the_right_name(self):
        for wrong, right in (
            ("kube_tags", "kube_tag"),
            ("kubetag", "kube_tag"),
            ("master_lb_allowed_cidr", "master_lb_allowed_cidrs"),
        ):
            self.assertIn(f"Did you mean {right}?", self.refusal(f"{wrong}=x"))

    def test_what_the_client_ran_together_is_explained(self):
        for flags in (
            ("kube_tag=v1.33.4", "kube_tag=v1.34.3"),
            ("kube_tag=v1.33.4,boot_volume_size=20", "flannel_backend=vxlan"),
            ("team=a,master_lb_allowed_cidrs=192.0.2.0/24", "flannel_backend=vxlan"),
            ("kube_tag",),
        ):
            self.assertIn("--labels", self.refusal(*flags))

    def test_two_spellings_may_not_disagree(self):
        self.assertIn("two values", self.refusal("kube_tag=v1.33.4", "KUBE-TAG=v1.34.3"))

    def test_a_safeguard_is_never_just_ignored(self):
        self.assertIn("kube_image_digest", self.refusal("kube_image_digest=sha256:00"))

    def test_limits(self):
        self.assertIn("4096", self.refusal("kubelet_options=--" + "a" * 10**6))
        self.assertIn("200", self.refusal(*(f"label{n}=x" for n in range(201))))

    def test_no_password_is_repeated(self):
        self.assertNotIn("hunter2", self.refusal("container_infra_prefix=me:hunter2@reg.example"))
        self.assertNotIn("hunter2", self.refusal("kubeapi_options=hunter2"))
        self.assertNotIn("hunter2", str(parse("grafana_admin_passwd=hunter2").warnings))

    def test_the_operators_mistake_is_not_blamed_on_the_tenant(self):
        self.assertIn("option default_kube_tag", self.refusal(defaults={"kube_tag": "new"}))


class Sources(base.BaseTestCase):
    def test_foreign_labels_are_warned_about_by_name(self):
        warnings = parse("cost_centre=1,heat_container_agent_tag=x,npd_enabled=true").warnings
        for expected in (
            "unknown: cost_centre",
            "obsolete: heat_container_agent_tag",
            "driver: npd_enabled",
        ):
            self.assertIn(expected, " ".join(warnings))

    def test_the_cluster_api_drivers_labels_are_known_by_name(self):
        for name in (
            *("dns_cluster_domain", "dns_service_ip", "etcd_blockdevice_size", "cilium_tag"),
            *(
                "api_server_cert_sans",
                "audit_log_maxage",
                "csi_cinder_fstype",
                "manila_csi_enabled",
            ),
            *("server_group_policies", "extra_network_names", "capi_helm_chart_version"),
        ):
            (warning,) = parse(f"{name}=1").warnings
            self.assertIn(f"not provided by this driver: {name}", warning)
            self.assertNotIn("comma", warning)
        self.assertIn("(use etcd_volume_size)", parse("etcd_blockdevice_size=9").warnings[0])

    def test_turning_off_what_the_driver_lacks_needs_no_warning(self):
        for name in ("npd_enabled", "monitoring_enabled", "tiller_enabled", "use_podman"):
            for text in ("False", " no", "0"):
                self.assertEqual((), parse(f"{name}={text}").warnings)
            self.assertIn(name, parse(f"{name}=True").warnings[0])

    def test_an_off_switch_that_turns_nothing_off_is_warned_about(self):
        for name in ("floating_ip_enabled", "octavia_lb_healthcheck", "firewall_enabled"):
            self.assertIn(name, parse(f"{name}=false").warnings[0])

    def test_oidc_enabled_false_turns_the_login_off(self):
        login = {"oidc_issuer_url": "https://issuer.example", "oidc_client_id": "k8s"}
        off = {"oidc_enabled": "False", "oidc_required_claim": "a=b"}
        for parsed in (label_parsing.parse(login | off), label_parsing.parse(off, defaults=login)):
            self.assertIsNone(parsed.labels.oidc_issuer_url)
        self.assertTrue(label_parsing.parse(login | {"oidc_enabled": "yes"}).labels.oidc_issuer_url)
        self.assertIn("no effect", parse("oidc_enabled=true").warnings[0])

    def test_a_bad_value_that_an_older_driver_took_strands_no_cluster(self):
        login = {"oidc_issuer_url": "https://issuer.example", "oidc_client_id": "k8s"}
        for name, text in (("oidc_enabled", "enabled"), ("oidc_enabled", "true,false")):
            has = login | {name: text}
            parsed = label_parsing.parse(has, stored=has)
            self.assertEqual(label_parsing.parse(login).labels, parsed.labels)
            self.assertIn(name, parsed.warnings[0])
            self.assertRaises(Refused, label_parsing.parse, has, stored=login)
        new, old = {"oidc_enabled": "enabled"}, {"oidc_enabled": "true"}
        self.assertRaises(Refused, label_parsing.parse, new, stored=old)

    def test_a_stored_label_that_protects_the_cluster_is_never_ignored(self):
        for name in ("kube_tag", "image_digests", "admission_control_list"):
            self.assertRaises(Refused, label_parsing.parse, {name: "?"}, stored={name: "?"})

    def test_a_release_that_is_not_booted_is_warned_about(self):
        self.assertIn("v1.36.1", parse("kube_tag=v1.36.1").warnings[0])

    def test_version_and_registry_outlive_replaced_template_labels(self):
        template = {
            "kube_tag": "v1.33.4",
            "container_infra_prefix": "reg.example/",
            "boot_volume_size": "9",
        }
        parsed = parse("availability_zone=a", parent=template)
        self.assertEqual(
            ("v1.33.4", "reg.example/", 0),
            (
                parsed.labels.kube_tag,
                parsed.labels.container_infra_prefix,
                parsed.labels.boot_volume_size,
            ),
        )
        self.assertIn("boot_volume_size did not apply: use --merge-labels", parsed.warnings[0])

    def test_a_dropped_template_label_that_restricts_access_still_holds(self):
        template = {"master_lb_allowed_cidrs": "192.0.2.0/24"}
        found = parse("availability_zone=a", parent=template).labels
        self.assertEqual((IPv4Network("192.0.2.0/24"),), found.master_lb_allowed_cidrs)

    def test_a_label_beats_the_operators_default(self):
        found = parse(
            "kube_tag=v1.33.4", defaults={"kube_tag": "v1.34.1", "etcd_tag": "3.5.1"}
        ).labels
        self.assertEqual(("v1.33.4", "3.5.1"), (found.kube_tag, found.etcd_tag))

    def test_the_prefix_moves_every_image(self):
        moved = images.references(
            parse("container_infra_prefix=reg.example/k8s,kube_tag=v1.33.4-site.1").labels
        )
        self.assertEqual(
            {"reg.example/k8s"}, {image.rpartition("/")[0] for image in moved.values()}
        )
        self.assertEqual("reg.example/k8s/kubectl:v1.33.4", moved.pop("kubectl"))
        del moved["kube-router"]
        self.assertEqual(
            {"v1.33.4-site.1"},
            {v.rpartition(":")[2] for k, v in moved.items() if k.startswith("kube")},
        )
        self.assertEqual(
            "registry.k8s.io/kube-apiserver:v1.34.3",
            images.references(labels.Labels())["kube-apiserver"],
        )


class Properties(base.BaseTestCase):
    @samples.seeded(300)
    @given(st.lists(st.text("ab=,; ", max_size=9), max_size=3))
    def test_flags_are_split_as_the_real_client_splits_them(self, flags):
        try:
            expected = client_utils.format_labels(flags)
        except client_exceptions.CommandError:
            self.assertRaises(Refused, label_parsing.split_flags, flags)
        else:
            self.assertEqual(expected, label_parsing.split_flags(flags))

    @samples.seeded(400)
    @given(st.sampled_from(sorted(labels.DECLARED)), st.text() | st.text("0123456789./v- "))
    def test_any_text_is_parsed_or_refused_by_name(self, name, text):
        try:
            value = getattr(label_parsing.parse({name: text}).labels, name)
        except Refused as refusal:
            self.assertIn(name, str(refusal))
            self.assertTrue(str(refusal).isprintable())
        else:
            again = label_parsing.parse({name: labels.spell(name, value)}).labels
            self.assertEqual(labels.spell(name, value), labels.spell(name, getattr(again, name)))
