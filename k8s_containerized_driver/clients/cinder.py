"""Cinder: quotas, volume types, and the volumes of a cluster."""

from __future__ import annotations

from typing import Any

from openstack import exceptions

from k8s_containerized_driver.clients.calls import calling
from k8s_containerized_driver.spec.quotas import Quota

SERVICE = "block-storage"
# The service types under which catalogs list Cinder.
CINDER_TYPES = (SERVICE, "volumev3")
# Cinder CSI gives each volume this property, with the cluster's UUID.
CLUSTER_PROPERTY = "cinder.csi.openstack.org/cluster"


class Cinder:
    def __init__(self, connection: Any) -> None:
        self._sdk = connection

    def quotas(self, project_id: str) -> dict[str, Quota]:
        """Return the project's quotas, with volumes_TYPE and gigabytes_TYPE for each type."""
        with calling(SERVICE):
            found = self._sdk.block_storage.get_quota_set(project_id, usage=True)
        return {
            name: Quota(getattr(found, name, None), used + found.reservation.get(name, 0))
            for name, used in found.usage.items()
        }

    def volume_types(self) -> list[str]:
        with calling(SERVICE):
            return sorted(each.name for each in self._sdk.block_storage.types())

    def describe_volumes(self, cluster_uuid: str, description: str) -> list[str]:
        """Set the description of the volumes that the cluster's claims made. Return their IDs."""
        with calling(SERVICE):
            api = self._sdk.block_storage
            found = [
                v.id for v in api.volumes() if v.metadata.get(CLUSTER_PROPERTY) == cluster_uuid
            ]
            for volume in found:
                body = {"volume": {"description": description}}
                exceptions.raise_from_response(api.put(f"/volumes/{volume}", json=body))
        return found
