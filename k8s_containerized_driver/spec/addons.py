"""The add-ons. Each has a label that enables it and a file templates/manifests/NAME.yaml.j2."""

from __future__ import annotations

from dataclasses import dataclass

from k8s_containerized_driver.spec import releases
from k8s_containerized_driver.spec.labels import Labels

OPENSTACK = "registry.k8s.io/provider-os/"
STORAGE = "registry.k8s.io/sig-storage/"


@dataclass(frozen=True)
class AddOnImage:
    public_prefix: str
    name: str
    tag_label: str
    # The Release field that gives the tag when the label has no value.
    release_field: str = "openstack_tag"
    on_workers: bool = False

    def tag(self, labels: Labels) -> str:
        own = getattr(labels, self.tag_label)
        return str(own or getattr(releases.of(labels.kube_tag), self.release_field))


@dataclass(frozen=True)
class AddOn:
    name: str
    label: str
    images: tuple[AddOnImage, ...]
    needs_credential: bool = False


ALL = (
    AddOn(
        "cloud-controller",
        "cloud_provider_enabled",
        (AddOnImage(OPENSTACK, "openstack-cloud-controller-manager", "cloud_provider_tag"),),
        needs_credential=True,
    ),
    AddOn(
        "cinder-csi",
        "cinder_csi_enabled",
        (
            AddOnImage(OPENSTACK, "cinder-csi-plugin", "cinder_csi_plugin_tag", on_workers=True),
            AddOnImage(STORAGE, "csi-attacher", "csi_attacher_tag"),
            AddOnImage(STORAGE, "csi-provisioner", "csi_provisioner_tag"),
            AddOnImage(STORAGE, "csi-resizer", "csi_resizer_tag"),
            AddOnImage(
                STORAGE,
                "csi-node-driver-registrar",
                "csi_node_driver_registrar_tag",
                on_workers=True,
            ),
        ),
        needs_credential=True,
    ),
    AddOn(
        "volume-snapshots",
        "volume_snapshots_enabled",
        (
            AddOnImage(STORAGE, "csi-snapshotter", "csi_snapshotter_tag"),
            AddOnImage(STORAGE, "snapshot-controller", "csi_snapshotter_tag"),
        ),
    ),
    AddOn(
        "autoscaler",
        "auto_scaling_enabled",
        (
            AddOnImage(
                "registry.k8s.io/autoscaling/",
                "cluster-autoscaler",
                "autoscaler_tag",
                "autoscaler_tag",
            ),
        ),
    ),
    AddOn(
        "keystone-auth",
        "keystone_auth_enabled",
        (AddOnImage(OPENSTACK, "k8s-keystone-auth", "k8s_keystone_auth_tag"),),
    ),
    AddOn(
        "metrics-server",
        "metrics_server_enabled",
        (AddOnImage("registry.k8s.io/metrics-server/", "metrics-server", "metrics_server_tag"),),
    ),
    AddOn(
        "dashboard",
        "kube_dashboard_enabled",
        (AddOnImage("ghcr.io/headlamp-k8s/", "headlamp", "headlamp_tag"),),
    ),
)


def enabled(labels: Labels) -> list[AddOn]:
    return [each for each in ALL if getattr(labels, each.label)]


def need_credential(labels: Labels) -> bool:
    """Return whether an add-on needs the cloud credential. The autoscaler has its own user."""
    return any(each.needs_credential for each in enabled(labels))
