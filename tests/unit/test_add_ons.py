import json
import re

from oslotest import base

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.rendering.node import bundle, cloud_config, manifests, roles
from k8s_containerized_driver.spec import addons, images, label_parsing
from tests.unit import samples

ALL_ON = {each.label: "true" for each in addons.ALL}
OIDC = {"oidc_issuer_url": "HTTPS://Login.example/Realm/", "oidc_client_id": "k8s"}
MASTERS = {"node-role.kubernetes.io/control-plane": ""}


def pods(labels):
    objects = (each["object"] for each in manifests.render(samples.spec(labels)))
    workloads = (each for each in objects if "template" in each.get("spec", {}))
    return {each["metadata"]["name"]: each["spec"]["template"]["spec"] for each in workloads}


def api_flags(labels):
    files = bundle.files(samples.spec(labels), roles.MASTER, "CA")
    return json.loads(files["exports/kube-apiserver/config.json.template"])["process"]["args"]


class AddOns(base.BaseTestCase):
    def test_all_are_off_until_asked_for(self):
        self.assertEqual(["coredns"], list(pods({})))
        steps = bundle.for_bootstrap(samples.spec(), roles.MASTER, "CA")["steps"]
        self.assertNotIn(roles.ADD_ON_STEP, steps)

    def test_coredns_answers_for_five_seconds_after_it_is_found_not_ready(self):
        lameduck = re.search(r"lameduck (\d+)s", json.dumps(manifests.render(samples.spec())))
        probe = pods({})["coredns"]["containers"][0]["readinessProbe"]
        found_after = probe["periodSeconds"] * probe.get("failureThreshold", 3)
        self.assertGreaterEqual(int(lameduck[1]) - found_after, 5)

    def test_each_runs_just_the_images_that_it_declares_from_the_prefix(self):
        for add_on in addons.ALL:
            labels = {add_on.label: "true", "container_infra_prefix": "reg.example"}
            labels |= {"cinder_csi_enabled": "true"} if add_on.name == "volume-snapshots" else {}
            used = {c["image"] for pod in pods(labels).values() for c in pod["containers"]}
            parsed = samples.spec(labels).labels
            references = images.references(parsed)
            names = ["coredns", *(i.name for each in addons.enabled(parsed) for i in each.images)]
            names += ["haproxy"] if add_on.name == "keystone-auth" else []
            self.assertEqual({references[name] for name in names}, used)
            self.assertEqual({"reg.example"}, {each.partition("/")[0] for each in used})

    def test_their_tags_follow_kube_tag(self):
        found = images.references(samples.spec({"kube_tag": "v1.33.4"}).labels)
        for name in ("cluster-autoscaler", "cinder-csi-plugin"):
            self.assertIn(":v1.33.", found[name])

    def test_only_pods_on_masters_see_a_secret_and_workers_pull_only_their_own(self):
        for name, pod in pods(ALL_ON).items():
            paths = [
                each["hostPath"]["path"] for each in pod.get("volumes", []) if "hostPath" in each
            ]
            if any(path.startswith("/etc") for path in paths):
                self.assertEqual(MASTERS, pod["nodeSelector"], name)
        settings = json.loads(
            bundle.files(samples.spec(ALL_ON), roles.WORKER, "CA")["settings.json"]
        )
        self.assertEqual(["cinder-csi"] * 2, list(settings["add_on_images"].values()))

    def test_a_login_is_only_in_the_masters_hidden_parameter(self):
        login = cloud_config.Login("id", "hunter2")
        stack = samples.cluster_stack.render(
            samples.spec(ALL_ON),
            samples.DEFINITION,
            samples.authorities(),
            samples.NOW,
            cloud_config.Logins(login, login),
        )
        files = samples.unpack(stack.parameters["master_credentials"])
        self.assertEqual(2, sum("hunter2" in text for text in files.values()))
        for name, text in stack.files.items():
            inside = "".join(samples.unpack(text).values()) if name.endswith(".bundle") else text
            self.assertNotIn("hunter2", inside)

    def test_a_value_in_the_cloud_config_stays_on_its_line(self):
        spec = samples.spec(site=samples.site(region='a"\n[b]\\', verify_ca=False))
        (text,) = cloud_config.files(
            spec, cloud_config.Logins(cloud_config.Login("i", "s"))
        ).values()
        self.assertIn('\nregion = "a\\"\\n[b]\\\\"\ntls-insecure = "true"\n', text)

    def test_load_balancers_suit_the_clouds_octavia(self):
        def config(labels, **site):
            logins = cloud_config.Logins(cloud_config.Login("i", "s"))
            spec = samples.spec(labels, site=samples.site(**site))
            return "".join(cloud_config.files(spec, logins).values())

        ovn = {"octavia_provider": "OVN"}
        self.assertIn('\nlb-provider = "ovn"\nlb-method = "SOURCE_IP_PORT"\n', config(ovn))
        self.assertIn('[LoadBalancer]\nlb-method = "ROUND_ROBIN"\n', config({}))
        self.assertIn('[LoadBalancer]\nenabled = "false"\n', config({}, has_octavia=False))
        api = samples.load(samples.stack(ovn, load_balancer=True).template)["resources"]
        self.assertEqual("ovn", api["api_load_balancer"]["properties"]["provider"])
        self.assertEqual("SOURCE_IP_PORT", api["api_pool"]["properties"]["lb_algorithm"])


class Login(base.BaseTestCase):
    def test_oidc_names_get_a_prefix_unless_that_is_turned_off(self):
        flags = api_flags(OIDC | {"oidc_groups_claim": "groups"})
        self.assertIn("--oidc-issuer-url=https://Login.example/Realm/", flags)
        self.assertIn("--oidc-groups-prefix=oidc:", flags)
        bare = OIDC | {"oidc_groups_claim": "groups", "oidc_groups_prefix": "-"}
        self.assertIn("--oidc-groups-prefix=", api_flags(bare))
        self.assertEqual(
            [], [each for each in api_flags({}) if "oidc" in each or "webhook" in each]
        )

    def test_half_a_setting_and_plain_http_are_refused(self):
        for labels in ({"oidc_client_id": "k8s"}, OIDC | {"oidc_issuer_url": "http://a"}):
            self.assertIn("oidc_issuer_url", str(self.assertRaises(Refused, samples.spec, labels)))

    def test_a_label_that_would_narrow_a_login_is_not_ignored(self):
        for name, login in (
            ("oidc_required_claim", OIDC),
            ("keystone_auth_default_policy", {"keystone_auth_enabled": "true"}),
        ):
            self.assertIn(name, str(self.assertRaises(Refused, samples.spec, login | {name: "a"})))
            self.assertIn(name, label_parsing.parse({name: "a"}).warnings[0])
