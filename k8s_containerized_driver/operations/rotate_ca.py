"""Rotating the CAs, the service account key and the key that encrypts Secrets.

Every node first trusts the new keys beside those that it has, then uses them, and then drops all
others. So a rotation can start from any state in which an earlier one has stopped.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from k8s_containerized_driver import clock
from k8s_containerized_driver.clients import inventory, magnum_api
from k8s_containerized_driver.clients.magnum_api import CERTIFICATE_FIELDS, Cluster, Context
from k8s_containerized_driver.coordination.operation import Operation, queued
from k8s_containerized_driver.coordination.queue import Request
from k8s_containerized_driver.operations import rollout
from k8s_containerized_driver.operations.support import describe, running
from k8s_containerized_driver.rendering import archive
from k8s_containerized_driver.rendering.node import credentials, later_secrets, pod_networks, roles
from k8s_containerized_driver.rendering.node.services import network_policy, service
from k8s_containerized_driver.spec import membership, names
from k8s_containerized_driver.spec.cluster import ClusterSpec
from k8s_containerized_driver.spec.membership import Member
from k8s_containerized_driver.spec.plan import Job, Plan, Stage

# Magnum's API waits for the answer, by default for a minute.
TURN_SECONDS = 10
STAGE_SECONDS = 600
SECRETS_SECONDS = 3600
# A kubelet's restart takes its pods out of their Services for a moment, so workers take turns.
WORKER_BATCHES = 10
ADD_ONS = ("restart-add-ons", "wait-for-add-ons")


def rotate_ca(context: Context, cluster: Cluster) -> None:
    """Magnum has put new CAs on `cluster`. It would save them even after a refusal."""
    masters = cluster.default_ng_master
    request = Request("UPDATE", "CA rotation", [masters.uuid], exclusive=True, synchronous=True)
    try:
        with queued(context, cluster, request) as operation:
            _start(operation)
    finally:
        if unsaved := tuple(cluster.obj_what_changed() & set(CERTIFICATE_FIELDS)):
            magnum_api.delete_certificates(context, cluster, unsaved)
            cluster.obj_reset_changes(unsaved)


def _start(operation: Operation) -> None:
    heat, cloud, cluster = operation.heat, operation.cloud, operation.cluster
    listed = running.wait_for_turn(operation, TURN_SECONDS).by_name
    operation.wait_until("Heat to be idle", lambda: operation.is_heat_idle(listed), TURN_SECONDS)
    stacks = operation.stacks()
    running.refuse_if_masters_are_resizing(stacks)
    site = describe.site(cloud, running.template(stacks))
    spec = stacks.record.as_spec(stacks.record.default_workers, site)
    masters = inventory.masters(heat, cloud, running.main_stack(stacks))
    earlier = running.later_secrets(operation, stacks, names.KEYS)
    keys = credentials.for_rotation(
        magnum_api.authorities(operation.context, cluster),
        archive.inside(later_secrets.KEYS, earlier),
    )
    jobs, delivery = plans(spec, masters, running.all_workers(operation, stacks), keys, clock.now())

    # The jobs change nothing until the keys arrive. So whenever the conductor stops, no node has
    # a CA that Magnum lacks, and a stack shows that the rotation is unfinished.
    operation.show_progress("Starting the rotation of the CAs.")
    rollout.run(operation, jobs, stacks)
    cluster.save()
    rollout.run(operation, delivery, stacks)
    magnum_api.delete_certificates(operation.context, stacks.cluster, CERTIFICATE_FIELDS)
    for old in (*stacks.of_kind(names.ROTATION), *stacks.of_kind(names.KEYS)):
        heat.delete(old.id)


def plans(
    spec: ClusterSpec,
    masters: Sequence[Member],
    workers: Sequence[Member],
    keys: Mapping[str, str],
    now: datetime,
) -> tuple[Plan, Plan]:
    """Return the rotation, and the delivery of its keys in a stack that no worker can read."""
    running.refuse_if_down([*masters, *workers], "A rotation")
    master_ids = membership.running(masters)
    # A failed upgrade may have left network-policy on some nodes, so each leaves out what it lacks.
    described = (*roles.MASTER.services, *pod_networks.of(spec).services, network_policy.describe)
    services = (each(spec) for each in described)
    settings = {
        "issued_at": int(now.timestamp()),
        "local_api": service.local_api(spec),
        "services": {each.name: {"tier": each.tier} for each in services},
    }
    rotation = Plan(
        summary=f"rotate the CAs on {len(masters)} masters and {len(workers)} workers",
        stack_name=names.of_jobs(spec.prefix, names.ROTATION, now),
        spec=spec,
        stages=[Stage([job]) for job in _jobs(master_ids, membership.running(workers))],
        files={"new-ca.crt": keys["kubernetes.crt"]},
        settings=settings,
    )
    take = Job("take", "master", master_ids, ("take-keys",), STAGE_SECONDS)
    delivery = Plan(
        summary="give the masters the new keys",
        stack_name=names.of_jobs(spec.prefix, names.KEYS, now),
        spec=spec,
        stages=[Stage([take])],
        files=archive.under(later_secrets.KEYS, keys),
        settings=settings,
    )
    return rotation, delivery


def _jobs(masters: Mapping[str, str], workers: Mapping[str, str]) -> Iterator[Job]:
    one_by_one = membership.batches(masters, 1)
    batches = membership.batches(workers, math.ceil(len(workers) / WORKER_BATCHES) or 1)

    def on_masters(name: str, *steps: str) -> Iterator[Job]:
        for number, one in enumerate(one_by_one):
            yield Job(f"{name}_master_{number}", "master", one, steps, STAGE_SECONDS)

    def on_workers(name: str, *steps: str) -> Iterator[Job]:
        for number, batch in enumerate(batches):
            yield Job(f"{name}_workers_{number}", "worker", batch, steps, STAGE_SECONDS)

    first = one_by_one[0]
    yield Job("check", "master", masters, ("check-master", "wait-for-keys"), STAGE_SECONDS)
    yield from on_masters("trust", "trust-new-keys", "trust-new-ca")
    yield from on_workers("trust", "trust-new-ca")
    yield Job("trust_add_ons", "master", first, ADD_ONS, STAGE_SECONDS)
    yield from on_masters("use", "use-new-keys")
    yield from on_masters("renew", "renew-kubelet")
    yield from on_workers("renew", "renew-kubelet")
    yield Job("rewrite", "master", first, ("rewrite-secrets", *ADD_ONS), SECRETS_SECONDS)
    yield from on_masters("drop", "drop-old-keys")
    yield Job("forget", "master", first, ("forget-old-cas",), STAGE_SECONDS)
