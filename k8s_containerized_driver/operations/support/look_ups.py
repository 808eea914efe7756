"""Looking up in the cloud what the labels name, for a plan that makes servers or bundles."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Mapping

from k8s_containerized_driver.clients.cloud import Cloud
from k8s_containerized_driver.errors import DriverError, Refused
from k8s_containerized_driver.operations.support import registry_logins
from k8s_containerized_driver.spec.cluster import ClusterSpec, LookedUp
from k8s_containerized_driver.spec.labels import Labels
from k8s_containerized_driver.spec.quotas import Flavor


def complete(cloud: Cloud, spec: ClusterSpec, tenants_logins: Mapping[str, str]) -> ClusterSpec:
    """Return the spec with what every node needs. A missing zone or flavor refuses nothing."""
    own = {name: tenants_logins[name] for name in spec.labels.registry_logins}
    found = LookedUp(registry_logins=registry_logins.of_operator() | own)
    if spec.labels.availability_zones:
        usable = (name for name, is_available in cloud.nova.zones().items() if is_available)
        found = dataclasses.replace(found, usable_zones=tuple(usable))
    if spec.labels.production_defaults_enabled:
        found = dataclasses.replace(found, flavors=_flavors(cloud, spec), region=cloud.region())
    return dataclasses.replace(spec, looked_up=found)


def for_new_workers(cloud: Cloud, spec: ClusterSpec) -> ClusterSpec:
    """Add the further networks and security groups. Refuse a name that the cloud does not have."""
    labels, neutron = spec.labels, cloud.neutron
    networks = [neutron.id_of("network", each) for each in labels.extra_networks]
    groups = [neutron.id_of("security_group", each) for each in labels.extra_security_groups]
    found = dataclasses.replace(
        spec.looked_up,
        networks={each: not neutron.has_port_security_off(each) for each in networks},
        security_groups=tuple(dict.fromkeys(groups)),
    )
    return dataclasses.replace(spec, looked_up=found)


def for_manifests(cloud: Cloud, spec: ClusterSpec) -> ClusterSpec:
    if not (spec.labels.cinder_csi_enabled and spec.labels.production_defaults_enabled):
        return spec
    found = dataclasses.replace(spec.looked_up, volume_types=tuple(cloud.cinder.volume_types()))
    return dataclasses.replace(spec, looked_up=found)


def check_zones(cloud: Cloud, labels: Labels) -> None:
    offered = cloud.nova.zones() if labels.availability_zones else {}
    if missing := [zone for zone in labels.availability_zones if zone not in offered]:
        raise Refused(
            f"The label availability_zones has {missing[0]}, but the cloud's zones are "
            f"{', '.join(sorted(offered))}."
        )


def _flavors(cloud: Cloud, spec: ClusterSpec) -> dict[str, Flavor]:
    found = {}
    for flavor in {spec.masters.flavor, spec.workers.flavor}:
        # Servers outlive their flavor, and must still be upgraded.
        with contextlib.suppress(DriverError):
            found[flavor] = cloud.nova.flavor(flavor)
    return found
