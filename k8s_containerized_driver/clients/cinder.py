"""Cinder: quotas."""

from __future__ import annotations

from typing import Any

from k8s_containerized_driver.clients.calls import calling
from k8s_containerized_driver.spec.quotas import Quota

SERVICE = "block-storage"
# The service types under which catalogs list Cinder.
CINDER_TYPES = (SERVICE, "volumev3")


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
