"""Refusing a request that the project's quotas cannot hold, before anything is made.

Each function returns the spec with the room that its server groups have.
"""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Mapping

from oslo_log import log

from k8s_containerized_driver.clients.cloud import Cloud
from k8s_containerized_driver.errors import DriverError
from k8s_containerized_driver.rendering.stacks import usage
from k8s_containerized_driver.spec import quotas
from k8s_containerized_driver.spec.cluster import ClusterSpec
from k8s_containerized_driver.spec.quotas import Flavor, Quota

LOG = log.getLogger(__name__)
REMEDY = "Ask for less, delete what the project does not need, or have the quota raised."
REPLACING = (
    "The quota must hold both the old workers and the new ones, so shrink first, and then grow."
)
SPARE = (
    "A replacement makes each batch of servers before it deletes the old ones. "
    "Give a smaller --max-batch-size, or have the quota raised."
)
# Nova's default for server_group_members.
USUAL_GROUP_SIZE = 10


def fit_cluster(cloud: Cloud, spec: ClusterSpec) -> ClusterSpec:
    flavors = _flavors(cloud, spec, spec.masters.flavor, spec.workers.flavor)
    return _fit(cloud, spec, usage.of_cluster(spec, flavors))


def fit_group(cloud: Cloud, spec: ClusterSpec) -> ClusterSpec:
    return _fit(cloud, spec, usage.of_group(spec, _flavors(cloud, spec, spec.workers.flavor)))


def fit_workers(
    cloud: Cloud, spec: ClusterSpec, count: int, server_group_id: str | None, remedy: str
) -> ClusterSpec:
    """Check the quotas for `count` more workers in a group that exists."""
    needs = usage.of_workers(spec, count, _flavors(cloud, spec, spec.workers.flavor))
    return _fit(cloud, spec, needs, server_group_id, remedy)


def fit_masters(
    cloud: Cloud,
    spec: ClusterSpec,
    indexes: range,
    server_group_id: str | None,
    remedy: str = REMEDY,
) -> ClusterSpec:
    needs = usage.of_masters(spec, indexes, _flavors(cloud, spec, spec.masters.flavor))
    return _fit(cloud, spec, needs, server_group_id, remedy)


def fit_server_group(cloud: Cloud, spec: ClusterSpec, server_group_id: str | None) -> ClusterSpec:
    """Find the room in the server group, and refuse nothing."""
    return _fit(cloud, spec, {}, server_group_id)


def _fit(
    cloud: Cloud,
    spec: ClusterSpec,
    needs: Mapping[str, int],
    server_group_id: str | None = None,
    remedy: str = REMEDY,
) -> ClusterSpec:
    readers: dict[str, Callable[[str], dict[str, Quota]]] = {
        "ports": cloud.neutron.quotas,
        "volumes": cloud.cinder.quotas,
        "load_balancers": cloud.octavia.quotas,
    }
    found: dict[str, Quota] = {}
    with _if_readable(spec):
        # Nova counts a server group's members by user, but all together with unified limits.
        # Count all for a soft policy, so no server fails. Else count the user's, to refuse less.
        user_id = None if spec.site.has_soft_affinity else cloud.token.user_id
        found |= cloud.nova.quotas(server_group_id, user_id)
    for name in readers.keys() & needs.keys():
        with _if_readable(spec):
            found |= readers[name](spec.project_id)
    quotas.check(needs, found, remedy)
    # A server group whose members are not known may be full.
    assumed = Quota(0 if server_group_id else USUAL_GROUP_SIZE)
    room = found.get("server_group_members", assumed).room
    return dataclasses.replace(spec, server_group_room=room)


def _flavors(cloud: Cloud, spec: ClusterSpec, *names: str) -> dict[str, Flavor]:
    with _if_readable(spec):
        return {name: cloud.nova.flavor(name) for name in set(names)}
    return {}


@contextlib.contextmanager
def _if_readable(spec: ClusterSpec) -> Iterator[None]:
    try:
        yield
    except DriverError as error:
        LOG.warning("Cluster %s goes ahead with some quotas unchecked: %s", spec.uuid, error)
