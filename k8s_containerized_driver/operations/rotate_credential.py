"""Giving a cluster new logins to its cloud, which belong to the caller."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime

from k8s_containerized_driver import clock
from k8s_containerized_driver.clients import inventory
from k8s_containerized_driver.clients.magnum_api import Cluster, Context
from k8s_containerized_driver.coordination.operation import queued
from k8s_containerized_driver.coordination.queue import Request
from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.operations import rollout
from k8s_containerized_driver.operations.support import describe, logins, running
from k8s_containerized_driver.spec import backups, names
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
        uses = logins.uses(spec.labels)
        access_key = spec.labels.etcd_backup_s3_access_key
        if backups.uses_s3(spec.labels) and not logins.s3_keys(cloud, access_key):
            # The keys are another member's, so the masters keep those that they have.
            uses.remove(logins.BACKUPS)
        if not uses and not stacks.of_kind(names.CREDENTIAL):
            # An add-on that an upgrade has turned off leaves its login.
            logins.revoke(cluster, logins.owners(stacks))
            return
        # A resize uses its caller's trust. That caller may be a user that is deleted below.
        of_groups = (each for uuid in stacks.record.groups for each in stacks.all_of_group(uuid))
        if uses & {logins.AUTOSCALER, logins.HEALER} and not all(
            each.has_ended for each in of_groups
        ):
            raise Refused("The cluster is being resized. Ask again when that has ended.")
        masters = inventory.masters(heat, cloud, running.main_stack(stacks))
        earlier = running.later_secrets(operation, stacks, names.CREDENTIAL)
        chosen = plan(spec, masters, uses, earlier, clock.now())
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


def plan(
    spec: ClusterSpec,
    masters: Sequence[Member],
    uses: Collection[str],
    earlier: Mapping[str, str],
    now: datetime,
) -> Plan:
    """Plan the job in a separate stack. Workers can read the cluster stack's deployments.

    The job also has the `earlier` job's files, so that new masters need only the newest stack.
    """
    servers = {each.name: each.server for each in masters if each.server and not each.lost}
    job = Job(
        "take",
        "master",
        servers,
        ("take-credential",),
        UNTIL_TAKEN,
        settings={"issued_at": int(now.timestamp())},
        # With no master left, the stack only holds the logins for a recovery.
        is_awaited=bool(servers),
        wait_seconds=REPORT_SECONDS,
    )
    return Plan(
        summary=f"give {len(servers)} masters new cloud logins",
        stack_name=names.of_jobs(spec.prefix, names.CREDENTIAL, now),
        spec=spec,
        stages=[Stage([job])],
        login_name=logins.new_name(spec.uuid),
        login_uses=uses,
        files=earlier,
    )
