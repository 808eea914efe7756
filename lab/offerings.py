"""The images and flavors that the lab's cloud offers."""

from typing import Any

# In MiB. This size exceeds every project's quota.
HUGE_RAM = 1 << 21


def images() -> list[dict[str, Any]]:
    """Return the Glance images. The property `lab_behaviour` says what an image's servers do."""
    ours = {"os_distro": "k8s-containerized", "magnum_driver": "k8s_containerized_v1"}
    in_tree = {"os_distro": "fedora-coreos", "magnum_driver": "k8s_fedora_coreos_v1"}
    plain = ("node", "node-containerd2", "node-vm", "node-bare", "instant", "slow", "silent")
    properties = dict.fromkeys(plain, ours) | {
        "node-coreos": ours | {"os_distro": "k8s-containerized-coreos"},
        "node-kubeadm": {},
        "in-tree": in_tree | {"lab_behaviour": "silent"},
    }
    common = {"visibility": "public", "disk_format": "raw", "container_format": "bare"}
    return [
        {"name": name, "lab_behaviour": name, "min_disk": 2, **common, **own}
        for name, own in properties.items()
    ]


def flavors() -> list[dict[str, Any]]:
    sizes = (("m1.small", 2, 2048), ("m1.medium", 2, 4096), ("m1.huge", 8, HUGE_RAM))
    return [{"name": name, "vcpus": vcpus, "ram": ram, "disk": 20} for name, vcpus, ram in sizes]
