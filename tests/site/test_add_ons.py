"""A booted cluster with add-ons. Their images are stand-ins that sleep, in the real pods."""

import base64
import io
import json
import shutil
import tarfile

from keystoneauth1 import session
from keystoneauth1.identity import v3

from k8s_containerized_driver.spec import addons
from lab import catalog, layout
from lab.build import images
from tests.functional import cloud_logins, operator
from tests.functional import harness as h
from tests.functional.autoscaler import Autoscaler
from tests.functional.worker_checks import user_data

HOLDERS = ("openstack-cloud-controller-manager", "csi-cinder-controller", "cluster-autoscaler")
DEFINITION = "CustomResourceDefinition"
SYSTEM = "--namespace=kube-system"


class AddOns(h.LabTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.before = h.inventory()
        cls.issuer = catalog.listed(f"{layout.STANDINS}/oidc")
        cls.labels = [
            *(
                f"--labels={name}_enabled=true"
                for name in ("cloud_provider", "cinder_csi", "auto_scaling")
            ),
            *(f"--labels=oidc_issuer_url={cls.issuer}", "--labels=oidc_client_id=kubernetes"),
            "--labels=oidc_groups_claim=teams",
        ]
        template = h.template(*cls.labels, "--labels=keystone_auth_enabled=true", image="node")
        cls.creator = cloud_logins.new_member("creator", "load-balancer_member", "auditor")
        cls.cluster = cls.create("add-ons", template, "--os-username=creator", nodes=2)
        cls.cluster.expect("CREATE_COMPLETE")
        cls.cluster.kubeconfig = cls.cluster.fetch_kubeconfig("--os-username=creator")
        (cls.master,), cls.workers = cls.cluster.masters, cls.cluster.workers
        cls.secrets = []

    def configs(self):
        """As each controller's own container reads it."""
        read = ("--", "cat", "/etc/secret/cloud.conf")
        texts = (self.cluster.kubectl("exec", SYSTEM, f"deploy/{name}", *read) for name in HOLDERS)
        found = list(map(cloud_logins.parse, texts))
        self.secrets += map(cloud_logins.secret, found)
        return found

    def test_1_the_controllers_are_on_the_master_with_logins_that_work(self):
        pods = self.cluster.objects("pods", SYSTEM, "--selector=k8s-containerized/holds-credential")
        self.assertEqual([self.master] * 3, [pod["spec"]["nodeName"] for pod in pods["items"]])
        controller, volumes, autoscaler = map(cloud_logins.access, self.configs())
        for token in (controller, volumes):
            self.assertEqual(self.creator.id, token.user_id)
            self.assertEqual({"member", "reader", "load-balancer_member"}, set(token.role_names))
        self.assertEqual({"member", "reader"}, set(autoscaler.role_names))
        ca = self.cluster.kubectl(
            "exec", SYSTEM, f"deploy/{HOLDERS[0]}", "--", "sh", "-c", "cat $SSL_CERT_DIR/*"
        )
        self.assertIn("BEGIN CERTIFICATE", ca)
        self.assertEqual(
            {"True"}, {each["config_drive"] for each in self.cluster.servers().values()}
        )

    def test_2_the_autoscaler_finds_each_node_by_its_provider_id(self):
        autoscaler = Autoscaler(self.configs()[2], self.cluster.uuid)
        group = autoscaler.groups()["default-worker"]
        nodes = self.cluster.nodes()
        wanted = {nodes[name]["spec"]["providerID"]: "running" for name in self.workers}
        self.assertEqual((3, wanted), (group["max_node_count"], autoscaler.nodes(group["uuid"])))

    def test_3_the_api_server_takes_every_add_ons_manifests(self):
        directory = layout.RUN / "tests/add-ons"
        labels = ",".join(f"{each.label}=true" for each in addons.ALL)
        h.run("k8s-containerized", "render", f"--labels={labels}", "--output-dir", directory)
        packed = base64.b64decode((directory / "kubemaster-fetched.bundle").read_text())
        with tarfile.open(fileobj=io.BytesIO(packed)) as bundle:
            manifests = json.load(bundle.extractfile("manifests.json"))
        objects = [each["object"] for each in manifests]
        self.assertIn("APIService", [each["kind"] for each in objects])
        # A dry run defines no new kind, so the definitions are stored first.
        self.cluster.apply(*(each for each in objects if each["kind"] == DEFINITION))
        self.addCleanup(self.cluster.kubectl, "delete", DEFINITION, "--all")
        self.cluster.kubectl("wait", DEFINITION, "--all", "--for=condition=Established")
        # As a master sends them, but strictly, and with nothing kept.
        query = "?fieldManager=k8s-containerized&force=true&dryRun=All&fieldValidation=Strict"
        admin = "/etc/kubernetes/admin"
        send = (
            f"curl -sS --fail-with-body --cacert {admin}/ca.crt --cert {admin}/client.pem -X PATCH "
            "-H 'Content-Type: application/apply-patch+yaml' --data-binary @- --include"
        )
        for each in manifests:
            script = f"{send} 'https://127.0.0.1:6443{each['path']}{query}' 2>&1"
            self.assertNotIn(
                "warning:", h.on(self.master, script, input=json.dumps(each["object"]))
            )

    def test_4_an_oidc_token_logs_in_with_prefixed_names(self):
        def who(**claims):
            token = h.session().post(f"{self.issuer}/token", json=claims).json()["id_token"]
            self.cluster.kubectl("config", "set-credentials", "oidc", f"--token={token}")
            return self.cluster.kubectl("--user=oidc", "auth", "whoami", "-o=json", call=h.attempt)

        said = who(sub="ann", aud="kubernetes", teams=["system:masters"])
        found = json.loads(said.stdout or "{}").get("status", {}).get("userInfo", said.stderr)
        self.assertEqual(
            ("oidc:ann", ["oidc:system:masters", "system:authenticated"]),
            (found["username"], found["groups"]),
        )
        listing = ("--user=oidc", "get", "pods")
        self.assertIn("Forbidden", self.cluster.kubectl(*listing, call=h.attempt).stderr)
        self.cluster.kubectl(
            "create", "clusterrolebinding", "ann", "--clusterrole=view", "--user=oidc:ann"
        )
        h.eventually("the binding to apply", lambda: self.cluster.kubectl(*listing) == "", 10)
        self.assertIn("Unauthorized", who(sub="ann", aud="another").stderr)

    def test_5_a_pod_reaches_a_service_at_loopback_wherever_both_are(self):
        tarballs, prefix = layout.RUN / "tests/sidecar", f"{catalog.registry()}/"
        self.addCleanup(shutil.rmtree, tarballs)
        tag = images.tag_labels()["haproxy_tag"]
        options = (
            f"--labels=container_infra_prefix={prefix},haproxy_tag={tag}",
            *("--dir", tarballs, "--ca-file", catalog.ca_file()),
        )
        h.run("k8s-containerized", "images", "build", "--service-proxy", *options)
        h.run("k8s-containerized", "images", "load", "--only=service-proxy", *options)
        sidecar = {
            "name": "proxy",
            "image": f"{prefix}service-proxy:{tag}",
        }
        sidecar |= {"restartPolicy": "Always", "imagePullPolicy": "Always"}
        sidecar["securityContext"] = {"runAsNonRoot": True, "readOnlyRootFilesystem": True}
        self.cluster.kubectl("create", "service", "clusterip", "keystone", "--tcp=5000:8080")
        for server, client in (self.workers, reversed(self.workers)):
            self.cluster.start_pod("keystone", server)
            self.cluster.start_pod("client", client, initContainers=[sidecar])
            fetch = "timeout 3 wget -q -O - 127.0.0.1:5000"
            h.eventually(
                "the answer", lambda f=fetch: self.cluster.in_pod("client", f) == "keystone", 30
            )
            self.cluster.kubectl("delete", "pods", "keystone", "client")

    def test_6_an_upgrade_takes_away_an_add_on_that_is_turned_off(self):
        self.assertIn("k8s-keystone-auth", self.cluster.kubectl("get", "daemonsets", SYSTEM))
        self.cluster.upgrade(h.template(*self.labels, image="node"), "--max-batch-size=2")
        left = self.cluster.kubectl("get", "daemonsets,clusterrolebindings", SYSTEM, "-o=name")
        self.assertIn("csi-cinder-node", left)
        self.assertNotIn("keystone-auth", left)
        self.assertNotIn("keystone-readers", left)

    def test_7_another_member_takes_over_once_the_creator_has_gone(self):
        old = self.configs()
        operator.keystone().users.delete(self.creator)
        self.assertIn("accepted", cloud_logins.rotate(self.cluster))
        self.assertEqual([None] * 3, list(map(cloud_logins.access, old)))
        new = h.eventually("the new pods", self.configs)
        self.assertEqual(h.session().get_user_id(), cloud_logins.access(new[0]).user_id)
        self.assertTrue(cloud_logins.access(new[2]))
        pods = ("get", "pods", SYSTEM, "--selector=k8s-app=cluster-autoscaler", "-o=name")
        before = self.cluster.kubectl(*pods).split()
        self.cluster.resize(1)
        # It would otherwise still count two workers.
        h.eventually(
            "a new autoscaler", lambda: set(self.cluster.kubectl(*pods).split()) - set(before)
        )

    def test_8_a_master_that_was_off_takes_the_credential_when_it_is_back(self):
        old = self.configs()
        self.addCleanup(h.power, self.master, "on")
        h.power(self.master, "cut")
        self.assertHolds(cloud_logins.rotate(self.cluster), "has not confirmed", self.master)
        self.assertEqual([None] * 3, list(map(cloud_logins.access, old)))
        h.power(self.master, "on")
        h.eventually("the new logins", lambda: all(map(cloud_logins.access, self.configs())), 180)

    def test_90_no_worker_has_held_a_login_or_can_ask_heat_for_one(self):
        (worker,) = self.cluster.workers
        given = user_data(worker)
        search = "grep -r -l -s -D skip -F -f - /etc /run /var || true"
        self.assertEqual("", h.on(worker, search, input="\n".join(self.secrets)))
        self.assertNotEqual("", h.on(self.master, search, input="\n".join(self.secrets)))
        for secret in self.secrets:
            self.assertNotIn(secret, "".join(given.values()) + h.magnum_log())

        login = json.loads(given["cfn-init-data"])["os-collect-config"]["heat"]
        fields = {name: login[name] for name in ("user_id", "password", "project_id")}
        node = session.Session(v3.Password(f"{layout.KEYSTONE}/v3", **fields))
        path = f"software_deployments/metadata/{self.cluster.server_ids()[self.master]}"

        def jobs(metadata):
            return [each for each in metadata["metadata"] if "take-credential" in json.dumps(each)]

        self.assertEqual(1, len(jobs(h.heat(path))))
        self.assertEqual(
            [], jobs(node.get(f"{layout.HEAT}/v1/{login['project_id']}/{path}").json())
        )

    def test_91_delete_leaves_no_login(self):
        last = self.configs()
        self.cluster.delete()
        self.assertEqual([None] * 3, list(map(cloud_logins.access, last)))
        self.assertEqual([], cloud_logins.left_in_keystone(self.cluster))
        self.assertEqual(self.before, h.inventory())

    def test_92_an_add_on_whose_image_is_missing_fails_the_create_by_name(self):
        labels = "--labels=kube_dashboard_enabled=true,headlamp_tag=v0.0.1"
        reason = self.create("no-ui", "k8s", labels, nodes=0).expect("CREATE_FAILED")[
            "status_reason"
        ]
        self.assertHolds(reason, "pull-images", "the add-on dashboard", "headlamp:v0.0.1")
