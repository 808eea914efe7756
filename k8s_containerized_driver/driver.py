"""The Magnum driver k8s_containerized_v1. Each operation has a file in `operations`."""

from __future__ import annotations

from typing import NoReturn

from k8s_containerized_driver import conf
from k8s_containerized_driver.clients import magnum_api
from k8s_containerized_driver.clients.magnum_api import Cluster, ClusterTemplate, Context, NodeGroup
from k8s_containerized_driver.operations import unsupported
from k8s_containerized_driver.operations.create import create
from k8s_containerized_driver.operations.create_nodegroup import create_nodegroup
from k8s_containerized_driver.operations.delete import delete
from k8s_containerized_driver.operations.delete_nodegroup import delete_nodegroup
from k8s_containerized_driver.operations.heal import heal
from k8s_containerized_driver.operations.resize import resize
from k8s_containerized_driver.operations.resize_masters import resize_masters
from k8s_containerized_driver.operations.rotate_ca import rotate_ca
from k8s_containerized_driver.operations.rotate_credential import rotate_credential
from k8s_containerized_driver.operations.support import logins
from k8s_containerized_driver.operations.update import update
from k8s_containerized_driver.operations.update_nodegroup import update_nodegroup
from k8s_containerized_driver.operations.upgrade import upgrade
from k8s_containerized_driver.spec.cluster import check_master_count
from k8s_containerized_driver.status import health, report


class Driver(magnum_api.BaseDriver):
    @property
    def provides(self) -> list[dict[str, str]]:
        return [{"server_type": "vm", "os": os, "coe": "kubernetes"} for os in conf.definitions()]

    def create_cluster(
        self, context: Context, cluster: Cluster, cluster_create_timeout: int | None
    ) -> None:
        create(context, cluster, cluster_create_timeout)

    def update_cluster_status(
        self, context: Context, cluster: Cluster, use_admin_ctx: bool = False
    ) -> None:
        report.poll(context, cluster)

    def delete_cluster(self, context: Context, cluster: Cluster) -> None:
        delete(context, cluster)

    def update_cluster(
        self,
        context: Context,
        cluster: Cluster,
        scale_manager: object = None,
        rollback: bool = False,
    ) -> None:
        update(context, cluster)

    def resize_cluster(
        self,
        context: Context,
        cluster: Cluster,
        resize_manager: object,
        node_count: int,
        nodes_to_remove: list[str] | None,
        nodegroup: NodeGroup = None,
    ) -> None:
        group = nodegroup or cluster.default_ng_worker
        if group.role == "master":
            resize_masters(context, cluster, group, node_count, nodes_to_remove or ())
        elif logins.is_healer(context.user_name, cluster.uuid):
            heal(context, cluster, group, nodes_to_remove or ())
        else:
            resize(context, cluster, group, node_count, nodes_to_remove or ())

    @magnum_api.refusals_for_the_client()
    def validate_master_resize(self, node_count: int) -> None:
        check_master_count(node_count)

    @magnum_api.refusals_for_the_client()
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
        upgrade(context, cluster, cluster_template, max_batch_size, nodegroup)

    def create_nodegroup(self, context: Context, cluster: Cluster, nodegroup: NodeGroup) -> None:
        create_nodegroup(context, cluster, nodegroup)

    def update_nodegroup(self, context: Context, cluster: Cluster, nodegroup: NodeGroup) -> None:
        update_nodegroup(context, cluster, nodegroup)

    def delete_nodegroup(self, context: Context, cluster: Cluster, nodegroup: NodeGroup) -> None:
        delete_nodegroup(context, cluster, nodegroup)

    def get_monitor(self, context: Context, cluster: Cluster) -> health.Monitor:
        return health.Monitor(context, cluster)

    @magnum_api.refusals_for_the_client()
    def rotate_credential(self, context: Context, cluster: Cluster) -> None:
        rotate_credential(context, cluster)

    @magnum_api.refusals_for_the_client()
    def rotate_ca_certificate(self, context: Context, cluster: Cluster) -> None:
        rotate_ca(context, cluster)

    @magnum_api.refusals_for_the_client()
    def create_federation(self, context: Context, federation: object) -> NoReturn:
        unsupported.refuse("federate clusters")

    update_federation = delete_federation = create_federation
