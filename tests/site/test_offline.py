"""A site with no way out: images built from binaries, carried as tarballs, and pinned."""

import json
import re
import shutil

from lab import catalog, layout
from lab.build import debian, images, programs
from tests.functional import harness as h

PREFIX = f"{layout.SPARE_REGISTRY}/k8s"


def images_command(*arguments):
    insecure = f"--insecure-registry={layout.REGISTRY},{layout.SPARE_REGISTRY}"
    tags = [f"--labels={name}={tag}" for name, tag in images.tag_labels().items()]
    return h.run("k8s-containerized", "images", *arguments, *tags, insecure)


class Offline(h.LabTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        spare = f"http://{layout.SPARE_REGISTRY}/v2/_catalog"
        assert h.session().get(spare, authenticated=False).json() == {"repositories": []}
        tarballs = layout.RUN / "tests/tarballs"
        cls.addClassCleanup(shutil.rmtree, tarballs, ignore_errors=True)
        # The base has the previous kubelet, so a node's version shows whose binary runs.
        images_command(
            *("build", "--dir", tarballs, "--binaries", programs.kubernetes(images.KUBE_TAG)),
            f"--base={layout.REGISTRY}/kubelet:{images.PREVIOUS_KUBE_TAG}",
            f"--cni-plugins={debian.NODE_TREE}/usr/lib/cni",
        )
        images_command("save", "--dir", tarballs, f"--from={layout.REGISTRY}")
        images_command("load", "--dir", tarballs, f"--to={PREFIX}")
        prefix = f"--labels=container_infra_prefix={PREFIX}"
        cls.pinned = images_command("list", "--digests", prefix).split()
        cls.template = h.template(
            *(prefix, f"--labels=image_digests={','.join(cls.pinned)}"),
            f"--insecure-registry={layout.SPARE_REGISTRY}",
            image="node",
        )
        h.service("registry", "kill")
        try:
            cls.cluster = cls.create("offline", cls.template)
            cls.cluster.expect("CREATE_COMPLETE")
        finally:
            h.service("registry", "start")
        (cls.master,), (cls.worker,) = cls.cluster.masters, cls.cluster.workers

    def test_1_every_service_runs_from_its_pinned_image(self):
        running = json.loads(h.on(self.master, "system-container list --json"))
        self.assertEqual(h.MASTER_SERVICES, {each["name"] for each in running})
        for each in running:
            self.assertIn(each["image"], self.pinned)
            self.assertEqual(each["digest"], each["image"].partition("@")[2])

    def test_2_the_built_images_have_the_binaries_and_their_own_exports(self):
        found = self.cluster.nodes()[self.worker]["status"]["nodeInfo"]["kubeletVersion"]
        self.assertEqual(images.KUBE_TAG, found)
        exports = h.on(self.worker, "ls /var/lib/containers/atomic/kubelet/rootfs/exports")
        self.assertHolds(exports, "config.json.template", "service.template")
        self.assertPodsTalk(self.cluster, self.master, self.worker, f"{catalog.registry()}/busybox")

    def test_3_an_image_that_is_not_the_pinned_one_fails_the_create(self):
        other = re.sub(r"(haproxy:[^@]+@sha256:)\w+", r"\g<1>" + "0" * 64, ",".join(self.pinned))
        labels = (f"--labels=image_digests={other}", "--labels=min_node_count=0", "--merge-labels")
        wrong = self.create("wrong-digest", self.template, *labels, nodes=0)
        self.assertHolds(wrong.expect("CREATE_FAILED")["status_reason"], "pull-images", "haproxy")
