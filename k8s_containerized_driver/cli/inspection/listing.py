"""The clusters of this driver, in all projects."""

from __future__ import annotations

from k8s_containerized_driver.clients import magnum_api
from k8s_containerized_driver.clients.heat import Heat
from k8s_containerized_driver.clients.magnum_api import Cluster
from k8s_containerized_driver.errors import DriverError, Refused
from k8s_containerized_driver.status import health


def clusters() -> tuple[list[dict[str, object]], list[str]]:
    """Return a row for each cluster, and what could not be read."""
    rows: list[dict[str, object]] = []
    problems: list[str] = []
    heat = magnum_api.heat(magnum_api.service_session())
    for cluster in magnum_api.own_clusters():
        stack_format = None
        try:
            # After one error, do not wait for Heat again for each further cluster.
            stack_format = None if problems else _format(heat, cluster)
        except DriverError as error:
            problems.append(f"Some formats are not shown. {error}")
        rows.append(
            {
                "uuid": cluster.uuid,
                "name": cluster.name,
                "project_id": cluster.project_id,
                "status": cluster.status,
                "version": cluster.coe_version,
                "format": stack_format,
                "health": cluster.health_status,
                "certificates_expire": health.earliest_expiry(cluster.health_status_reason or {}),
            }
        )
    return rows, problems


def find(name_or_uuid: str) -> Cluster:
    wanted, known = name_or_uuid.strip(), magnum_api.own_clusters()
    found = [each for each in known if each.uuid == wanted.lower()]
    found = found or [each for each in known if each.name == wanted]
    if not found:
        raise Refused(f"This driver has no cluster {wanted[:80]!r}.")
    if len(found) > 1:
        raise Refused(f"{len(found)} clusters are named {wanted}. Give the UUID.")
    return found[0]


def _format(heat: Heat, cluster: Cluster) -> int | None:
    """Return the oldest format among the stacks of the cluster's node groups."""
    stacks = map(heat.get, {group.stack_id for group in cluster.nodegroups if group.stack_id})
    versions = (stack.parameters.get("format_version") for stack in stacks if stack)
    return min((int(each) for each in versions if each), default=None)
