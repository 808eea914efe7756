"""The Magnum driver, k8s_containerized_v1. Each operation's work is in `operations`."""

from __future__ import annotations

from typing import NoReturn

from k8s_containerized_driver import conf
from k8s_containerized_driver.clients import magnum_api
from k8s_containerized_driver.clients.magnum_api import Cluster, ClusterTemplate, Context, NodeGroup
from k8s_containerized_driver.operations import (
    create,
    delete,
    nodegroups,
    resize,
    rotate_credential,
    status,
    unsupported,
    upgrade,
)
from k8s_containerized_driver.status import health


class Driver(magnum_api.BaseDriver):
    @property
    def provides(self) -> list[dict[str, str]]:
        return [{"server_type": "vm", "os": os, "coe": "kubernetes"} for os in conf.definitions()]

    @magnum_api.errors_for_magnum()
    def create_cluster(
        self, context: Context, cluster: Cluster, cluster_create_timeout: int | None
    ) -> None:
        create.create_cluster(context, cluster, cluster_create_timeout)

    def update_cluster_status(
        self, context: Context, cluster: Cluster, use_admin_ctx: bool = False
    ) -> None:
        status.poll(context, cluster)

    @magnum_api.errors_for_magnum()
    def delete_cluster(self, context: Context, cluster: Cluster) -> None:
        delete.delete_cluster(context, cluster)

    @magnum_api.errors_for_magnum()
    def update_cluster(
        self,
        context: Context,
        cluster: Cluster,
        scale_manager: object = None,
        rollback: bool = False,
    ) -> None:
        resize.update(context, cluster)

    @magnum_api.errors_for_magnum()
    def resize_cluster(
        self,
        context: Context,
        cluster: Cluster,
        resize_manager: object,
        node_count: int,
        nodes_to_remove: list[str] | None,
        nodegroup: NodeGroup = None,
    ) -> None:
        resize.resize(
            context, cluster, nodegroup or cluster.default_ng_worker, nodes_to_remove or ()
        )

    @magnum_api.errors_for_the_client()
    def upgrade_cluster(
        self,
        context: Context,
        cluster: Cluster,
        cluster_template: ClusterTemplate,
        max_batch_size: int | None,
        nodegroup: NodeGroup,
        scale_manager: object = None,
        rollback: bool = False,
    ) -> None:
        upgrade.upgrade(context, cluster, cluster_template, max_batch_size, nodegroup)

    @magnum_api.errors_for_magnum()
    def create_nodegroup(self, context: Context, cluster: Cluster, nodegroup: NodeGroup) -> None:
        nodegroups.create(context, cluster, nodegroup)

    @magnum_api.errors_for_magnum()
    def update_nodegroup(self, context: Context, cluster: Cluster, nodegroup: NodeGroup) -> None:
        nodegroups.update(context, cluster, nodegroup)

    @magnum_api.errors_for_magnum()
    def delete_nodegroup(self, context: Context, cluster: Cluster, nodegroup: NodeGroup) -> None:
        nodegroups.delete(context, cluster, nodegroup)

    def get_monitor(self, context: Context, cluster: Cluster) -> health.Monitor:
        return health.Monitor(context, cluster)

    @magnum_api.errors_for_the_client()
    def rotate_credential(self, context: Context, cluster: Cluster) -> None:
        rotate_credential.rotate(context, cluster)

    @magnum_api.errors_for_magnum()
    def rotate_ca_certificate(self, context: Context, cluster: Cluster) -> None:
        unsupported.refuse_ca_rotation(context, cluster)

    @magnum_api.errors_for_magnum()
    def create_federation(self, context: Context, federation: object) -> NoReturn:
        unsupported.refuse("federate clusters")

    update_federation = delete_federation = create_federation
