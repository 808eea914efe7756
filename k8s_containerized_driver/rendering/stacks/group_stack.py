"""Renders a new stack of a group of workers, and the update of an existing one."""

from __future__ import annotations

import datetime
import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from k8s_containerized_driver.rendering import assets
from k8s_containerized_driver.rendering.node.credentials import Authorities
from k8s_containerized_driver.rendering.node.definitions import TemplateDefinition
from k8s_containerized_driver.rendering.stacks import member_list, shards
from k8s_containerized_driver.rendering.stacks.stack import Stack
from k8s_containerized_driver.spec.cluster import ClusterSpec
from k8s_containerized_driver.spec.plan import Servers


def new(
    spec: ClusterSpec,
    definition: TemplateDefinition,
    authorities: Authorities,
    now: datetime.datetime,
    handle: str,
    servers: Servers,
    name: str,
    placement: Mapping[str, object],
) -> Stack:
    """A group's first stack makes the server group, and `placement` gives it to a later one."""
    added = _added(spec, definition, authorities, now, handle, servers, [], {})
    is_first = name == spec.worker_prefix
    policy = {"affinity_policy": spec.site.affinity_policy} if is_first else {}
    return Stack(
        name=name,
        timeout_minutes=spec.timeout_minutes,
        template=assets.render("nodegroup.yaml.j2", is_first=is_first),
        files={**added.files, **member_list.render(added.members, servers.others)},
        parameters={"placement": placement, **policy},
    )


def changed(
    spec: ClusterSpec,
    definition: TemplateDefinition,
    authorities: Authorities,
    now: datetime.datetime,
    handle: str,
    servers: Servers,
    template: Mapping[str, Any],
    files: Mapping[str, str],
) -> Stack:
    """Return the update. It copies the template and the kept members, so no server is rebuilt."""
    listed = member_list.parse(files)
    members = [each for each in listed if each.index in servers.kept]
    new_files: Mapping[str, str] = {}
    if servers.new:
        added = _added(spec, definition, authorities, now, handle, servers, listed, files)
        members, new_files = [*members, *added.members], added.files
    least = len(shards.numbers_in(files))
    return Stack(
        name=spec.worker_prefix,
        timeout_minutes=spec.timeout_minutes,
        template=json.dumps(template),
        files={**new_files, **member_list.render(members, servers.others, least)},
    )


def _added(
    spec: ClusterSpec,
    definition: TemplateDefinition,
    authorities: Authorities,
    now: datetime.datetime,
    handle: str,
    servers: Servers,
    listed: list[member_list.Member],
    files: Mapping[str, str],
) -> member_list.NewMembers:
    node = (spec, definition, authorities.kubernetes, servers.new, now)
    added = member_list.new_members(*node, listed, files, servers.kept, handle, servers.others)
    if servers.for_autoscaler:
        return replace(added, members=tuple(replace(each, shard=0) for each in added.members))
    return added
