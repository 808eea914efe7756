"""`tools/demo --upstream-images PREFIX`, with a second registry in place of the public ones."""

import json
import tempfile
from pathlib import Path

from oslotest import base

from k8s_containerized_driver.spec import images, label_parsing
from lab import layout
from lab.build import images as lab_images
from lab.build import oci, upstream_images
from lab.machines import record
from tests.functional import harness as h
from tests.packaging.test_images import Registry

DEMO = layout.CHECKOUT / "tools/demo"
IMAGE_NAMES = {"api-proxy": "haproxy", "network-policy": "kube-router"}


def default_tags(kube_tag):
    labels = label_parsing.parse({"kube_tag": kube_tag}).labels
    return {image.name: image.tag for image in images.every(labels)}


class UpstreamImages(base.BaseTestCase):
    def setUp(self):
        super().setUp()
        self.assertNotEqual(0, h.attempt(h.LAB, "status").returncode, "Take the lab down first.")
        self.registry = Registry(Path(self.enterContext(tempfile.TemporaryDirectory())))
        self.addCleanup(self.registry.stop)
        self.addCleanup(h.run, h.LAB, "down")
        h.eventually("the registry", self.registry.is_up)
        self.prefix = f"{self.registry.host}/mirror"

    def test_an_image_that_the_registry_lacks_is_named(self):
        done = h.attempt(DEMO, "--upstream-images", self.prefix, timeout=1800)
        self.assertNotEqual(0, done.returncode)
        self.assertIn(f"kube-proxy:{lab_images.KUBE_TAG}", done.stderr)

    def test_the_demo_boots_the_images_that_it_finds_under_the_default_tags(self):
        for name, tag, image in lab_images.every():
            for kube_tag in [tag] if tag in lab_images.KUBE_TAGS else lab_images.KUBE_TAGS:
                oci.push(f"{self.prefix}/{name}:{default_tags(kube_tag)[name]}", image)

        said = h.run(DEMO, "--upstream-images", self.prefix, timeout=1800)
        self.assertEqual(3, said.count(" Ready "))
        master = next(each.name for each in record.everyone() if "-master-" in each.name)
        running = json.loads(h.on(master, "system-container list --json"))
        mirror, tags = (
            layout.REGISTRY + "/" + upstream_images.PATH,
            default_tags(lab_images.KUBE_TAG),
        )
        self.assertEqual(h.MASTER_SERVICES, {each["name"] for each in running})
        for container in running:
            name = IMAGE_NAMES.get(container["name"], container["name"])
            self.assertEqual(f"{mirror}{name}:{tags[name]}", container["image"])

        done = h.attempt(DEMO, "--upstream-images", f"{self.prefix}/other")
        self.assertIn("The running lab has other images", done.stderr)
