"""Further images in the lab's registry, for tests that need a variant."""

import requests

from lab import layout
from lab.build import oci

KUBERNETES = (
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "kube-proxy",
    "kubelet",
)


def kubernetes(base_tag, tag, name, image):
    """Publish the Kubernetes images of `base_tag` under `tag`, with `image` in place of `name`."""
    for other in set(KUBERNETES) - {name}:
        url = f"http://{layout.REGISTRY}/v2/{other}/manifests"
        found = requests.get(f"{url}/{base_tag}", headers={"Accept": oci.INDEX}, timeout=60)
        sent = {"Content-Type": oci.INDEX}
        requests.put(f"{url}/{tag}", found.content, headers=sent, timeout=60).raise_for_status()
    oci.push(f"{layout.REGISTRY}/{name}:{tag}", image)
