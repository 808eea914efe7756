"""The checks and look-ups that start every change of a running cluster."""

from __future__ import annotations

from k8s_containerized_driver.clients import magnum_api
from k8s_containerized_driver.clients.heat import StackState
from k8s_containerized_driver.clients.magnum_api import ClusterTemplate
from k8s_containerized_driver.clients.stacks import Stacks
from k8s_containerized_driver.coordination.operation import WAIT_SECONDS, Operation
from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.status import decide

OTHER_PROJECT = "Only a token of the cluster's own project can change its stacks."


def wait_for_turn(operation: Operation, seconds: float = WAIT_SECONDS) -> Stacks:
    """Return the stacks once the request may change them."""
    if operation.context.project_id != operation.cluster.project_id:
        raise Refused(OTHER_PROJECT)
    stacks = operation.wait_for_turn(seconds)
    main_stack(stacks)
    return stacks


def main_stack(stacks: Stacks) -> StackState:
    if not stacks.main or stacks.main.action == "DELETE":
        raise Refused("The cluster has no stack, and can only be deleted.")
    if stacks.main.action == "CREATE" and stacks.main.state != "COMPLETE":
        raise Refused("The cluster's create has not completed, so it cannot be changed.")
    return stacks.main


def group_stack(stacks: Stacks, group_uuid: str) -> StackState:
    stack = stacks.of_group(group_uuid)
    if not stack or stack.action == "DELETE":
        raise Refused("The node group has no stack. Delete the group, and create it again.")
    return stack


def refuse_if_masters_are_resizing(stacks: Stacks) -> None:
    if stacks.record.masters.is_resizing:
        raise Refused(decide.unfinished_resize(stacks.cluster.uuid, stacks.record.masters))


def template(stacks: Stacks) -> ClusterTemplate:
    """Return the cluster's template. Magnum's row names the old one until an upgrade is polled."""
    recorded = magnum_api.template(stacks.record.masters.settings.template)
    return recorded or stacks.cluster.cluster_template
