"""The rollout of every operation: it checks a plan against the cloud, and sends it to Heat."""

from __future__ import annotations

import contextlib
import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

from k8s_containerized_driver import clock, conf
from k8s_containerized_driver.clients import inventory, magnum_api, reports
from k8s_containerized_driver.clients.heat import StackState, Unconfirmed
from k8s_containerized_driver.clients.inventory import Workers
from k8s_containerized_driver.clients.stacks import Stacks
from k8s_containerized_driver.coordination.operation import Operation
from k8s_containerized_driver.errors import DriverError, Refused
from k8s_containerized_driver.operations.support import (
    add_ons,
    logins,
    look_ups,
    networks,
    quotas,
    registry_logins,
    running,
    trusts,
)
from k8s_containerized_driver.rendering.node import definitions
from k8s_containerized_driver.rendering.stacks import master_list, ringing
from k8s_containerized_driver.rendering.stacks import rollout as rendering
from k8s_containerized_driver.spec import names
from k8s_containerized_driver.spec.cluster import MAX_TIMEOUT_MINUTES, ClusterSpec
from k8s_containerized_driver.spec.membership import Build, Member
from k8s_containerized_driver.spec.plan import Plan, Servers
from k8s_containerized_driver.status import failures


def run(operation: Operation, plan: Plan, stacks: Stacks, workers: Workers | None = None) -> str:
    """Start the plan in Heat, and return its stack's ID. An update needs the stack's `workers`."""
    heat, cloud, cluster = operation.heat, operation.cloud, operation.cluster
    operation.log(f"Planned to {plan.summary}.")
    operation.warnings += plan.warnings
    trusts.check(cloud)
    inputs = rendering.Inputs(
        request_id=operation.request.id,
        now=clock.now(),
        authorities=magnum_api.authorities(operation.context, cluster),
        owner=operation.context.user_id,
    )
    current = stacks.by_name.get(plan.stack_name)
    plan = dataclasses.replace(plan, spec=_with_look_ups(operation, plan, stacks))
    if current and plan.masters:
        revision = max(current.revisions, default=None)
        arrivals = reports.read(heat, current, heat.files(current))
        existing = rendering.Existing(heat.template(current), {}, revision, arrivals)
        inputs = dataclasses.replace(inputs, existing=existing)
        if plan.masters.new:
            spec = _fit_masters(operation, plan.spec, plan.masters.new, current)
            plan = dataclasses.replace(plan, spec=spec)
            secrets = running.later_secrets(operation, stacks, names.CREDENTIAL, names.KEYS)
            inputs = dataclasses.replace(inputs, later_secrets=secrets)
    elif plan.servers:
        plan, inputs = _prepare_workers(operation, plan, plan.servers, stacks, workers, inputs)
    if stacks.main and (plan.servers or ringing.schedule(plan)):
        inputs = dataclasses.replace(inputs, masters=_masters(operation, plan, stacks.main))
    if plan.spec.os_distro:
        definition = definitions.for_distro(plan.spec.os_distro, conf.definitions())
        inputs = dataclasses.replace(inputs, definition=definition)

    try:
        if plan.login_name:
            made = logins.make(cloud, plan.spec.labels, plan.login_name, plan.login_uses)
            inputs = dataclasses.replace(inputs, logins=made)
        stack = rendering.render(plan, inputs)
        if current and current.state == "FAILED":
            reports.end_wait_for_workers(heat, current)
        with operation.writing(plan.stack_name):
            if current and inputs.existing:
                heat.update(current, stack)
                return current.id
            return heat.create(stack, cluster.uuid)
    except DriverError as error:
        # A cluster that Heat may still create needs its logins, and its delete revokes them.
        if plan.login_name and not (plan.servers and isinstance(error, Unconfirmed)):
            with contextlib.suppress(DriverError):
                logins.revoke(cluster, [inputs.owner], only=plan.login_name)
        raise


def run_and_wait(operation: Operation, plan: Plan, stacks: Stacks) -> None:
    wait(operation, plan, stacks, run(operation, plan, stacks))


def wait(operation: Operation, plan: Plan, stacks: Stacks, stack_id: str) -> None:
    """Wait for a plan that another one follows. Raise the cause if it fails."""
    before = stacks.by_name.get(plan.stack_name)

    def ended() -> StackState | None:
        if not (found := operation.heat.get(stack_id)):
            raise DriverError(f"Heat no longer shows the stack {plan.stack_name}.")
        is_ours = not before or found.revisions != before.revisions
        return found if is_ours and found.has_ended else None

    stack = operation.wait_until(f"Heat to {plan.summary}", ended)
    if stack and stack.state != "COMPLETE":
        raise DriverError(failures.explain(operation.heat, stack))


def check_masters(
    operation: Operation, stacks: Stacks, spec: ClusterSpec, existing: Sequence[Member]
) -> None:
    """Refuse a resize to the masters of `spec` now, if the cloud would refuse a later plan."""
    heat, main = operation.heat, running.main_stack(stacks)
    workers = inventory.workers(heat, operation.cloud, main)
    check_builds(operation, main, heat.template(main), spec.master_indexes, workers.builds)
    if max(spec.master_indexes) >= stacks.record.masters.next_index:
        # The masters that leave give their quota back first.
        servers = sum(not (each.lost and each.down) for each in existing)
        passwords = registry_logins.of_tenant(operation, stacks, spec.labels)
        spec = look_ups.complete(operation.cloud, spec, passwords)
        spec = _fit_masters(operation, spec, range(servers, spec.masters.count), main)
        definition = definitions.for_distro(spec.os_distro, conf.definitions())
        authorities = magnum_api.authorities(operation.context, operation.cluster)
        master_list.joining(spec, definition, authorities, clock.now())


def check_workers(operation: Operation, plan: Plan, stacks: Stacks, workers: Workers) -> None:
    """Refuse now a later plan for a running group, if it would be refused then."""
    servers = plan.servers
    assert servers
    _check_update(operation, plan, servers, stacks, workers)
    if servers.new:
        _masters(operation, plan, running.main_stack(stacks))
        plan = dataclasses.replace(plan, spec=_with_look_ups(operation, plan, stacks))
        first = stacks.by_name[names.first_stack(plan.stack_name)]
        _fit_servers(operation, plan, servers, first, workers)


def _masters(operation: Operation, plan: Plan, main: StackState) -> dict[str, str]:
    """Return the masters' server IDs by name. A master that is off takes its job when it starts."""
    masters = [m for m in inventory.masters(operation.heat, operation.cloud, main) if m.server]
    servers = {each.name: each.server for each in masters if each.server and not each.lost}
    if masters and not servers and plan.servers and plan.servers.new:
        raise Refused(
            "The server of every master has been deleted, so a new worker could not join. "
            "Recover the masters from a backup first, or delete the cluster."
        )
    return servers


def _check_update(
    operation: Operation, plan: Plan, servers: Servers, stacks: Stacks, workers: Workers | None
) -> dict[str, Any]:
    """Refuse a change that the cluster, an image or a flavor prevents. Return the template."""
    current, main = stacks.by_name.get(plan.stack_name), stacks.main
    if main and (servers.new or not current or current is main):
        running.refuse_if_masters_are_resizing(stacks)
    if main and servers.new:
        running.refuse_if_cas_are_rotating(stacks)
    if not (current and workers):
        return {}
    template = operation.heat.template(current)
    kept = {index: workers.builds[index] for index in servers.kept}
    check_builds(operation, current, template, plan.spec.master_indexes, kept)
    return template


def _with_look_ups(operation: Operation, plan: Plan, stacks: Stacks) -> ClusterSpec:
    """Look up only what the plan uses, so that nothing else can refuse it."""
    cloud, spec, members = operation.cloud, plan.spec, plan.masters or plan.servers
    is_new_group = plan.servers and names.first_stack(plan.stack_name) not in stacks.by_name
    is_new_stack = plan.servers and plan.stack_name not in stacks.by_name
    if plan.replaces_bundles or is_new_stack or (members and members.new):
        passwords = registry_logins.of_tenant(operation, stacks, spec.labels)
        spec = look_ups.complete(cloud, spec, passwords)
    if is_new_group:
        look_ups.check_zones(cloud, spec.labels)
    if is_new_stack or (plan.servers and plan.servers.new):
        spec = look_ups.for_new_workers(cloud, spec)
    if not stacks.main or (plan.replaces_bundles and any(j.role == "master" for j in plan.jobs)):
        spec = look_ups.for_manifests(cloud, spec)
    labels = spec.labels
    has_balancers = labels.cloud_provider_enabled and spec.site.has_octavia
    if logins.ADD_ONS in plan.login_uses and has_balancers and not labels.octavia_provider:
        spec = dataclasses.replace(spec, labels=add_ons.with_provider(cloud, labels))
    return spec


def _prepare_workers(
    operation: Operation,
    plan: Plan,
    servers: Servers,
    stacks: Stacks,
    workers: Workers | None,
    inputs: rendering.Inputs,
) -> tuple[Plan, rendering.Inputs]:
    heat, current, main = operation.heat, stacks.by_name.get(plan.stack_name), stacks.main
    template = _check_update(operation, plan, servers, stacks, workers)
    if current and workers:
        revision = max(current.revisions, default=None)
        existing = rendering.Existing(template, workers.files, revision, workers.arrivals)
        inputs = dataclasses.replace(inputs, existing=existing)
    needs_new_placement = servers.new and plan.spec.masters.members and current is not main
    first = stacks.by_name.get(names.first_stack(plan.stack_name))
    if main and (not current or needs_new_placement):
        placement = heat.outputs(main.id)["worker_placement"]
        if workers and current is not first:
            placement["server_group"] = workers.server_group_id
        inputs = dataclasses.replace(inputs, placement=placement)
    if servers.new or not current:
        spec = _fit_servers(operation, plan, servers, first, workers)
        plan = dataclasses.replace(plan, spec=spec)
    return plan, inputs


def _fit_masters(
    operation: Operation, spec: ClusterSpec, new: range, main: StackState
) -> ClusterSpec:
    """Check the image, the network and the quotas. Return the spec for the new masters."""
    cloud = operation.cloud
    networks.check_port_security(cloud, spec)
    image = cloud.glance.bootable(spec.masters.image)
    spec = dataclasses.replace(
        spec,
        masters=dataclasses.replace(spec.masters, image=image.id),
        os_distro=image.os_distro,
        site=dataclasses.replace(spec.site, affinity_policy=main.parameters["affinity_policy"]),
    )
    made = {each.name: each.physical_id for each in operation.heat.resources(main)}
    return quotas.fit_masters(cloud, spec, new, made["server_group_masters"])


def check_builds(
    operation: Operation,
    stack: StackState,
    template: Mapping[str, Any],
    masters: Sequence[int],
    workers: Mapping[int, Build],
) -> None:
    """Refuse the update if a server's image or flavor is gone. Heat looks up each one again."""
    cloud = operation.cloud
    node_by_build = {each: names.worker(stack.name, i) for i, each in workers.items()}
    for index, each in master_list.builds(template).items():
        if index in masters:
            node_by_build[each] = names.master(stack.name, index)
    for build, node in node_by_build.items():
        if not cloud.glance.is_active(build.image):
            gone = f"The image {build.image}, which {node} was made from, is deleted or deactivated"
        elif not cloud.nova.has_flavor(build.flavor):
            gone = f"The flavor {build.flavor}, which {node} was made with, is deleted"
        else:
            continue
        raise Refused(
            f"{gone}, and Heat cannot update a stack without it. Restore it, remove the workers "
            "that use it, or add a node group."
        )


def _fit_servers(
    operation: Operation,
    plan: Plan,
    servers: Servers,
    first_stack: StackState | None,
    workers: Workers | None,
) -> ClusterSpec:
    """Check the image, the network and the quotas. Return the spec for the new servers."""
    cloud, spec = operation.cloud, plan.spec
    if servers.with_masters:
        networks.check(cloud, spec)
        return quotas.fit_cluster(cloud, spec)
    networks.check_port_security(cloud, spec)
    image = cloud.glance.bootable(spec.workers.image)
    group = dataclasses.replace(spec.workers, image=image.id)
    spec = dataclasses.replace(spec, workers=group, os_distro=image.os_distro)
    if not first_stack or not workers:
        return quotas.fit_group(cloud, spec)
    # The new servers' deadlines count from now, but they boot only after the first stage.
    delay = max((job.timeout for job in plan.stages[0].jobs if job.blocks_next_stage), default=0)
    minutes = min(spec.timeout_minutes + math.ceil(delay / 60), MAX_TIMEOUT_MINUTES)
    # The server group has the policy that it was made with, whatever the option says now.
    site = dataclasses.replace(spec.site, affinity_policy=first_stack.parameters["affinity_policy"])
    spec = dataclasses.replace(spec, site=site, timeout_minutes=minutes)
    if logins.is_autoscaler(cloud, spec.uuid):
        # The autoscaler never sees a refusal. It learns of a quota only from a worker that fails.
        return quotas.fit_server_group(cloud, spec, workers.server_group_id)
    remedy = quotas.REPLACING if servers.removed else quotas.REMEDY
    return quotas.fit_workers(cloud, spec, len(servers.new), workers.server_group_id, remedy)
