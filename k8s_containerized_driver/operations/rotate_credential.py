"""Giving a cluster new logins to its cloud, which are the caller's."""

from __future__ import annotations

import contextlib

from k8s_containerized_driver.clients import inventory, magnum_api
from k8s_containerized_driver.clients.heat import Heat
from k8s_containerized_driver.clients.magnum_api import Cluster, Context
from k8s_containerized_driver.clients.stacks import Stacks
from k8s_containerized_driver.clock import now
from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.operations import handover
from k8s_containerized_driver.operations.support import describe, logins
from k8s_containerized_driver.rendering.stacks import credential_stack
from k8s_containerized_driver.status import failures

TURN_SECONDS = 10


def rotate(context: Context, cluster: Cluster) -> None:
    request = handover.Request(context, cluster, [])
    heat, main, group = request.heat, request.main_stack(), cluster.default_ng_worker
    spec = describe.running_cluster(request.cloud, cluster, main, group, cluster.labels)
    if not logins.are_needed(spec.labels):
        return
    with request.turn(None, TURN_SECONDS) as stacks:
        # Heat acts for whoever resized last, who may be the user that is about to be deleted.
        groups = filter(None, map(stacks.of_group, cluster.nodegroups))
        if spec.labels.auto_scaling_enabled and any(map(heat.is_at_work, groups)):
            raise Refused("The cluster is being resized. Ask again when that has ended.")
        members = inventory.masters(heat, request.cloud, main)
        masters = {each.name: each.server for each in members if each.server and not each.lost}
        name = logins.new_name(cluster.uuid)
        with logins.revoked_on_failure(cluster, context.user_id, name):
            made = logins.make(request.cloud, spec.labels, name)
            stack = credential_stack.render(
                stacks.name_for_credential(), spec, masters, made, context.user_id, now()
            )
            stack_id = heat.create(stack, cluster.uuid)
            # A delete that begins after this finds the stack, and by it the logins.
            if magnum_api.is_being_deleted(context, cluster):
                heat.delete(stack_id)
                raise Refused("The cluster is being deleted.")
        with contextlib.suppress(Refused):
            request.wait_until(
                "the masters",
                lambda: (found := heat.get(stack_id)) and not found.is_busy,
                credential_stack.WAIT_SECONDS + 5,
            )
        # Whatever the masters have said: the old ones may be in the wrong hands.
        logins.revoke(cluster, [*owners(heat, stacks), context.user_id], but=name)
        for old in stacks.credentials:
            heat.delete(old.id)
    if (ended := heat.get(stack_id)) and ended.state != "COMPLETE":
        raise Refused(
            "The credential is replaced, but a master has not confirmed that: "
            f"{failures.explain(heat, ended)} It takes the new one once it runs and reaches Heat."
        )


def owners(heat: Heat, stacks: Stacks) -> list[str]:
    """The users who may have a credential of this cluster's."""
    rotations = filter(None, (heat.get(each.id) for each in stacks.credentials))
    return [stacks.cluster.user_id, *(each.parameters["owner"] for each in rotations)]
