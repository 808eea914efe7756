"""The Kubernetes releases that the driver knows, and the images that go with each."""

from __future__ import annotations

import re
from dataclasses import dataclass

from k8s_containerized_driver.errors import Refused

# The newest version that the tests boot.
DEFAULT_TAG = "v1.34.3"
CNI_PLUGINS_TAG = "v1.9.1-build20260717"
# By minor version of etcd: the patch that every member must have before the next minor version.
ETCD_UPGRADE_FLOORS = {"3.5": "3.5.32", "3.6": "3.6.11"}


@dataclass(frozen=True)
class Release:
    etcd_tag: str
    coredns_tag: str
    pause_tag: str
    # The tag of the cloud controller, Cinder CSI and Keystone login, which are released together.
    openstack_tag: str
    autoscaler_tag: str
    booted: bool = False
    # No cluster can be made with it or upgraded to it, but those that run it stay manageable.
    retired: bool = False


# By minor version. 1.34 keeps etcd 3.5, which is the series that the tests boot.
# Each etcd_tag is at or above its floor, so that each release can be upgraded to the next.
# Never delete a row, since a cluster may still run that version. Mark the row as retired.
RELEASES = {
    33: Release("3.5.32-0", "v1.12.0", "3.10", "v1.33.1", "v1.33.6", booted=True),
    34: Release("3.5.32-0", "v1.12.1", "3.10.1", "v1.34.1", "v1.34.5", booted=True),
    35: Release("v3.6.12", "v1.13.1", "3.10.1", "v1.35.0", "v1.35.2"),
    36: Release("v3.6.12", "v1.14.2", "3.10.2", "v1.36.0", "v1.36.1"),
    37: Release("3.7.0-0", "v1.14.6", "3.10.2", "v1.36.0", "v1.36.1"),
}
# Earlier defaults, which still apply where image_digests pins them and not the present ones.
FORMER_ETCD_TAGS = {33: "3.5.24-0", 34: "3.5.24-0", 35: "3.6.6-0", 36: "3.6.8-0"}
FORMER_CNI_PLUGINS_TAG = "v1.9.1-build20260819"


def numbers(tag: str) -> tuple[int, ...]:
    """Return (1, 34, 3) for v1.34.3-site.1, or () if the tag does not start with a version."""
    match = re.match(r"v?(\d+)\.(\d+)\.(\d+)", tag)
    return tuple(map(int, match.groups())) if match else ()


def refuse_if_retired(kube_tag: str) -> None:
    if of(kube_tag).retired:
        oldest = min(minor for minor, each in RELEASES.items() if not each.retired)
        raise Refused(
            "This driver no longer installs the version in kube_tag. "
            f"It is {kube_tag}; use Kubernetes 1.{oldest} or later."
        )


def of(kube_tag: str) -> Release:
    minor = numbers(kube_tag)[1]
    if minor not in RELEASES:
        raise ValueError(f"this driver runs Kubernetes 1.{min(RELEASES)} to 1.{max(RELEASES)}")
    return RELEASES[minor]
