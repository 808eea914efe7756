"""Deleting a cluster, from any state."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator

from k8s_containerized_driver.clients.magnum_api import Cluster, Context
from k8s_containerized_driver.clients.stacks import Stacks
from k8s_containerized_driver.coordination.operation import Operation, queued
from k8s_containerized_driver.coordination.queue import Request
from k8s_containerized_driver.errors import DriverError, Refused
from k8s_containerized_driver.operations import teardown
from k8s_containerized_driver.operations.support import load_balancers, logins
from k8s_containerized_driver.rendering.stacks import plain_server
from k8s_containerized_driver.spec import labels
from k8s_containerized_driver.spec.plan import Teardown


def delete(context: Context, cluster: Cluster) -> None:
    with queued(context, cluster, Request("DELETE", "delete", [], exclusive=True)) as operation:
        stacks = operation.wait_for_turn()
        # Magnum passes another driver's cluster if the operator has mapped its os_distro to ours.
        for stack in stacks.by_name.values():
            if stack.id == stacks.cluster.stack_id and "format_version" not in stack.parameters:
                raise Refused(
                    f"Another driver made the stack {stack.name}. "
                    "Delete it with `openstack stack delete`, and then delete the cluster again."
                )
        _delete_what_heat_does_not_own(operation, stacks)
        teardown.run(operation, plan(stacks.main_name, stacks.by_name))


def plan(main_stack: str, stacks: Collection[str]) -> Teardown:
    """The main stack goes last, since the node groups use its network and security groups."""
    return Teardown([[name for name in stacks if name != main_stack], [main_stack]])


def _delete_what_heat_does_not_own(operation: Operation, stacks: Stacks) -> None:
    """Delete the logins, then the load balancers, so the controller cannot recreate them."""
    cluster, cluster_labels = operation.cluster, labels.Labels()
    # A cluster whose record this driver cannot read is deleted too.
    with contextlib.suppress(Refused):
        cluster_labels = labels.read_all(stacks.record.masters.settings.effective_labels)
    # An error from a service that the cluster does not use must not stop the delete.
    with _failing_only_if(bool(logins.uses(cluster_labels)), operation):
        logins.revoke(cluster, logins.owners(stacks))
    found = []
    with _failing_only_if(cluster_labels.cloud_provider_enabled, operation):
        found = load_balancers.of_cluster(operation.cloud, cluster)
    if found:
        load_balancers.delete(operation.cloud, cluster)
    with _failing_only_if(False, operation):
        _delete_ports_of_lost_workers(operation, stacks)
    if cluster_labels.cinder_csi_enabled:
        with _failing_only_if(False, operation):
            _tell_of_volumes(operation)


def _delete_ports_of_lost_workers(operation: Operation, stacks: Stacks) -> None:
    """Heat leaves a server's inline port behind if Nova no longer has the server."""
    neutron, project_id = operation.cloud.neutron, operation.cluster.project_id
    resources = operation.heat.resources(stacks.main) if stacks.main else []
    if group := {each.name: each.physical_id for each in resources}.get("secgroup_workers"):
        for port_id, name in neutron.unbound_ports(project_id, group).items():
            if plain_server.PORT_NAME.fullmatch(name):
                operation.log(f"Deleting the port {port_id}, which has no server.")
                neutron.delete_port(port_id)


def _tell_of_volumes(operation: Operation) -> None:
    """The volumes hold the users' data, so they stay. Their descriptions outlast the cluster."""
    cluster = operation.cluster
    description = (
        f"Left by the deleted Kubernetes cluster {(cluster.name or '')[:100]} {cluster.uuid}"
    )
    if left := operation.cloud.cinder.describe_volumes(cluster.uuid, description):
        warning = f"The cluster's claims leave {len(left)} Cinder volumes: {', '.join(left[:10])}."
        operation.log(warning)
        operation.show_progress(warning)


@contextlib.contextmanager
def _failing_only_if(matters: bool, operation: Operation) -> Iterator[None]:
    try:
        yield
    except DriverError as error:
        if matters:
            raise
        operation.log(f"The delete goes on despite an error. {error}")
