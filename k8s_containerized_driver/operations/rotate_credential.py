"""Giving a cluster new logins to its cloud, which belong to the caller."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from datetime import datetime

from k8s_containerized_driver import clock
from k8s_containerized_driver.clients import inventory
from k8s_containerized_driver.clients.magnum_api import Cluster, Context
from k8s_containerized_driver.coordination.operation import queued
from k8s_containerized_driver.coordination.queue import Request
from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.operations import rollout
from k8s_containerized_driver.operations.support import describe, logins, running
from k8s_containerized_driver.spec import names
from k8s_containerized_driver.spec.cluster import ClusterSpec
from k8s_containerized_driver.spec.membership import Member
from k8s_containerized_driver.spec.plan import UNTIL_TAKEN, Job, Plan, Stage
from k8s_containerized_driver.status import failures

# Magnum's API waits for the answer, by default for a minute. These two waits must fit in that.
TURN_SECONDS = 10
REPORT_SECONDS = 40


def rotate_credential(context: Context, cluster: Cluster) -> None:
    request = Request("UPDATE", "credential rotation", [], exclusive=True, synchronous=True)
    with queued(context, cluster, request) as operation:
        heat, cloud = operation.heat, operation.cloud
        stacks = running.wait_for_turn(operation, TURN_SECONDS)
        site = describe.site(cloud, running.template(stacks))
        spec = stacks.record.as_spec(stacks.record.default_workers, site)
        if not logins.are_needed(spec.labels):
            return
        # A resize uses its caller's trust. That caller may be the autoscaler user deleted below.
        of_groups = filter(None, map(stacks.of_group, stacks.record.groups))
        if spec.labels.auto_scaling_enabled and not all(each.has_ended for each in of_groups):
            raise Refused("The cluster is being resized. Ask again when that has ended.")
        masters = inventory.masters(heat, cloud, running.main_stack(stacks))
        chosen = plan(spec, masters, logins.new_name(cluster.uuid), clock.now())
        stack_id = rollout.run(operation, chosen, stacks)
        with contextlib.suppress(Refused):
            operation.wait_until(
                "the masters",
                lambda: (found := heat.get(stack_id)) and not found.is_busy,
                REPORT_SECONDS + 5,
            )
        # Revoke the old logins even if a master has not confirmed. They may have leaked.
        logins.revoke(cluster, [*logins.owners(stacks), context.user_id], keep=chosen.login_name)
        for old in stacks.of_kind(names.CREDENTIAL):
            heat.delete(old.id)
        if (ended := heat.get(stack_id)) and ended.state != "COMPLETE":
            raise Refused(
                "The credential is replaced, but a master has not confirmed that: "
                f"{failures.explain(heat, ended)} "
                "That master takes the new credential once it runs and reaches Heat."
            )


def plan(spec: ClusterSpec, masters: Sequence[Member], login_name: str, now: datetime) -> Plan:
    """Plan the job in a separate stack. Workers can read the cluster stack's deployments."""
    servers = {each.name: each.server for each in masters if each.server and not each.lost}
    if not servers:
        raise Refused("No master has a server any more, so the credential cannot be rotated.")
    job = Job(
        "take",
        "master",
        servers,
        ("take-credential",),
        UNTIL_TAKEN,
        settings={"issued_at": int(now.timestamp())},
        wait_seconds=REPORT_SECONDS,
    )
    return Plan(
        summary=f"give {len(servers)} masters new cloud logins",
        stack_name=f"{spec.prefix}{names.CREDENTIAL}{now:%Y%m%d-%H%M%S}",
        spec=spec,
        stages=[Stage([job])],
        login_name=login_name,
    )
