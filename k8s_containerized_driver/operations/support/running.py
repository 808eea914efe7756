"""The checks and look-ups that start every change of a running cluster."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from k8s_containerized_driver import clock
from k8s_containerized_driver.clients import inventory, magnum_api
from k8s_containerized_driver.clients.heat import StackState
from k8s_containerized_driver.clients.inventory import Workers
from k8s_containerized_driver.clients.magnum_api import ClusterTemplate
from k8s_containerized_driver.clients.stacks import Stacks
from k8s_containerized_driver.coordination.operation import WAIT_SECONDS, Operation
from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.rendering import archive
from k8s_containerized_driver.rendering.node.later_secrets import KEYS, LOGINS
from k8s_containerized_driver.rendering.stacks.rollout import JOB_BUNDLE
from k8s_containerized_driver.spec import names
from k8s_containerized_driver.spec.membership import Build, Member
from k8s_containerized_driver.status import remedies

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


def unconfirmed_stacks(operation: Operation, stacks: Stacks, group_uuid: str) -> list[str]:
    """Return the names of the group's stacks that Heat may still create or update."""
    first = group_stack(stacks, group_uuid).name
    found = operation.queue().unconfirmed_stacks(clock.now().timestamp())
    return [name for name in found if names.first_stack(name) == first]


def refuse_if_masters_are_resizing(stacks: Stacks) -> None:
    if stacks.record.masters.is_resizing:
        raise Refused(remedies.finish_resize(stacks.cluster.uuid, stacks.record.masters))


def refuse_if_cas_are_rotating(stacks: Stacks) -> None:
    """Magnum has the new CAs by now, and some nodes may not trust them."""
    if stacks.unfinished_rotation:
        raise Refused(remedies.rotate_again(stacks.cluster.uuid, stacks.record.default_workers))


def refuse_if_down(members: Iterable[Member], change: str) -> None:
    if down := [each.name for each in members if each.down or each.lost or each.joining]:
        raise Refused(
            f"{change} needs every node, and these are not running: {', '.join(down[:10])}. "
            "Start them, or replace them with a resize that names them in --nodes-to-remove."
        )


def workers(operation: Operation, stacks: Stacks, group_uuid: str) -> dict[str, Workers]:
    """Return the group's workers by the names of their stacks, with the first stack first."""
    group_stack(stacks, group_uuid)
    return {
        stack.name: inventory.workers(operation.heat, operation.cloud, stack)
        for stack in stacks.all_of_group(group_uuid)
    }


def members(by_stack: Mapping[str, Workers]) -> list[Member]:
    found = (member for each in by_stack.values() for member in each.members)
    return sorted(found, key=lambda member: member.index)


def builds(by_stack: Mapping[str, Workers]) -> dict[int, Build]:
    return {index: build for each in by_stack.values() for index, build in each.builds.items()}


def all_workers(operation: Operation, stacks: Stacks) -> list[Member]:
    return [
        member
        for uuid, group in stacks.record.groups.items()
        if group.role != "master" and (stack := stacks.of_group(uuid)) and stack.action != "DELETE"
        for member in members(workers(operation, stacks, uuid))
    ]


def later_secrets(operation: Operation, stacks: Stacks, *kinds: str) -> dict[str, str]:
    """Return the logins and keys in the newest stack of each kind, by their paths in its bundle."""
    directories = (f"{LOGINS}/", f"{KEYS}/")
    return {
        path: text
        for kind in kinds
        for stack in stacks.of_kind(kind)[-1:]
        for path, text in archive.unpack(operation.heat.files(stack)[JOB_BUNDLE]).items()
        if path.startswith(directories)
    }


def template(stacks: Stacks) -> ClusterTemplate:
    """Return the cluster's template. Magnum's row names the old one until an upgrade is polled."""
    recorded = magnum_api.template(stacks.record.masters.settings.template)
    return recorded or stacks.cluster.cluster_template
