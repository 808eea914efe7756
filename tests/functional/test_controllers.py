"""The real cloud controllers, which an upgrade turns on. LAB_CONTROLLERS holds their programs."""

import json
import os
import unittest
from pathlib import Path

from lab import accounts, catalog, layout
from lab.build import image_contents, images, oci
from tests.functional import cloud_logins, operator, traffic
from tests.functional import harness as h

PROGRAMS = os.environ.get("LAB_CONTROLLERS")
STAND_INS = ("metrics-server", "headlamp", "k8s-device-plugin")
ADD_ONS = ("cloud_provider", "cinder_csi", "volume_snapshots", "auto_scaling", "keystone_auth")
DRIVER = "cinder.csi.openstack.org"
LABELS = "/dev/disk/by-label"


def publish():
    """Push an image of each program, and return the labels that select them."""
    mount = {"/usr/local/bin/mount": oci.Program(layout.SOURCE / "standins/mount-config-drive.sh")}
    labels = set()
    for name, (label, directory) in images.ADD_ON_STANDINS.items():
        if name not in STAND_INS:
            path = f"{directory}/{name}"
            base = [image_contents.busybox_files(), mount] if name == "cinder-csi-plugin" else []
            layers = [*base, {path: oci.Program(Path(PROGRAMS, name))}]
            oci.push(f"{layout.REGISTRY}/{name}:real", oci.Image(layers, [path]))
            labels.add(f"--labels={label}=real")
    return labels


def item(version, kind, name, **spec):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def claim(name, **more):
    size = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return item("v1", "PersistentVolumeClaim", name, **size, **more)


@h.slow
@unittest.skipUnless(PROGRAMS, "only with LAB_CONTROLLERS")
class Controllers(h.LabTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        h.need("cinder", "octavia")
        # The autoscaler gets plain servers, each in a stack of its own.
        limit = operator.option("magnum", "k8s_containerized", "workers_per_stack", 1, restart=True)
        cls.enterClassContext(limit)
        own = "--labels=master_lb_floating_ip_enabled=true,max_node_count=3"
        cls.cluster = cls.create(
            "controlled", "k8s", "--floating-ip-disabled", "--merge-labels", own
        )
        labels = [*publish(), *(f"--labels={name}_enabled=true" for name in ADD_ONS)]
        labels += [f"--labels=kube_tag={images.KUBE_TAG}", "--network-driver=flannel"]
        cls.template = h.template(*labels, image="node")
        # Newer catalogs list Cinder only under this type.
        services = operator.keystone().services
        cinder = services.find(type="volumev3")
        services.update(cinder, type="block-storage")
        cls.addClassCleanup(services.update, cinder, type="volumev3")
        cls.cluster.expect("CREATE_COMPLETE")
        for name, server in cls.cluster.servers().items():
            assert server["config_drive"] == "True"
            drive = json.dumps({"uuid": server["id"]})
            h.on(name, f"mkdir -p {LABELS}; cat >{LABELS}/config-2", input=drive)

    def wait(self, name, path, value):
        self.cluster.kubectl("wait", name, f"--for=jsonpath={{{path}}}={value}", "--timeout=180s")
        return self.cluster.objects(name)

    def test_1_an_upgrade_turns_them_on(self):
        self.cluster.upgrade(self.template)
        pods = self.cluster.objects("pods", "--namespace=kube-system")["items"]
        self.assertEqual([], [pod["metadata"]["name"] for pod in pods if not h.is_ready(pod)])

    def test_2_a_service_answers_through_octavia(self):
        self.cluster.start_pod("web", self.cluster.workers[0])
        expose = ("expose", "pod/web", "--port=80", "--target-port=8080", "--type=LoadBalancer")
        self.cluster.kubectl(*expose)

        def ingress():
            return self.cluster.objects("service/web")["status"]["loadBalancer"].get("ingress")

        address = h.eventually("an address", ingress, 180)[0]["ip"]
        self.assertEqual("web", h.eventually("it", lambda: h.run("curl", "-sm5", address)))

    def test_3_a_claim_gets_a_volume_that_can_be_attached_and_copied(self):
        self.cluster.apply(claim("data", storageClassName="cinder-fast"))
        name = self.wait("pvc/data", ".status.phase", "Bound")["spec"]["volumeName"]
        (worker,) = self.cluster.workers
        # No pod mounts it: the lab has no disk for it, so the plugin would call a metadata service.
        spec = {"attacher": DRIVER, "nodeName": worker, "source": {"persistentVolumeName": name}}
        self.cluster.apply(item("storage.k8s.io/v1", "VolumeAttachment", "data", **spec))
        self.wait("volumeattachment/data", ".status.attached", "true")
        (volume,) = h.cloud("volumes")
        found = (volume["volume_type"], volume["attachments"][0]["server_id"])
        self.assertEqual(("fast", self.cluster.server_ids()[worker]), found)

        group, source = "snapshot.storage.k8s.io", {"persistentVolumeClaimName": "data"}
        self.cluster.apply(item(f"{group}/v1", "VolumeSnapshot", "then", source=source))
        self.wait("volumesnapshot/then", ".status.readyToUse", "true")
        snapshot = {"apiGroup": group, "kind": "VolumeSnapshot", "name": "then"}
        self.cluster.apply(claim("copy", storageClassName="cinder-fast", dataSource=snapshot))
        self.wait("pvc/copy", ".status.phase", "Bound")
        self.cluster.kubectl("delete", "pvc/copy", "volumesnapshot/then", "--timeout=120s")

    def test_4_a_keystone_user_has_only_the_rights_of_their_roles(self):
        keystone, project = operator.keystone(), h.session().get_project_id()
        masters = keystone.groups.create("system:masters", domain="default")
        self.addCleanup(keystone.groups.delete, masters)

        def login(name, role, project=project, project_name="demo"):
            user = keystone.users.create(name, domain="default", password=layout.PASSWORD)
            self.addCleanup(keystone.users.delete, user)
            keystone.roles.grant(keystone.roles.find(name=role), user=user, project=project)
            keystone.users.add_to_group(user, masters)
            token = h.session(accounts.Account(name, project_name)).get_token()
            self.cluster.kubectl("config", "set-credentials", "keystone", f"--token={token}")
            actions = (("list", "pods"), ("create", "deployments"), ("create", "clusterroles"))
            asked = (("--user=keystone", "auth", "can-i", *each) for each in actions)
            done = [self.cluster.kubectl(*each, call=h.attempt) for each in asked]
            return "refused" if "Unauthorized" in done[0].stderr else [d.stdout[0] for d in done]

        self.assertEqual(["y", "n", "n"], login("rita", "reader"))
        self.assertEqual(["y", "y", "n"], login("max", "member"))
        self.assertEqual("refused", login("system:kube-scheduler", "reader"))
        large = h.session(accounts.LARGE).get_project_id()
        self.assertEqual("refused", login("otto", "member", large, "large"))

    def test_5_a_pending_pod_adds_a_worker_and_an_idle_one_is_removed(self):
        (first,) = self.cluster.workers
        # These waits are five or ten minutes by default.
        waits = ("scale-down-unneeded-time", "scale-down-delay-after-add")
        flags = [f"--{name}=20s" for name in (*waits, "unremovable-node-recheck-timeout")]
        path = "/spec/template/spec/containers/0/command/-"
        patch = json.dumps([{"op": "add", "path": path, "value": flag} for flag in flags])
        autoscaler = ("--namespace=kube-system", "deployment/cluster-autoscaler")
        self.cluster.kubectl("patch", *autoscaler, "--type=json", f"--patch={patch}")
        pod = h.web_pod_spec()
        pod["containers"][0]["ports"] = [{"containerPort": 8080, "hostPort": 8080}]
        self.cluster.apply(traffic.workload("Deployment", "spread", pod, replicas=1))
        for count in (2, 3):
            self.cluster.kubectl("scale", "deployment/spread", f"--replicas={count}")
            self.cluster.kubectl("rollout", "status", "deployment/spread", "--timeout=280s")
            self.cluster.expect("UPDATE_COMPLETE")
            self.assertEqual(count, len(self.cluster.workers))
        self.cluster.kubectl("delete", "deployment/spread")
        h.eventually("the idle workers to go", lambda: self.cluster.workers == [first], 420)
        self.cluster.expect("UPDATE_COMPLETE")

    def test_6_the_rotate_command_tells_success_from_failure(self):
        rotate = ("k8s-containerized", "rotate-credential", self.cluster.uuid)
        self.assertIn("new logins", h.run(*rotate))
        (master,) = self.cluster.masters
        h.on(master, "systemctl stop k8s-containerized-agent")
        self.addCleanup(h.on, master, "systemctl start k8s-containerized-agent")
        failed = h.attempt(*rotate)
        self.assertEqual(1, failed.returncode)
        self.assertHolds(failed.stderr, "a master has not confirmed", master)

    def test_7_the_delete_takes_the_load_balancer_and_marks_the_volume(self):
        self.cluster.delete()
        (volume,) = h.cloud("volumes")
        h.session().delete(f"{catalog.api('cinder')}/volumes/{volume['id']}")
        self.assertHolds(volume["description"], "deleted Kubernetes cluster", self.cluster.uuid)
        self.assertEqual([], h.cloud("loadbalancers") + cloud_logins.left_in_keystone(self.cluster))
