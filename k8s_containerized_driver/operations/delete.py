"""Deleting a cluster, from any state. What is missing counts as deleted."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator

from oslo_log import log

from k8s_containerized_driver.clients import magnum_api
from k8s_containerized_driver.clients.cloud import Cloud
from k8s_containerized_driver.clients.heat import Heat
from k8s_containerized_driver.clients.magnum_api import Cluster, Context
from k8s_containerized_driver.clients.stacks import Stacks
from k8s_containerized_driver.clock import now
from k8s_containerized_driver.errors import DriverError, Refused
from k8s_containerized_driver.operations import handover, rotate_credential
from k8s_containerized_driver.operations.support import load_balancers, logins
from k8s_containerized_driver.rendering import records
from k8s_containerized_driver.spec import label_parsing
from k8s_containerized_driver.spec.labels import Labels
from k8s_containerized_driver.status import failures

LOG = log.getLogger(__name__)
WAIT_SECONDS = 3600


def delete_cluster(context: Context, cluster: Cluster) -> None:
    session = magnum_api.session(context)
    heat = Heat(session)
    _refuse_another_drivers(heat, cluster)
    # A request may be on its way to Heat. Either it sees this, or its stack is seen below.
    cluster.status, cluster.status_reason = "DELETE_IN_PROGRESS", None
    cluster.save()
    # The poller tells the request's age by these rows. Health checks keep touching the cluster's.
    for group in (each for each in cluster.nodegroups if each.role == "master"):
        group.status_reason = f"The cluster's delete was asked for at {now():%F %T} UTC."
        group.save()
    _release_the_cloud(heat, Cloud(session), cluster)
    # The node groups' ports are in the main stack's network and security groups.
    asked: set[str] = set()
    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        stacks = Stacks.of(heat, cluster)
        others = [stack for stack in stacks.by_name.values() if stack != stacks.main]
        if not others:
            break
        for stack in others:
            if stack.id not in asked:
                heat.delete(stack.id)
                asked.add(stack.id)
            elif (stack.action, stack.state) == ("DELETE", "FAILED"):
                raise DriverError(failures.explain(heat, stack))
        if time.monotonic() > deadline:
            raise DriverError(f"Heat has not deleted the stack {others[0].name}. Ask again.")
        time.sleep(handover.POLL_SECONDS)
    if stacks.main:
        heat.delete(stacks.main.id)


def _release_the_cloud(heat: Heat, cloud: Cloud, cluster: Cluster) -> None:
    """The logins go first, or the cloud controller would make its load balancers again."""
    stacks = Stacks.of(heat, cluster)
    main = heat.get(stacks.main.id) if stacks.main else None
    labels = Labels()
    # A stack of a format that this driver does not know is deleted too.
    with contextlib.suppress(Refused):
        fixed = records.read(records.Shape, main.parameters).fixed_labels if main else {}
        labels = label_parsing.parse(fixed).labels
    # A service that the cluster had no use for must not keep it from being deleted.
    with _failing_only_if(logins.are_needed(labels), cluster):
        logins.revoke(cluster, rotate_credential.owners(heat, stacks))
    found = []
    with _failing_only_if(labels.cloud_provider_enabled, cluster):
        found = load_balancers.of_cluster(cloud, cluster)
    if found:
        load_balancers.delete(cloud, cluster)


@contextlib.contextmanager
def _failing_only_if(matters: bool, cluster: Cluster) -> Iterator[None]:
    try:
        yield
    except DriverError as error:
        if matters:
            raise
        LOG.warning("Cluster %s is deleted regardless: %s", cluster.uuid, error)


def _refuse_another_drivers(heat: Heat, cluster: Cluster) -> None:
    """Magnum hands one over if the operator has mapped its os_distro. Its servers would be lost."""
    stack = heat.get(cluster.stack_id) if cluster.stack_id else None
    is_gone = not stack or (stack.action, stack.state) == ("DELETE", "COMPLETE")
    if stack and not is_gone and "format_version" not in stack.parameters:
        raise Refused(
            f"Another driver made the stack {stack.name}. "
            "Delete it with `openstack stack delete`, and then delete the cluster again."
        )
