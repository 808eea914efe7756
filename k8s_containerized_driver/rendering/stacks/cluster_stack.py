"""The stack that a new cluster is made from."""

from __future__ import annotations

import datetime

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.rendering import archive, assets
from k8s_containerized_driver.rendering.node import cloud_config, credentials, registries, roles
from k8s_containerized_driver.rendering.node.definitions import TemplateDefinition
from k8s_containerized_driver.rendering.stacks import firewall, master_list, member_list
from k8s_containerized_driver.rendering.stacks.node_template import NodeTemplate
from k8s_containerized_driver.rendering.stacks.stack import Stack
from k8s_containerized_driver.spec.cluster import ClusterSpec
from k8s_containerized_driver.spec.options import checks


def render(
    spec: ClusterSpec,
    definition: TemplateDefinition,
    authorities: credentials.Authorities,
    now: datetime.datetime,
    logins: cloud_config.Logins | None = None,
    handle: str = "",
) -> Stack:
    for problem in checks.leader_election_problems(spec.labels, spec.masters.count):
        raise Refused(problem)
    masters = NodeTemplate.of(
        spec, definition, roles.MASTER, authorities.kubernetes.certificate, now
    )
    for_controllers = cloud_config.files(spec, logins) if logins else {}
    secrets = archive.pack(credentials.for_masters(authorities) | for_controllers, private=True)
    master_example = masters.example_user_data(spec.master_names[0], secrets)
    workers = member_list.new_members(
        spec, definition, authorities.kubernetes, range(spec.workers.count), now, handle=handle
    )
    indexes = spec.master_indexes
    template = assets.render(
        "kubecluster.yaml.j2",
        spec=spec,
        security_groups=firewall.groups(spec),
        masters=master_list.new_masters(masters, "kubemaster", dict(zip(indexes, indexes))),
        **master_list.network_terms(spec),
    )
    files = {
        **masters.files(master_list.TEMPLATE, "kubemaster"),
        **workers.files,
        **registries.logins_to_store(spec),
        **member_list.render(workers.members),
    }
    return Stack(
        name=spec.prefix,
        timeout_minutes=spec.timeout_minutes,
        template=template,
        files=files,
        parameters=_parameters(spec) | {"master_credentials": secrets},
        example_user_data={"kubemaster": master_example, "kubeminion": workers.example_user_data},
    )


def _parameters(spec: ClusterSpec) -> dict[str, object]:
    parameters: dict[str, object] = {
        "external_network": spec.network.external_id or "",
        "affinity_policy": spec.site.affinity_policy,
    }
    if existing := spec.network.existing:
        return parameters | {"network": existing.network_id, "subnet": existing.id}
    return parameters | {
        "fixed_subnet_cidr": str(spec.node_range),
        "dns_nameservers": [str(server) for server in spec.network.dns_nameservers],
    }
