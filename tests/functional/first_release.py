"""Making a cluster with the driver of the first release."""

import contextlib
import dataclasses

from lab import layout
from lab.build import image_contents, images, oci
from tests.functional import harness as h
from tests.functional import published

REVISION = "00f31cd"
KUBE_TAG = f"{images.PREVIOUS_KUBE_TAG}-first"


@contextlib.contextmanager
def driver():
    try:
        h.run(h.LAB, "driver", REVISION)
        yield
    finally:
        h.run(h.LAB, "driver")


def template():
    proxy = _without_iptables_wrapper(image_contents.kube_proxy(images.PREVIOUS_KUBE_TAG))
    published.kubernetes(images.PREVIOUS_KUBE_TAG, KUBE_TAG, "kube-proxy", proxy)
    flannel = _without_iptables_wrapper(image_contents.flannel())
    oci.push(f"{layout.REGISTRY}/flannel:first", flannel)
    labels = f"--labels=kube_tag={KUBE_TAG},flannel_tag=first,auto_healing_enabled=true"
    return h.template(labels, image="node")


def _without_iptables_wrapper(image):
    """The first release cannot run upstream's wrapper, so its images link to iptables directly."""
    commands = (f"/usr/sbin/{name}" for name in image_contents.IPTABLES_COMMANDS)
    links = dict.fromkeys(commands, oci.Link("xtables-nft-multi"))
    return dataclasses.replace(image, layers=[*image.layers, links])
