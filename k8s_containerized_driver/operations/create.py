"""Creating a cluster: one stack, made with the user's token."""

from __future__ import annotations

from k8s_containerized_driver.clients.magnum_api import Cluster, Context
from k8s_containerized_driver.coordination.operation import queued
from k8s_containerized_driver.coordination.queue import Request
from k8s_containerized_driver.operations import rollout
from k8s_containerized_driver.operations.support import add_ons, describe, logins, trusts
from k8s_containerized_driver.spec import releases
from k8s_containerized_driver.spec.cluster import ClusterSpec
from k8s_containerized_driver.spec.plan import Plan, Servers, Stage
from k8s_containerized_driver.spec.record import Record, Settings


def create(context: Context, cluster: Cluster, timeout_minutes: int | None) -> None:
    # Magnum has not saved the references to the certificates yet, and a delete needs them.
    cluster.save()
    masters, workers = cluster.default_ng_master, cluster.default_ng_worker
    request = Request("CREATE", "create", [masters.uuid, workers.uuid], exclusive=True)
    with queued(context, cluster, request) as operation:
        trusts.check(operation.cloud)
        spec, given = describe.new_cluster(operation.cloud, cluster, timeout_minutes)
        settings = Settings.of(0, cluster.cluster_template_id, workers.image_id, given, spec.labels)
        record = Record.new(spec, settings, masters.uuid, workers.uuid)
        chosen = plan(spec, record, logins.new_name(cluster.uuid))
        if spec.labels.auto_scaling_enabled:
            add_ons.set_autoscalers_limit(workers, spec)
        cluster.stack_id = rollout.run(operation, chosen, operation.wait_for_turn())


def plan(spec: ClusterSpec, record: Record, login_name: str) -> Plan:
    releases.refuse_if_retired(spec.labels.kube_tag)
    return Plan(
        summary=f"create {spec.masters.count} masters and {spec.workers.count} workers "
        f"with Kubernetes {spec.labels.kube_tag}",
        stack_name=spec.prefix,
        spec=spec,
        stages=[Stage(servers=Servers(range(spec.workers.count), with_masters=True))],
        record=record,
        warnings=spec.warnings,
        login_name=login_name if logins.uses(spec.labels) else "",
        login_uses=logins.uses(spec.labels),
    )
