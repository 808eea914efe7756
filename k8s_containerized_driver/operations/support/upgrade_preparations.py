"""What must be in place before an upgrade turns an add-on on, or changes a login."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Sequence

from k8s_containerized_driver import clock, conf
from k8s_containerized_driver.clients import magnum_api
from k8s_containerized_driver.clients.stacks import Stacks
from k8s_containerized_driver.coordination.operation import Operation
from k8s_containerized_driver.operations import rollout, rotate_credential
from k8s_containerized_driver.operations.support import (
    add_ons,
    logins,
    look_ups,
    registry_logins,
    running,
)
from k8s_containerized_driver.rendering.node import definitions
from k8s_containerized_driver.rendering.node.registries import STORED_LOGINS
from k8s_containerized_driver.rendering.stacks import member_list
from k8s_containerized_driver.spec import labels, names
from k8s_containerized_driver.spec.cluster import ClusterSpec
from k8s_containerized_driver.spec.labels import Labels
from k8s_containerized_driver.spec.membership import Member
from k8s_containerized_driver.spec.plan import Plan


def prepare(operation: Operation, stacks: Stacks, plan: Plan, masters: Sequence[Member]) -> Plan:
    """Return the upgrade's plan, with the warnings about its add-ons."""
    cloud, spec, after = operation.cloud, plan.spec, plan.spec.labels
    before = labels.read_all(stacks.record.masters.settings.effective_labels)
    warnings = [*plan.warnings, *add_ons.check_cloud(cloud, after)]
    if after.cinder_csi_enabled and not before.cinder_csi_enabled:
        members = [*masters, *running.all_workers(operation, stacks)]
        add_ons.check_config_drives(cloud, [each.server for each in members if each.server])
    if after.availability_zones != before.availability_zones:
        look_ups.check_zones(cloud, after)
    if any(
        getattr(after, n) != getattr(before, n) for n in ("extra_networks", "extra_security_groups")
    ):
        look_ups.for_new_workers(cloud, spec)
    files = _changed_registry_logins(operation, stacks, spec)
    workers = stacks.cluster.default_ng_worker
    if (
        after.auto_scaling_enabled
        and not before.auto_scaling_enabled
        and not workers.max_node_count
    ):
        add_ons.set_autoscalers_limit(workers, spec)
    if logins.uses(before) - logins.uses(after):
        warnings.append(
            "A login that the cluster no longer needs stays valid. After the upgrade, revoke it "
            f"with `openstack coe credential rotate {spec.uuid}`."
        )
    _send_logins(operation, stacks, before, spec, masters, files)
    return dataclasses.replace(plan, warnings=warnings)


def _changed_registry_logins(
    operation: Operation, stacks: Stacks, spec: ClusterSpec
) -> dict[str, str]:
    """Return the file to store. Refuse logins that a new worker's user data could not hold."""
    if not spec.labels.registry_logins:
        return {}
    stored = registry_logins.stored(operation, stacks)
    if (renewed := registry_logins.renewed(operation.cloud, spec.labels, stored)) == stored:
        return {}
    spec = look_ups.complete(operation.cloud, spec, renewed)
    image = operation.cloud.glance.bootable(spec.workers.image)
    definition = definitions.for_distro(image.os_distro, conf.definitions())
    authority = magnum_api.authorities(operation.context, operation.cluster).kubernetes
    member_list.new_members(spec, definition, authority, range(0), clock.now())
    return {STORED_LOGINS: json.dumps(renewed)}


def _send_logins(
    operation: Operation,
    stacks: Stacks,
    before: Labels,
    spec: ClusterSpec,
    masters: Sequence[Member],
    files: dict[str, str],
) -> None:
    uses = logins.added_uses(before, spec.labels)
    if uses or files:
        files = running.later_secrets(operation, stacks, names.CREDENTIAL) | files
        operation.show_progress("Sending new logins to the masters.")
        chosen = rotate_credential.plan(spec, masters, uses, files, clock.now())
        rollout.run(operation, chosen, stacks)
