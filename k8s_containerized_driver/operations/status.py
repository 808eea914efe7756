"""Heat's state turned into Magnum's. This runs as the service user, and so only reads Heat."""

from __future__ import annotations

import datetime
import re
from dataclasses import dataclass

from oslo_log import log

from k8s_containerized_driver import magnum_api
from k8s_containerized_driver.errors import DriverError
from k8s_containerized_driver.magnum_api import Cluster, Context
from k8s_containerized_driver.operations import failures, nodes
from k8s_containerized_driver.operations.heat import Heat, StackState
from k8s_containerized_driver.spec.cluster import DEFAULT_TIMEOUT_MINUTES

LOG = log.getLogger(__name__)
# How long a conductor may take to hand a request to Heat, before it is taken for dead.
HANDOVER = datetime.timedelta(minutes=10)
UNREADABLE = (
    "Heat does not show the stack to Magnum. Either it was deleted, "
    "or Magnum's service user lacks the admin role that Heat asks for."
)


@dataclass(frozen=True)
class Outcome:
    status: str
    reason: str = ""


def poll(context: Context, cluster: Cluster) -> None:
    heat = Heat(magnum_api.session(context))
    try:
        stack = heat.get(cluster.stack_id) if cluster.stack_id else None
        deleting = cluster.status == "DELETE_IN_PROGRESS"
        outcome = (_of_delete if deleting else _of_create)(heat, cluster, stack)
        outputs = heat.outputs(stack.id) if outcome and stack and not deleting else {}
    except DriverError as error:
        LOG.warning("Could not poll cluster %s: %s", cluster.uuid, error)
        outcome, stack, outputs = None, None, {}
        if _overdue(cluster):
            outcome = Outcome(cluster.status.replace("IN_PROGRESS", "FAILED"), str(error))
    if not outcome:
        return
    # Heat was slow to answer, perhaps, and a newer request has moved the cluster on.
    current = magnum_api.stored(context, cluster)
    if not current or (current.status, current.stack_id) != (cluster.status, cluster.stack_id):
        return
    if outcome.status == "DELETE_COMPLETE":
        magnum_api.forget_secrets(context, cluster)
    for group in cluster.nodegroups:
        members = nodes.from_output(outputs.get("masters" if group.role == "master" else "workers"))
        if members:
            group.node_addresses = [node.shown_address for node in members if node.shown_address]
        if group.role == "master" and members:
            cluster.coe_version = members[0].kube_version
        group.status, group.status_reason = outcome.status, outcome.reason or None
        group.save()
    if re.fullmatch(r"https://[\d.]+:\d+", outputs.get("api_address") or ""):
        cluster.api_address = outputs["api_address"]
    warnings = stack.parameters.get("warnings", "") if stack and not deleting else ""
    cluster.status, cluster.status_reason = (
        outcome.status,
        f"{outcome.reason} {warnings}".strip() or None,
    )
    cluster.save()


def _of_create(heat: Heat, cluster: Cluster, stack: StackState | None) -> Outcome | None:
    action = cluster.status.partition("_")[0]
    if not cluster.stack_id:
        stalled = _age(cluster) > HANDOVER
        return (
            Outcome("CREATE_FAILED", "The conductor stopped before it made a stack.")
            if stalled
            else None
        )
    if not stack or stack.action == "DELETE":
        return Outcome(f"{action}_FAILED", UNREADABLE if not stack else "The stack was deleted.")
    if stack.state == "COMPLETE":
        return Outcome(f"{action}_COMPLETE")
    if stack.state == "FAILED" or _overdue(cluster):
        return Outcome(f"{action}_FAILED", failures.explain(heat, stack))
    return None


def _of_delete(heat: Heat, cluster: Cluster, stack: StackState | None) -> Outcome | None:
    if not stack or (stack.action, stack.state) == ("DELETE", "COMPLETE"):
        return Outcome("DELETE_COMPLETE")
    if (stack.action, stack.state) == ("DELETE", "FAILED"):
        return Outcome("DELETE_FAILED", failures.explain(heat, stack))
    if _overdue(cluster):
        return Outcome("DELETE_FAILED", "Heat has not deleted the stack. Ask again.")
    return None


def _age(cluster: Cluster) -> datetime.timedelta:
    since: datetime.datetime = cluster.updated_at or cluster.created_at
    return datetime.datetime.now(datetime.timezone.utc) - since


def _overdue(cluster: Cluster) -> bool:
    timeout = datetime.timedelta(minutes=cluster.create_timeout or DEFAULT_TIMEOUT_MINUTES)
    return _age(cluster) > timeout + HANDOVER
