"""Policies, zones, registries and the defaults for production, as far as rendering decides them."""

import json

from oslotest import base

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.operations import resize
from k8s_containerized_driver.rendering.node import bundle, manifests, roles
from k8s_containerized_driver.rendering.stacks import firewall, member_list, usage
from k8s_containerized_driver.spec import label_parsing, labels
from k8s_containerized_driver.spec.cluster import LookedUp
from k8s_containerized_driver.spec.quotas import Flavor
from k8s_containerized_driver.spec.record import Record
from k8s_containerized_driver.status import health
from tests.unit import planning, samples
from tests.unit.test_plan_upgrade import after, plan

KUBELET_CONFIG = "exports/kubelet/hostfs/etc/kubernetes/kubelet/config.json"
NEW_SWITCHES = ("network_policy_enabled", "production_defaults_enabled")


def files(given=None, role=roles.WORKER, **looked_up):
    return bundle.files(samples.spec(given, looked_up=LookedUp(**looked_up)), role, "CA")


def services(*arguments):
    return set(json.loads(files(*arguments)["settings.json"])["services"])


def older_record():
    stored = json.loads(planning.record().to_json())
    for group in stored["groups"].values():
        for name in NEW_SWITCHES:
            del group["settings"]["effective_labels"][name]
    return Record.from_json(json.dumps(stored))


class Labels(base.BaseTestCase):
    def test_ordinary_variations_give_the_same_value(self):
        for name, clean, typed in (
            ("node_open_ports", "tcp/9100,udp/53,tcp/80-90", " 9100;53/UDP,\r\n80 - 90,9100,"),
            (
                "registry_logins",
                "docker.io,r.example:5000",
                "index.docker.io, https://R.example:5000/",
            ),
            ("registry_mirrors", "docker.io=https://m.example/hub", "Docker.io = m.example/hub/"),
            ("node_sysctls", "net.ipv4.tcp_rmem=1 2 3", "Net.IPv4.tcp_rmem = 1  2\t3\n"),
            ("availability_zones", "Zone A,b", " Zone A , b"),
            ("kubelet_config", '{"maxPods":5}', "'{ \"maxPods\": 5 }\r\n'"),
        ):
            parsed = label_parsing.parse({name: typed}).labels
            self.assertEqual(clean, labels.spell(name, getattr(parsed, name)))
            self.assertEqual(parsed, labels.read_all(labels.spell_all(parsed)))

    def test_a_refusal_names_the_cause(self):
        for given, cause in (
            ({"node_open_ports": "90-80"}, "expected ports"),
            ({"node_open_ports": ",".join(map(str, range(1, 40)))}, "from 1 to 32"),
            ({"node_sysctls": "net.ipv4.ip_forward=0"}, "own value of net.ipv4.ip_forward"),
            ({"node_sysctls": "kernel.core_pattern=|/bin/sh"}, "expected kernel parameters"),
            ({"registry_mirrors": "a.io=https://u:hidden@m.io"}, "not valid: expected mirrors"),
            ({"kubelet_config": '{"maxpods": 5}'}, "did you mean maxPods"),
            ({"kubelet_config": '{"maxPods": "5"}'}, "must be a whole number"),
            ({"kubelet_config": '{"authorization": {}}'}, "does not take the field"),
            ({"kubelet_config": "[" * 4000}, "expected a JSON object"),
            ({"pod_network": "none", "network_policy_enabled": "true"}, "needs flannel"),
            ({"availability_zone": "a", "availability_zones": "b"}, "exclude each other"),
            ({"volume_snapshots_enabled": "true"}, "needs cinder_csi_enabled"),
            (
                {"pod_security_level": "baseline"}
                | {"kubeapi_options": "--disable-admission-plugins=PodSecurity"},
                "pod_security_level needs it",
            ),
        ):
            self.assertIn(cause, str(self.assertRaises(Refused, label_parsing.parse, given)))

    def test_a_node_group_cannot_differ_in_what_is_cluster_wide(self):
        own = {"network_policy_enabled": "false"}
        error = self.assertRaises(Refused, planning.group_plan, planning.record(), own)
        self.assertIn("whole cluster", str(error))


class OlderClusters(base.BaseTestCase):
    def switches(self, record):
        return [record.masters.settings.effective_labels[name] for name in NEW_SWITCHES]

    def test_neither_a_default_nor_an_upgrade_turns_the_new_switches_on(self):
        upgraded = after(older_record(), {}, {}, defaults=dict.fromkeys(NEW_SWITCHES, "true"))
        self.assertEqual(["false", "false"], self.switches(upgraded))
        spec = planning.group_plan(upgraded).spec
        self.assertFalse(spec.labels.network_policy_enabled)
        config = json.loads(bundle.files(spec, roles.WORKER, "CA")[KUBELET_CONFIG])
        self.assertNotIn("systemReserved", config)

    def test_the_operators_defaults_for_later_labels_reach_only_newer_clusters(self):
        defaults = {"pod_security_level": "restricted", "volume_snapshots_enabled": "true"}
        for record, level in ((older_record(), None), (planning.record(), "restricted")):
            found = plan(record, {}, {}, defaults=defaults).spec.labels
            self.assertEqual(level, found.pod_security_level)

    def test_a_further_group_keeps_its_rights_until_it_turns_policies_off_too(self):
        off = {"network_policy_enabled": "false"}
        for record, is_kept in (
            (planning.with_group(planning.record()), True),
            (planning.record(), False),
        ):
            found = plan(record, {}, off)
            self.assertEqual(is_kept, "node-policies" in str(manifests.render(found.spec)))
            self.assertEqual(is_kept, "--nodegroup: gpu" in str(found.warnings))

    def test_a_template_turns_them_on_and_one_that_lacks_them_leaves_them_on(self):
        asked = dict.fromkeys(NEW_SWITCHES, "true")
        upgraded = after(after(older_record(), {}, asked), asked, {})
        self.assertEqual(["true", "true"], self.switches(upgraded))

    def test_only_a_template_turns_a_cloud_controller_on_or_off(self):
        on, off = ({"cinder_csi_enabled": text} for text in ("true", "false"))
        for before, new, defaults, expected in (
            *(({}, on, {}, True), ({}, {}, on, False)),
            *((on, {}, off, True), (on, off, on, False)),
        ):
            found = plan(planning.record(before), before, new, defaults=defaults)
            self.assertEqual(expected, found.spec.labels.cinder_csi_enabled)


class Nodes(base.BaseTestCase):
    def test_the_labels_choose_the_pod_networks_services_and_ports(self):
        own = {"pod_network": "none", "node_open_ports": "udp/4789,10250"}
        self.assertEqual({"flannel", "network-policy"}, services() - services(own))
        self.assertEqual(
            {"network-policy"}, services() - services({"network_policy_enabled": "no"})
        )
        rules = firewall.groups(samples.spec(own))["nodes"]
        self.assertEqual([10250, 4789], [rule["port_range_min"] for rule in rules])

    def test_reservations_follow_the_flavor_and_a_tenant_changes_single_values(self):
        flavors = {"small": Flavor(4, 8192, "m1 large"), "big": Flavor(4, 8192, "m1 large")}
        own = {"kubelet_config": '{"systemReserved": {"cpu": "1"}}'}
        for given, role, expected in (
            ({}, roles.WORKER, {"cpu": "140m", "memory": "793Mi"}),
            ({}, roles.MASTER, {"cpu": "1000m", "memory": "4096Mi"}),
            (own, roles.WORKER, {"cpu": "1", "memory": "793Mi"}),
        ):
            config = json.loads(files(given, role, flavors=flavors)[KUBELET_CONFIG])
            self.assertEqual(expected, config["systemReserved"])

    def test_only_workers_get_the_gpu_runtime_and_the_device_plugin(self):
        for role in (roles.MASTER, roles.WORKER):
            found = files({"nvidia_gpu_enabled": "true"}, role)
            plugin = samples.load_toml(found["host/etc/containerd/config.toml"])["plugins"]
            options = plugin["io.containerd.grpc.v1.cri"]["containerd"]["runtimes"]["runc"][
                "options"
            ]
            pods = json.loads(found[KUBELET_CONFIG]).get("staticPodPath")
            has = ["BinaryName" in options, f"host{pods}/nvidia-device-plugin.yaml" in found]
            self.assertEqual([role is roles.WORKER] * 2, has)

    def test_mirrors_come_in_order_and_before_an_insecure_registry(self):
        given = {"registry_mirrors": "r.example=m.example/hub,r.example=http://n.example:5000"}
        spec = samples.spec(given, site=samples.site(insecure_registries=("r.example",)))
        text = bundle.files(spec, roles.WORKER, "CA")[
            "host/etc/containerd/certs.d/r.example/hosts.toml"
        ]
        self.assertEqual(
            ["https://m.example/v2/hub", "http://n.example:5000/v2", "https://r.example"],
            list(samples.load_toml(text)["host"]),
        )

    def test_a_password_is_in_no_template_parameter_or_fetched_bundle(self):
        looked_up = LookedUp(registry_logins={"r.example": "user:hidden"})
        stack = samples.stack({"registry_logins": "r.example"}, looked_up=looked_up)
        self.assertNotIn('hidden"', stack.template + json.dumps(stack.parameters) + repr(looked_up))
        for name, has_it in (
            ("kubeminion", True),
            ("kubemaster", True),
            ("kubemaster-fetched", False),
        ):
            unpacked = samples.unpack(stack.files[f"{name}.bundle"])
            self.assertEqual(has_it, "registry-logins.json" in unpacked)

    def test_a_further_network_without_port_security_gets_no_security_group(self):
        looked_up = LookedUp(networks={"a": True, "b": False}, security_groups=("extra",))
        given = {"extra_networks": "a,b"}
        resources = samples.load(samples.stack(given, looked_up=looked_up).files["kubeminion.yaml"])
        ports = resources["resources"]["kube-minion"]["properties"]["networks"]
        found = [resources["resources"][each["port"]["get_resource"]] for each in ports]
        self.assertEqual([True, True, False], ["'extra'" in str(each) for each in found])
        self.assertEqual(6, usage.of_workers(samples.spec(given), 2, {})["ports"])

    def test_each_volume_type_gets_a_storage_class_of_its_own(self):
        looked_up = LookedUp(volume_types=("fast", "Fast", "__DEFAULT__", "\u2603"))
        objects = manifests.render(samples.spec({"cinder_csi_enabled": "1"}, looked_up=looked_up))
        names = {
            each["path"].rpartition("/")[2] for each in objects if "/storagecl" in each["path"]
        }
        self.assertEqual(5, len(names))
        for name in names - {"cinder", "cinder-fast"}:
            self.assertRegex(name, r"^cinder(-[a-z]+)?-[0-9a-f]{6}$")

    def test_health_warns_of_etcds_size_and_of_an_alarm(self):
        for size, alarms, is_good in ((1 << 30, [], True), (7 << 28, [], False), (9, ["X"], False)):
            self.assertEqual(is_good, health.etcd_storage({"size": size, "alarms": alarms}).good)


class Zones(base.BaseTestCase):
    GIVEN = {"availability_zones": "a,b,c"}  # noqa: RUF012

    def zones(self, stack):
        return "".join(m.properties["zone"] for m in member_list.parse(stack.files))

    def test_masters_and_workers_are_spread(self):
        stack = planning.created(self.GIVEN, masters=3, workers=4)
        resources = planning.template(stack)["resources"]
        masters = [resources[f"kube_master_{i}"]["properties"]["zone"] for i in range(3)]
        self.assertEqual((["a", "b", "c"], "abca"), (masters, self.zones(stack)))

    def test_a_replacement_goes_to_the_old_workers_zone(self):
        stack, record = (
            planning.created(self.GIVEN, workers=3),
            planning.record(self.GIVEN, workers=3),
        )
        named = resize.Change(named=["test-0123abcd-node-1"])
        for change, expected in ((resize.Change(succeeded=[1]), "abcb"), (named, "acb")):
            updated = planning.rendered(planning.resize_plan(record, change), stack)
            self.assertEqual(expected, self.zones(updated))

    def test_a_zone_without_an_enabled_host_is_passed_over(self):
        stack = samples.stack(self.GIVEN, workers=3, looked_up=LookedUp(usable_zones=("a", "c")))
        self.assertEqual("aca", self.zones(stack))

    def test_a_node_groups_zone_replaces_the_clusters_zones(self):
        found = planning.group_plan(
            planning.record(self.GIVEN), {"availability_zone": "d"}, count=2
        )
        self.assertEqual("dd", self.zones(planning.rendered(found)))
