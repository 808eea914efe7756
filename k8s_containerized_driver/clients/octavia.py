"""Octavia: load balancers, providers and quotas."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from typing import Any

from openstack import exceptions

from k8s_containerized_driver.clients.calls import calling
from k8s_containerized_driver.spec.quotas import Quota

SERVICE = "load-balancer"
QUOTAS = ("load_balancers", "listeners", "pools", "health_monitors", "members")


@dataclass(frozen=True)
class LoadBalancer:
    id: str
    project_id: str
    description: str
    provisioning_status: str
    vip_port_id: str | None


class Octavia:
    def __init__(self, connection: Any) -> None:
        self._sdk = connection

    def load_balancers(self, project_id: str) -> list[LoadBalancer]:
        with calling(SERVICE):
            return [
                LoadBalancer(
                    each.id,
                    each.project_id,
                    each.description or "",
                    each.provisioning_status,
                    each.vip_port_id,
                )
                for each in self._sdk.load_balancer.load_balancers(project_id=project_id)
                if each.provisioning_status != "DELETED"
            ]

    def delete(self, load_balancer_id: str) -> None:
        """Start a cascading delete. If the load balancer is busy, the caller must retry."""
        with calling(SERVICE), contextlib.suppress(exceptions.ConflictException):
            self._sdk.load_balancer.delete_load_balancer(load_balancer_id, cascade=True)

    def providers(self) -> list[str]:
        with calling(SERVICE):
            return [each.name for each in self._sdk.load_balancer.providers()]

    def quotas(self, project_id: str) -> dict[str, Quota]:
        """Return the quotas that have a limit. Usage is counted here; Octavia reports none."""
        with calling(SERVICE):
            limits = self._sdk.load_balancer.get_quota(project_id)
            return {
                name: Quota(limits[name], self._count(name, project_id))
                for name in QUOTAS
                if Quota(limits[name]).room is not None
            }

    def _count(self, kind: str, project_id: str) -> int:
        api = self._sdk.load_balancer
        if kind == "members":
            return sum(len(pool.members) for pool in api.pools(project_id=project_id))
        return len(list(getattr(api, kind)(project_id=project_id)))
