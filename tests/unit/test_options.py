"""The *_options labels and admission_control_list, from the label to the service's arguments."""

import dataclasses
import json
import shlex
import types

from hypothesis import given
from hypothesis import strategies as st
from oslotest import base

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.operations.resize import Change
from k8s_containerized_driver.rendering.node.services import (
    kube_apiserver,
    kube_controller_manager,
    kube_proxy,
    kube_scheduler,
    kubelet,
)
from k8s_containerized_driver.rendering.stacks import firewall
from k8s_containerized_driver.spec import (
    admission,
    label_parsing,
    labels,
    labels_and_taints,
    releases,
)
from k8s_containerized_driver.spec.options import checks, flags
from k8s_containerized_driver.spec.record import Settings
from tests.unit import planning, samples
from tests.unit.test_plan_upgrade import plan as upgrade_plan

API, CONTROLLERS, SCHEDULER, KUBELET, PROXY = checks.RULES
SERVICES = {
    API: kube_apiserver.describe,
    CONTROLLERS: kube_controller_manager.describe,
    SCHEDULER: kube_scheduler.describe,
    KUBELET: kubelet.describe_master,
    PROXY: kube_proxy.describe,
}
SECRET = "hunter2"


def arguments(label, text, **others):
    command = SERVICES[label](samples.spec({label: text, **others})).command
    return command[len(kubelet.COMMAND) if label == "kubelet_options" else 1 :]


def values(label, text, name, **others):
    return flags.read(arguments(label, text, **others)).values(name)


def running(own, **changes):
    """Return the record of a cluster whose labels a more lenient driver accepted."""
    record = planning.record(**changes)
    parsed = label_parsing.parse(own, in_use=labels.DECLARED).labels
    settings = Settings.of(0, "old", "image", own, parsed)
    groups = record.groups.values()
    return record.with_groups(*(dataclasses.replace(each, settings=settings) for each in groups))


class OptionsTest(base.BaseTestCase):
    def refusal(self, label, text, **others):
        message = str(self.assertRaises(Refused, arguments, label, text, **others))
        self.assertNotIn(SECRET, message)
        self.assertTrue(message.isascii())
        return message

    def assertRefusedByName(self, label, *words, **others):
        for word in words:
            # The client shows only the first sentence of an upgrade's refusal.
            shown = self.refusal(label, word, **others).partition(".")[0]
            self.assertIn(label, shown)
            self.assertIn(word.partition("=")[0], shown)


class Words(OptionsTest):
    def test_every_spelling_of_a_flag_replaces_ours(self):
        for text in ("--kube-api-qps=7", "--kube-api-qps 7", "--kube_api_qps 7 -v 2"):
            self.assertEqual(["7"], values(CONTROLLERS, text, "kube-api-qps"))
        for text in ("--profiling", "--profiling true", "--profiling --v=2"):
            self.assertEqual(["true"], values(API, text, "profiling"))

    def test_unknown_flags_are_passed_on_in_order(self):
        for text, expected in (
            ("--no-such", ["--no-such"]),
            ("-v 2 -v3 -v=4", ["--v=2", "--v=3", "--v=4"]),
            ("--oom-score-adj -999 --log - --x ''", ["--oom-score-adj=-999", "--log=-", "--x="]),
            ("--eviction-hard=memory.available<100Mi", ["--eviction-hard=memory.available<100Mi"]),
        ):
            self.assertEqual(expected, list(arguments(KUBELET, text)[-len(expected) :]))

    def test_a_limited_flag_is_found_in_every_spelling_and_place(self):
        for text in (
            f"--v=2 --root-dir {SECRET}",
            f"--root_dir={SECRET}",
            f"--root-dir={SECRET} --root-dir=/var/lib/kubelet",
            f"--no-such --root-dir={SECRET}",
            "--root-dir",
        ):
            self.assertIn("--root-dir", self.refusal(KUBELET, text))

    def test_a_word_that_is_no_flag_is_refused_by_its_place(self):
        for text, expected in (
            (f"--v=2 {SECRET}", "word 2 is not a flag"),
            (f"--v 2 {SECRET}", "word 3 is not a flag"),
            (f"--profiling {SECRET}", "word 2 is not a flag"),
            (f"--token:{SECRET}", "word 1 is not a flag"),
            (f"\u2014token={SECRET}", "word processor"),
            (f"--no-such \u2013token={SECRET}", "word processor"),
            (f"--a\u2011token={SECRET}", "word processor"),
            (f"--no-such -token={SECRET}", "one dash"),
            ("--no-such -- --v=2", "word 2 is --"),
            (f"--v=2,--token={SECRET}", "comma"),
            (f"--profiling={SECRET}", "true or false"),
            ("-v", "log level"),
            ("-h", "--help"),
            ("--help", "--help"),
            ("--version=raw", "--version"),
        ):
            for label in SERVICES:
                self.assertIn(expected, self.refusal(label, text))

    def test_a_flag_of_ours_is_not_replaced_by_one_with_no_value(self):
        self.assertIn("--kube-api-qps no value", self.refusal(CONTROLLERS, "--kube-api-qps --v=2"))

    def test_the_operators_flag_is_not_blamed_on_the_tenant(self):
        error = self.assertRaises(Refused, label_parsing.parse, {}, None, {KUBELET: "--port=1"})
        self.assertIn("option default_kubelet_options", str(error))

    @samples.seeded(300)
    @given(st.sampled_from(list(SERVICES)), st.data())
    def test_any_value_of_a_limited_flag_renders_or_is_refused_unseen(self, label, data):
        name = data.draw(st.sampled_from(sorted(checks.RULES[label](labels.Labels()))))
        pieces = st.lists(st.sampled_from([SECRET, *",=:-+*/$ 1", "true"]), max_size=5)
        text = shlex.join([f"--{name}", "".join(data.draw(pieces))])
        try:
            arguments(label, text)
        except Refused as refusal:
            self.assertNotIn(SECRET, str(refusal))


class Limits(OptionsTest):
    def test_restating_any_flag_of_ours_changes_nothing(self):
        login = {"keystone_auth_enabled": "true", "oidc_issuer_url": "https://a"}
        login["oidc_client_id"] = "a"
        for label in SERVICES:
            ours = arguments(label, "", **login)
            # These differ between the nodes to which one label applies.
            words = [word for word in ours if "${" not in word and "node-labels" not in word]
            self.assertEqual(ours, arguments(label, shlex.join(words), **login))

    def test_restating_kubelets_config_file_is_accepted(self):
        config = json.loads(kubelet.describe_worker(samples.spec()).files["config.json"])
        for name, value in {
            "cgroup-driver": config["cgroupDriver"],
            "cluster-dns": config["clusterDNS"][0],
            "cluster-domain": config["clusterDomain"],
            "container-runtime-endpoint": config["containerRuntimeEndpoint"],
            "client-ca-file": config["authentication"]["x509"]["clientCAFile"],
        }.items():
            self.assertEqual([value], values(KUBELET, f"--{name}={value}", name))

    def test_every_file_and_node_value_of_ours_is_protected(self):
        for label in SERVICES:
            for flag in flags.read(arguments(label, "")).flags:
                is_ours = flag.value.startswith(("/etc/", "/var/", "${"))
                if is_ours and flag.name != "service-account-key-file":
                    self.assertRefusedByName(label, f"--{flag.name}=/{SECRET}")

    def test_what_the_driver_relies_on_is_refused_by_name(self):
        for label, text in (
            (API, "--secure-port=443 --bind-address=127.0.0.1 --etcd-servers=https://a"),
            (API, "--authorization-mode=RBAC --authorization-mode=Node,RBAC,AlwaysAllow"),
            (API, "--authorization-mode=Webhook --authorization-config=a --admission-control=a"),
            (API, "--service-cluster-ip-range=10.96.0.0/12 --service-node-port-range=2-1"),
            (API, "--kubelet-preferred-address-types=Hostname,InternalIP"),
            (API, "--runtime-config=api/all=false --runtime-config=apps/v1=false"),
            (API, "--endpoint-reconciler-type=none --service-account-issuer="),
            (CONTROLLERS, "--secure-port=0 --bind-address=10.0.0.5 --allocate-node-cidrs=false"),
            (CONTROLLERS, "--cluster-cidr=10.1.0.0/16 --node-cidr-mask-size-ipv4=24"),
            (CONTROLLERS, "--controllers=*,-nodeipam --controllers=tokencleaner"),
            (SCHEDULER, "--secure-port=1 --config=/a --authorization-always-allow-paths=/metrics"),
            (KUBELET, "--cgroup-driver=cgroupfs --cluster-dns=10.96.0.10 --cluster-domain=a"),
            (KUBELET, "--cloud-provider=external --rotate-server-certificates=false --port=1"),
            (KUBELET, "--node-labels=magnum.openstack.org/role=a --feature-gates=AllBeta=false"),
            (KUBELET, "--node-labels=node-role.kubernetes.io/a= --register-with-taints=a"),
            (PROXY, "--proxy-mode=ipvs --config=/a --healthz-bind-address=0.0.0.0:1 --cleanup"),
            (PROXY, "--conntrack-max-per-core=1 --conntrack-udp-timeout=1m"),
            (PROXY, "--iptables-localhost-nodeports --conntrack-tcp-be-liberal"),
        ):
            self.assertRefusedByName(label, *text.split())

    def test_harmless_values_of_limited_flags_are_passed_on(self):
        for label, text in (
            (API, "--anonymous-auth=false --allow-privileged=false --runtime-config=api/all=true"),
            (CONTROLLERS, "--bind-address=0.0.0.0 --controllers=*,tokencleaner,-ttl"),
            (SCHEDULER, "--secure-port=10259 --authorization-always-allow-paths=/health*,/metrics"),
            (KUBELET, "--cluster-dns=169.254.20.10 --root-dir=/var/lib/kubelet/"),
            (PROXY, "--proxy-mode=nftables --conntrack-udp-timeout=0"),
        ):
            self.assertLessEqual(set(text.split()), set(arguments(label, text)))

    def test_an_add_on_limits_a_flag_only_while_it_is_on(self):
        for label, word, add_on in (
            (API, "--allow-privileged=false", "cinder_csi_enabled"),
            (API, "--authentication-token-webhook-config-file=/a", "keystone_auth_enabled"),
            (KUBELET, "--authentication-token-webhook=false", "metrics_server_enabled"),
        ):
            self.assertIn(word, arguments(label, word))
            self.assertRefusedByName(label, word, **{add_on: "true"})


class Followed(OptionsTest):
    def test_a_new_issuer_signs_and_the_default_one_stays_valid(self):
        name = "service-account-issuer"
        self.assertEqual(
            ["https://new", "https://old", *values(API, "", name)],
            values(API, f"--{name}=https://new --{name} https://old", name),
        )

    def test_no_authorization_mode_is_passed_twice(self):
        for modes, expected in (
            ("Node,RBAC", "Node,RBAC"),
            ("Webhook,RBAC,Node", "Webhook,RBAC,Node"),
            ("Webhook", "Node,RBAC,Webhook"),
            ("RBAC --authorization-mode=Node,RBAC", "RBAC,Node"),
        ):
            text = f"--authorization-mode={modes} --authorization-webhook-config-file=a"
            self.assertEqual([expected], values(API, text, "authorization-mode"))

    def test_node_labels_are_added_to_magnums(self):
        zone, ours = values(KUBELET, "", "node-labels")
        text = "--node-labels=a=b --node-labels topology.kubernetes.io/zone=z,a=c"
        self.assertEqual(
            [zone, f"{ours},a=c,topology.kubernetes.io/zone=z"],
            values(KUBELET, text, "node-labels"),
        )

    def test_taints_are_added_to_the_masters_and_the_groups(self):
        name = "register-with-taints"
        self.assertEqual(
            ["node-role.kubernetes.io/control-plane=:NoSchedule,a=b:PreferNoSchedule"],
            values(KUBELET, f"--{name}=a=b:PreferNoSchedule", name),
        )
        self.assertIn("--node-taints", self.refusal(KUBELET, f"--{name}=a=b:NoSchedule"))
        spec = samples.spec({KUBELET: f"--{name}=a=b:NoSchedule"})
        group = dataclasses.replace(
            spec.workers, node_taints=(labels_and_taints.Taint("g", "NoExecute"),)
        )
        command = kubelet.describe_worker(dataclasses.replace(spec, workers=group)).command
        self.assertIn(f"--{name}=g=:NoExecute,a=b:NoSchedule", command)

    def test_the_security_group_opens_the_node_ports_but_no_service_of_the_node(self):
        def opened(text):
            rules = firewall.groups(samples.spec({API: text}))["workers"]
            return [f"{r['protocol']} {r['port_range_min']}-{r['port_range_max']}" for r in rules]

        self.assertEqual(["tcp 30000-32767", "udp 30000-32767"], opened(""))
        self.assertEqual(
            ["tcp 9000-9099", "udp 9000-9099"], opened("--service-node-port-range 9000+99")
        )
        self.assertEqual(
            ["tcp 1-21", "tcp 23-10247", "tcp 10261-65535", "udp 1-8471", "udp 8473-65535"],
            opened("--service-node-port-range=1-65535"),
        )

    def test_an_issuer_given_as_a_flag_is_trusted_through_the_clouds_ca(self):
        self.assertIn("--oidc-client-id", self.refusal(API, "--oidc-issuer-url=https://a"))
        text = "--oidc-issuer-url=https://a --oidc-client-id=a"
        spec = samples.spec({API: text}, site=samples.site(ca_bundle="CA"))
        self.assertIn("CA", kube_apiserver.describe(spec).files.values())

    def test_systemd_waits_out_a_longer_shutdown_delay(self):
        for text, seconds in (("", 20), ("--shutdown-delay-duration=1m10s", 82)):
            spec = samples.spec({API: text})
            self.assertEqual(seconds, kube_apiserver.describe(spec).stop_seconds)


class LeaderElection(base.BaseTestCase):
    def test_only_a_lone_master_may_turn_it_off(self):
        for label in (CONTROLLERS, SCHEDULER):
            for text in ("--leader-elect=false", "--leader_elect 0"):
                error = self.assertRaises(Refused, samples.stack, {label: text}, masters=3)
                self.assertIn(f"{label} turns off --leader-elect", str(error))
        samples.stack({SCHEDULER: "--leader-elect=false"}, masters=1)
        samples.stack({SCHEDULER: "--leader-elect=false --leader-elect"}, masters=3)

    def test_a_running_cluster_is_upgraded_with_a_warning(self):
        own = {"kube_tag": "v1.34.3", CONTROLLERS: "--leader-elect=false"}
        self.assertIn("--leader-elect", *upgrade_plan(running(own, masters=3), own, own).warnings)


class AdmissionPlugins(OptionsTest):
    def refusals(self, plugin, **others):
        """Return the refusals of the plugin in the label, and in each of the two flags."""
        return [
            self.refusal(API, "", admission_control_list=plugin, **others),
            self.refusal(API, f"--enable-admission-plugins={plugin}", **others),
            self.refusal(API, f"--disable-admission-plugins {plugin}", **others),
        ]

    def test_every_release_has_its_list(self):
        self.assertEqual(set(releases.RELEASES), set(admission.PLUGINS))

    def test_the_label_and_the_flags_add_to_node_restriction_in_any_case(self):
        text = "--enable-admission-plugins=podnodeselector --disable-admission-plugins=PRIORITY"
        found = arguments(API, text, admission_control_list="always-pull-images")
        enabled = "--enable-admission-plugins=NodeRestriction,AlwaysPullImages,PodNodeSelector"
        self.assertLessEqual({enabled, "--disable-admission-plugins=Priority"}, set(found))

    def test_a_removed_or_mistyped_plugin_is_refused_with_the_right_name(self):
        for plugin, hint in (
            ("PodSecurityPolicy", "PodSecurity took its place"),
            ("AlwaysPullImage", "closest name is AlwaysPullImages"),
        ):
            for message in self.refusals(plugin):
                self.assertIn(hint, message)
        self.assertIn(
            "plugin 2", self.refusal(API, f"--enable-admission-plugins=Priority,{SECRET}")
        )

    def test_a_plugin_is_known_only_in_its_releases(self):
        arguments(API, "", admission_control_list="JobValidation", kube_tag="v1.36.0")
        for tag in ("v1.35.0", "v1.37.0"):
            for message in self.refusals("JobValidation", kube_tag=tag):
                self.assertIn("kube_tag of 1.36", message)

    def test_what_would_stop_the_cluster_is_refused(self):
        self.assertRefusedByName(
            API,
            "--disable-admission-plugins=noderestriction",
            "--disable-admission-plugins=ServiceAccount",
            "--disable-admission-plugins=Priority",
            "--enable-admission-plugins=AlwaysDeny",
            "--enable-admission-plugins=EventRateLimit",
            admission_control_list="Priority",
        )
        arguments(API, "--admission-control-config-file=a", admission_control_list="EventRateLimit")


class ExistingClusters(base.BaseTestCase):
    """Through the plans of a resize and of an upgrade."""

    OLD = types.MappingProxyType({"kube_tag": "v1.34.3", KUBELET: "--root-dir=/mnt/kubelet --"})

    def target(self, own, old, new):
        return upgrade_plan(running(own), old, new)

    def refusal(self, *arguments):
        return str(self.assertRaises(Refused, self.target, *arguments))

    def test_a_resize_makes_workers_like_the_others(self):
        spec = planning.resize_plan(running(self.OLD), Change(3)).spec
        self.assertIn("--root-dir=/mnt/kubelet", kubelet.describe_worker(spec).command)

    def test_an_upgrade_drops_a_refused_flag_or_keeps_it_with_a_warning(self):
        clean = {"kube_tag": "v1.34.3"}
        dropped, kept = (self.target(self.OLD, old, clean) for old in (self.OLD, clean))
        self.assertEqual(clean, dropped.record.masters.settings.labels)
        self.assertEqual(self.OLD, kept.record.masters.settings.labels)
        self.assertIn("--root-dir", " ".join(kept.warnings))

    def test_an_upgrade_cannot_bring_in_a_refused_flag(self):
        clean = {"kube_tag": "v1.34.3"}
        self.assertIn(KUBELET, self.refusal(clean, clean, self.OLD))

    def test_an_upgrade_needs_the_new_template_to_be_valid(self):
        self.assertIn(KUBELET, self.refusal(self.OLD, self.OLD, self.OLD))

    def test_an_upgrade_is_refused_if_the_new_version_lacks_a_plugin(self):
        own = {"kube_tag": "v1.36.0", "admission_control_list": "JobValidation"}
        self.assertIn("JobValidation", self.refusal(own, {}, {"kube_tag": "v1.37.0"}))

    def test_an_upgrade_cannot_move_the_data_or_add_node_ports(self):
        plain = {"kube_tag": "v1.34.3"}
        for name, value in (("--etcd-prefix", "/a"), ("--service-node-port-range", "1-40000")):
            self.assertIn(name, self.refusal(plain, plain, plain | {API: f"{name}={value}"}))
        self.target(plain, plain, plain | {API: "--service-node-port-range=30000-30100"})
        moved = plain | {API: "--service-node-port-range=20000-20100"}
        self.assertIn("security group", " ".join(self.target(moved, moved, plain).warnings))

    def test_etcd_is_judged_by_the_masters_record_and_not_by_todays_default(self):
        own, new = {"kube_tag": "v1.34.3"}, {"kube_tag": "v1.35.0"}
        made = running(own)
        has = made.masters.settings
        effective = has.effective_labels | {"etcd_tag": "3.5.24-0"}
        settings = dataclasses.replace(has, effective_labels=effective)
        older = made.with_groups(dataclasses.replace(made.masters, settings=settings))
        self.assertIn("patch 32", str(self.assertRaises(Refused, upgrade_plan, older, own, new)))
        self.assertEqual("v1.35.0", upgrade_plan(made, own, new).spec.labels.kube_tag)
