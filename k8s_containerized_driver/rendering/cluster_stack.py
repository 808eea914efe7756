"""The stack that a new cluster is made from."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from dataclasses import dataclass, field

from k8s_containerized_driver.rendering import (
    archive,
    assets,
    bundle,
    credentials,
    firewall,
    minions,
    roles,
)
from k8s_containerized_driver.rendering.birth import Birth
from k8s_containerized_driver.rendering.definitions import TemplateDefinition
from k8s_containerized_driver.spec import labels
from k8s_containerized_driver.spec.cluster import ClusterSpec


@dataclass(frozen=True)
class Stack:
    name: str
    timeout_minutes: int
    template: str = field(repr=False)
    files: Mapping[str, str] = field(repr=False)
    parameters: Mapping[str, object] = field(repr=False)
    # By role, for people to read.
    example_user_data: Mapping[str, str] = field(repr=False, default_factory=dict)


def render(
    spec: ClusterSpec,
    definition: TemplateDefinition,
    authorities: credentials.Authorities,
    now: datetime.datetime,
) -> Stack:
    masters = Birth.of(spec, definition, roles.MASTER, authorities.kubernetes.certificate, now)
    secrets = archive.pack(credentials.for_masters(authorities), private=True)
    master_example = masters.example_user_data(spec.master_names[0], secrets)
    workers = minions.bear(spec, definition, authorities.kubernetes, range(spec.workers.count), now)
    template = assets.render(
        "kubecluster.yaml.j2",
        spec=spec,
        security_groups=firewall.groups(spec),
        masters=[masters.properties(name, spec.masters) for name in spec.master_names],
    )
    files = {
        **masters.files("kubemaster.yaml.j2", "kubemaster"),
        **workers.files,
        minions.FILE: minions.render(workers.members),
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
    fixed = {
        name: labels.spell(name, getattr(spec.labels, name))
        for name, declared in labels.DECLARED.items()
        if declared.fixed
    }
    parameters: dict[str, object] = {
        "format_version": bundle.FORMAT_VERSION,
        "fixed_labels": fixed,
        "warnings": " ".join(spec.warnings),
        "external_network": spec.network.external_id or "",
        "affinity_policy": spec.site.affinity_policy,
    }
    if existing := spec.network.existing:
        return parameters | {"network": existing.network_id, "subnet": existing.id}
    return parameters | {
        "fixed_subnet_cidr": str(spec.node_range),
        "dns_nameservers": [str(server) for server in spec.network.dns_nameservers],
    }
