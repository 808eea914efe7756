import datetime
import json
import shlex
import string

from cryptography import x509
from hypothesis import given
from hypothesis import strategies as st
from oslotest import base

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.operations.resize import Change
from k8s_containerized_driver.rendering.node import bundle, roles
from k8s_containerized_driver.rendering.stacks import (
    member_list,
    node_template,
)
from k8s_containerized_driver.spec import cluster
from tests.unit import planning, samples
from tests.unit.samples import load, unpack

HEAT_REQUEST_LIMIT, HEAT_TEMPLATE_LIMIT = 1048576, 524288


def master_files(*arguments, **changes):
    return bundle.files(samples.spec(*arguments, **changes), roles.MASTER, "CA")


def runtime_spec(files, service):
    """Return a service's config.json, filled in by string.Template, which defines the format."""
    text = files[f"exports/{service}/config.json.template"]
    values = {"NAME": service, "NODE_NAME": "n", "NODE_IP": "10.0.0.9", "DESTDIR": "/d"}
    values["ZONE_LABEL"] = ""
    values |= {f"MASTER_{i}": f"10.0.0.{i + 3}" for i in range(5)}
    return json.loads(string.Template(text).substitute(values))


class Templates(base.BaseTestCase):
    def test_a_new_network_comes_with_a_router_that_nodes_wait_for(self):
        resources = load(samples.stack().template)["resources"]
        self.assertEqual("OS::Neutron::Router", resources["router"]["type"])
        for name in ("kube_master_0", "kube_minions", "master_floating_ip_0"):
            self.assertIn("router_interface", resources[name]["depends_on"])

    def test_an_existing_network_is_only_used(self):
        subnet = cluster.Subnet("subnet-id", "net-id", samples.spec().node_range)
        stack = samples.stack(network=samples.network(existing=subnet))
        kinds = {each["type"] for each in load(stack.template)["resources"].values()}
        self.assertFalse(kinds & {"OS::Neutron::Net", "OS::Neutron::Subnet", "OS::Neutron::Router"})
        self.assertEqual("subnet-id", stack.parameters["subnet"])

    def test_the_parameters_given_are_those_declared(self):
        stack = planning.created()
        self.assertEqual(set(load(stack.template)["parameters"]), set(stack.parameters))

    def test_a_volumes_zone_is_left_to_cinder(self):
        labels = {"availability_zone": "west", "boot_volume_size": "9", "etcd_volume_size": "1"}
        resources = load(samples.stack(labels).files["kubemaster.yaml"])["resources"]
        zones = {
            name: resources[name]["properties"].get("availability_zone")
            for name in ("kube-master", "boot_volume", "etcd_volume")
        }
        self.assertEqual([{"get_param": "zone"}, None, None], list(zones.values()))

    def test_members_start_in_lanes(self):
        for floating_ips, lanes in ((False, member_list.LANES), (True, member_list.NESTED_LANES)):
            stack = samples.stack(
                workers=lanes + 2, network=samples.network(floating_ips=floating_ips)
            )
            members = load(stack.files[member_list.FILE])["resources"]
            waits = [member["depends_on"] for name, member in members.items() if name != "gate"]
            self.assertEqual(["gate"] * lanes + ["0", "1"], waits)

    def test_heat_has_one_resource_to_begin_with_in_each_stack(self):
        def needs_another(resource):
            return (
                resource.get("depends_on")
                or "get_resource" in str(resource)
                or "get_attr" in str(resource)
            )

        stack = samples.stack(masters=3, load_balancer=True)
        for text in (stack.template, *(t for n, t in stack.files.items() if n.endswith(".yaml"))):
            first = [n for n, each in load(text)["resources"].items() if not needs_another(each)]
            self.assertEqual(1, len(first), first)

    def test_no_workers_is_an_empty_list(self):
        template = load(samples.stack(workers=0).files[member_list.FILE])
        self.assertEqual(
            (["gate"], {}), (list(template["resources"]), template["outputs"]["refs_map"]["value"])
        )

    def test_the_largest_group_fits_heats_limits(self):
        labels = {"flannel_network_cidr": "10.96.0.0/12", "availability_zones": "z" * 40}
        labels["fixed_subnet_cidr"] = "10.0.0.0/22"
        stack = planning.created(
            labels,
            name="n" * 60,
            workers=cluster.MAX_GROUP_SIZE,
            network=samples.network(floating_ips=False),
        )
        self.assertLess(max(map(len, stack.files.values())), HEAT_TEMPLATE_LIMIT)
        self.assertLess(
            len(json.dumps([stack.template, stack.files, stack.parameters])), HEAT_REQUEST_LIMIT
        )

    def test_a_group_is_refused_unless_heat_has_room_for_it_and_for_a_resize(self):
        def resources(text, files):
            types = [each["type"] for each in load(text)["resources"].values()]
            inside = {name: resources(files[name], files) for name in files.keys() & set(types)}
            return sum(1 + inside.get(name, 0) for name in types)

        def jobs(masters):
            scaled = planning.record({"auto_scaling_enabled": "true"}, masters=masters)
            plan = planning.resize_plan(scaled, Change(3, {"test-0123abcd-node-0"}))
            running = {f"m{index}": "id" for index in range(masters)}
            stack = planning.rendered(plan, planning.created(), masters=running)
            return sum(name.startswith("job_") for name in planning.template(stack)["resources"])

        volumes = {"boot_volume_size": "20", "etcd_volume_size": "5"}
        for masters, most, labels, options in (
            (1, 233, {}, {}),
            (7, 164, volumes, {"load_balancer": True}),
        ):
            none, one = (
                resources(stack.template, stack.files)
                for stack in (samples.stack(labels, masters, n, **options) for n in (0, 1))
            )
            self.assertIn(none + most * (one - none) + 2 * jobs(masters), range(970, 1001))
            error = self.assertRaises(Refused, samples.stack, labels, masters, most + 1, **options)
            self.assertIn(f"room for {most} such workers", str(error))
            self.assertIn("nodegroup create", str(error))

    def test_a_ca_chain_fits_in_user_data_and_a_system_bundle_is_refused(self):
        def chain(count):
            return "".join(
                samples.credentials.example_authority("ca").certificate for _ in range(count)
            )

        stack = samples.stack(masters=5, site=samples.site(ca_bundle=chain(4)))
        self.assertEqual(
            4,
            unpack(stack.files["kubeminion.bundle"])["cloud-ca.pem"].count("BEGIN"),
        )
        noise = "".join(samples.credentials.secrets.token_urlsafe(48) + "\n" for _ in range(3000))
        message = str(self.assertRaises(Refused, samples.stack, site=samples.site(ca_bundle=noise)))
        self.assertRegex(message, r"would be \d+ bytes.*65535.*node_ca_file")

    def test_user_data_leaves_as_much_room_for_a_sites_cas_as_the_first_release_did(self):
        for text in samples.stack().example_user_data.values():
            self.assertLessEqual(node_template.size(text, samples.DEFINITION), 54548)

    @samples.seeded(15)
    @given(
        st.text(st.characters(exclude_categories="CZ") | st.sampled_from(" \"'{}:#$"), min_size=1)
    )
    def test_names_stay_text_in_templates(self, text):
        group = cluster.Group("default-worker", 1, text, text)
        stack = samples.cluster_stack.render(
            samples.dataclasses.replace(samples.spec(name=text), workers=group),
            samples.DEFINITION,
            samples.authorities(),
            samples.NOW,
        )
        (member,) = member_list.parse(stack.files)
        self.assertEqual((text, text), (member.build.image, member.build.flavor))


class Secrets(base.BaseTestCase):
    def test_only_the_hidden_parameter_has_the_clusters_keys(self):
        stack = samples.stack()
        self.assertTrue(load(stack.template)["parameters"]["master_credentials"]["hidden"])
        keys = "".join(unpack(stack.parameters["master_credentials"]).values())
        for authority in vars(samples.authorities()).values():
            self.assertIn(authority.key, keys)
        for name, text in stack.files.items():
            content = "".join(unpack(text).values()) if name.endswith(".bundle") else text
            self.assertNotIn("PRIVATE KEY", content)
        self.assertNotIn("H4sI", repr(stack))

    def test_a_join_certificate_is_for_one_name_and_one_create(self):
        (pem,) = unpack(samples.stack(timeout_minutes=30).files["worker-1"]).values()
        certificate = x509.load_pem_x509_certificate(pem.encode())
        self.assertEqual(
            "CN=system:node:test-0123abcd-node-1,O=system:nodes",
            certificate.subject.rfc4514_string(),
        )
        self.assertEqual(
            samples.NOW + datetime.timedelta(minutes=40), certificate.not_valid_after_utc
        )
        self.assertLess(certificate.not_valid_before_utc, samples.NOW)

    def test_what_workers_can_read_of_a_master_has_no_flags(self):
        stack = samples.stack({"kubeapi_options": "--token=hunter2"})
        self.assertNotIn(
            "hunter2", "".join(unpack(stack.files["kubemaster-fetched.bundle"]).values())
        )
        self.assertIn("hunter2", "".join(unpack(stack.files["kubemaster.bundle"]).values()))


class Services(base.BaseTestCase):
    def test_each_service_but_kubelet_is_confined_to_its_own_directory(self):
        files = master_files()
        for service in set(json.loads(files["settings.json"])["services"]) - {"kubelet"}:
            config = runtime_spec(files, service)
            sources = [mount["source"] for mount in config["mounts"] if mount["type"] == "bind"]
            self.assertEqual(
                [f"/etc/kubernetes/{service}"], [s for s in sources if "kubernetes" in s]
            )
            self.assertNotIn("/run", sources)
            self.assertLessEqual(
                set(config["process"]["capabilities"]["bounding"]),
                {"CAP_NET_ADMIN", "CAP_NET_RAW", "CAP_NET_BIND_SERVICE"},
            )

    def test_etcd_and_the_proxy_know_every_master(self):
        files = master_files(masters=3)
        peers = ",".join(f"test-0123abcd-master-{i}=https://10.0.0.{i + 3}:2380" for i in range(3))
        self.assertIn(f"--initial-cluster={peers}", runtime_spec(files, "etcd")["process"]["args"])
        proxy = files["exports/api-proxy/hostfs/etc/kubernetes/api-proxy/haproxy.cfg"]
        self.assertEqual(3, proxy.count(":6443 check "))

    def test_node_restriction_stays_whatever_the_label_adds(self):
        arguments = runtime_spec(
            master_files({"admission_control_list": "AlwaysPullImages"}), "kube-apiserver"
        )["process"]["args"]
        self.assertIn("--enable-admission-plugins=NodeRestriction,AlwaysPullImages", arguments)

    def test_containerd_takes_pause_from_the_prefix(self):
        files = master_files(
            {"container_infra_prefix": "reg.example"},
            site=samples.site(insecure_registries=("reg.example",)),
        )
        cri = samples.load_toml(files["host/etc/containerd/config.toml"])["plugins"][
            "io.containerd.grpc.v1.cri"
        ]
        self.assertEqual("reg.example/pause:3.10.1", cri["sandbox_image"])
        self.assertEqual(
            "http://reg.example",
            samples.load_toml(files["host/etc/containerd/certs.d/reg.example/hosts.toml"])[
                "server"
            ],
        )

    @samples.seeded(30)
    @given(st.text(st.sampled_from("$\"'\\{}%`; aé\U0001f511"), max_size=12))
    def test_extra_flags_stay_text(self, text):
        files = master_files({"kubelet_options": "--v=2 " + shlex.quote(f"--x={text}")})
        self.assertEqual(
            ["--v=2", f"--x={text}"], runtime_spec(files, "kubelet")["process"]["args"][-2:]
        )
