"""The container images that the lab builds, their tags, and filling the registry with them."""

from collections.abc import Iterator
from pathlib import Path

from k8s_containerized_driver.spec import releases
from lab import layout
from lab.build import debian, image_contents, oci, programs
from lab.build.cache import build_once, stamp_of

KUBE_TAG = releases.DEFAULT_TAG
PREVIOUS_KUBE_TAG = "v1.33.4"
KUBE_TAGS = (KUBE_TAG, PREVIOUS_KUBE_TAG)
CONTROL_PLANE = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")

# Each of these images holds a script that sleeps. Of the programs, `go install` can give only
# metrics-server, which its test builds. The values are the label for the image's tag and the
# program's directory.
ADD_ON_STANDINS = {
    "openstack-cloud-controller-manager": ("cloud_provider_tag", "/bin"),
    "cinder-csi-plugin": ("cinder_csi_plugin_tag", "/bin"),
    "csi-attacher": ("csi_attacher_tag", ""),
    "csi-provisioner": ("csi_provisioner_tag", ""),
    "csi-resizer": ("csi_resizer_tag", ""),
    "csi-node-driver-registrar": ("csi_node_driver_registrar_tag", ""),
    "csi-snapshotter": ("csi_snapshotter_tag", ""),
    "snapshot-controller": ("csi_snapshotter_tag", ""),
    "cluster-autoscaler": ("autoscaler_tag", ""),
    "k8s-keystone-auth": ("k8s_keystone_auth_tag", "/bin"),
    "metrics-server": ("metrics_server_tag", ""),
    "k8s-device-plugin": ("nvidia_device_plugin_tag", "/usr/bin"),
    "headlamp": ("headlamp_tag", ""),
}


def tag_labels() -> dict[str, str]:
    """Return the *_tag labels that select the lab's images. Each tag names the real content."""
    return {
        "cni_plugins_tag": "1.1.1",
        "coredns_tag": programs.COREDNS_VERSION,
        "etcd_tag": debian.testing_version("/usr/bin/etcd", "--version"),
        "flannel_tag": programs.flanneld()[1],
        "haproxy_tag": debian.testing_version("/usr/sbin/haproxy", "-v"),
        "kube_router_tag": programs.KUBE_ROUTER_VERSION,
        "pause_tag": "catatonit",
        **{label: "stand-in" for label, _ in ADD_ON_STANDINS.values()},
    }


def fetch_programs() -> None:
    """Download everything that `publish` needs, because the running lab has no internet access."""
    debian.build_testing_tree()
    programs.kubernetes(PREVIOUS_KUBE_TAG)
    programs.iptables_wrapper()
    programs.flanneld()
    programs.coredns()
    programs.kube_router()


def publish() -> None:
    """Fill the running registry, unless it holds these images from an earlier run."""

    def push_all(_: Path) -> None:
        for name, tag, image in every():
            oci.push(f"{layout.REGISTRY}/{name}:{tag}", image)

    sources = map(Path, (__file__, image_contents.__file__, oci.__file__))
    inputs: list[str | Path] = [*sources, image_contents.WRAPPER_SCRIPT, *tag_labels().values()]
    inputs += map(stamp_of, ("programs", "testing", "iptables-wrapper"))
    inputs.append(str(layout.REGISTRY_STORE.stat().st_ino))
    build_once("images", "Building the container images", inputs, push_all)


def every() -> Iterator[tuple[str, str, oci.Image]]:
    """Yield the name, the tag and the content of each image."""
    for tag in KUBE_TAGS:
        for name in CONTROL_PLANE:
            yield name, tag, image_contents.control_plane(name, tag)
        yield "kube-proxy", tag, image_contents.kube_proxy(tag)
        yield "kubectl", tag, image_contents.kubectl(tag)
        yield "kubelet", tag, image_contents.kubelet(tag)
    tags = tag_labels()
    yield "etcd", tags["etcd_tag"], image_contents.etcd()
    yield "haproxy", tags["haproxy_tag"], image_contents.haproxy()
    yield "flannel", tags["flannel_tag"], image_contents.flannel()
    yield "kube-router", tags["kube_router_tag"], image_contents.kube_router()
    yield "coredns", tags["coredns_tag"], image_contents.coredns()
    yield "pause", tags["pause_tag"], image_contents.pause()
    yield "hardened-cni-plugins", tags["cni_plugins_tag"], image_contents.cni_plugins()
    for name, (label, directory) in ADD_ON_STANDINS.items():
        yield name, tags[label], image_contents.sleeper(f"{directory}/{name}")
