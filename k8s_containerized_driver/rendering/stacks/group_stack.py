"""Renders the stack of a new worker node group, and the update of an existing one."""

from __future__ import annotations

import datetime
import json
from collections.abc import Mapping
from typing import Any

from k8s_containerized_driver.rendering import assets
from k8s_containerized_driver.rendering.node.credentials import Authorities
from k8s_containerized_driver.rendering.node.definitions import TemplateDefinition
from k8s_containerized_driver.rendering.stacks import member_list
from k8s_containerized_driver.rendering.stacks.stack import Stack
from k8s_containerized_driver.spec.cluster import ClusterSpec
from k8s_containerized_driver.spec.plan import Servers


def new(
    spec: ClusterSpec,
    definition: TemplateDefinition,
    authorities: Authorities,
    now: datetime.datetime,
    placement: Mapping[str, object],
) -> Stack:
    indexes = range(spec.workers.count)
    added = member_list.new_members(spec, definition, authorities.kubernetes, indexes, now)
    return Stack(
        name=spec.worker_prefix,
        timeout_minutes=spec.timeout_minutes,
        template=assets.render("nodegroup.yaml.j2"),
        files={**added.files, member_list.FILE: member_list.render(added.members)},
        parameters={"placement": placement, "affinity_policy": spec.site.affinity_policy},
    )


def changed(
    spec: ClusterSpec,
    definition: TemplateDefinition,
    authorities: Authorities,
    now: datetime.datetime,
    servers: Servers,
    template: Mapping[str, Any],
    files: Mapping[str, str],
) -> Stack:
    """Return the update. It copies the template and the kept members, so no server is rebuilt."""
    listed = member_list.parse(files[member_list.FILE])
    members = [each for each in listed if each.index in servers.kept]
    new_files: Mapping[str, str] = {}
    if servers.new:
        added = member_list.new_members(
            spec, definition, authorities.kubernetes, servers.new, now, listed, files, servers.kept
        )
        members, new_files = [*members, *added.members], added.files
    return Stack(
        name=spec.worker_prefix,
        timeout_minutes=spec.timeout_minutes,
        template=json.dumps(template),
        files={**new_files, member_list.FILE: member_list.render(members)},
    )
