"""The files of a support bundle. Each holds chosen fields, so that no new field can leak a secret.

Left out on purpose: stacks' templates, files and parameters; servers' user data; and pods'
definitions and logs.
"""

from __future__ import annotations

import contextlib
import dataclasses
import json
import re
import shlex
from collections.abc import Iterator, Mapping
from importlib import metadata
from typing import Any

from k8s_containerized_driver.clients import magnum_api, reasons, reports
from k8s_containerized_driver.clients.cloud import Cloud
from k8s_containerized_driver.clients.heat import Heat, StackState
from k8s_containerized_driver.clients.magnum_api import Cluster
from k8s_containerized_driver.clients.stacks import Stacks
from k8s_containerized_driver.coordination import store
from k8s_containerized_driver.errors import DriverError
from k8s_containerized_driver.spec import names
from k8s_containerized_driver.status import health

ROW_FIELDS = (
    *("uuid", "name", "project_id", "status", "status_reason", "created_at", "updated_at"),
    *("health_status", "health_status_reason", "coe_version", "api_address", "stack_id"),
    *("role", "node_count", "node_addresses", "flavor_id", "image_id", "version"),
)
# The fields to keep of each object, beside its name, by the path that lists the objects.
OBJECTS = {
    "nodes": ("/api/v1/nodes", ("spec", "status.conditions", "status.nodeInfo")),
    "pods": (
        "/api/v1/namespaces/kube-system/pods",
        ("spec.nodeName", "status.phase", "status.conditions", "status.containerStatuses"),
    ),
    "events": (
        "/api/v1/namespaces/kube-system/events",
        ("lastTimestamp", "type", "reason", "count", "message"),
    ),
}
CONSOLE_LINES = 2000

Files = Iterator[tuple[str, object]]


def collect(cluster: Cluster) -> tuple[dict[str, str], list[str]]:
    """Return the files, and what could not be read. One source's failure does not stop another."""
    files, problems = {}, []
    for source in (_magnum, _heat, _nova, _kubernetes):
        try:
            for name, content in source(cluster):
                files[name] = _text(content)
        except DriverError as error:
            problems.append(f"The bundle lacks some of {source.__name__[1:]}/. {error}")
    return files | {"problems.txt": _text("\n".join(problems))}, problems


def _magnum(cluster: Cluster) -> Files:
    yield (
        "magnum/versions.json",
        {name: metadata.version(name) for name in ("magnum", "k8s-containerized-driver")},
    )
    rows = [
        {name: row[name] for name in ROW_FIELDS if name in row}
        for row in (cluster, *cluster.nodegroups)
    ]
    yield "magnum/cluster.json", {"cluster": rows[0], "nodegroups": rows[1:]}
    with store.transaction(cluster.uuid) as stored:
        requests = stored.queue.requests
    yield "magnum/requests.json", list(map(dataclasses.asdict, requests))


def _heat(cluster: Cluster) -> Files:
    heat, stacks = _stacks(cluster)
    for stack in stacks.by_name.values():
        yield f"heat/{stack.name}.json", _of_stack(heat, stack)
    record = dataclasses.asdict(stacks.record)
    for group in record["groups"].values():
        settings = group["settings"]
        for labels in (settings["labels"], settings["effective_labels"], group["own_labels"]):
            for name in (each for each in labels if each.endswith("_options")):
                labels[name] = without_values(labels[name])
    yield "heat/record.json", record


def without_values(flags: str) -> str:
    """Return the flags of a *_options label with only their names. Any value may be a secret."""
    words = (re.match(r"(--[a-z0-9-]+|-v)(=|$)", word) for word in shlex.split(flags))
    return " ".join(f"{w[0]}{'[hidden]' if w[2] else ''}" if w else "[hidden]" for w in words)


def _of_stack(heat: Heat, stack: StackState) -> dict[str, object]:
    """Describe a stack, and the stacks nested in it that are not complete."""
    resources = heat.resources(stack)
    unfinished = (r.nested_stack_id for r in resources if not r.status.endswith("COMPLETE"))
    return {
        "id": stack.id,
        "status": f"{stack.action}_{stack.state}",
        "reason": stack.reason,
        "since": stack.since,
        "format": stack.parameters.get("format_version"),
        "revisions": stack.revisions,
        "resources": list(map(dataclasses.asdict, resources)),
        "events": list(map(dataclasses.asdict, heat.events(stack.path, None))),
        "nested": [_of_stack(heat, s) for s in map(heat.get, filter(None, unfinished)) if s],
    }


def _nova(cluster: Cluster) -> Files:
    heat, stacks = _stacks(cluster)
    nova = Cloud(magnum_api.service_session()).nova
    own = {each.name: each for group in stacks.groups for each in stacks.all_of_group(group.uuid)}
    found = (reports.boots(heat, stack).items() for stack in own.values())
    boots = {name: boot.steps for each in found for name, boot in each if boot}
    for prefix in dict.fromkeys(map(names.first_stack, own)):
        for server in nova.servers_named(f"{prefix}-", cluster.project_id):
            yield f"nova/{server['id']}.json", {**server, "first_boot": boots.get(server["name"])}
            # A server that is off, or was never built, has no console.
            with contextlib.suppress(DriverError):
                yield f"nova/{server['id']}.log", nova.console(server["id"], CONSOLE_LINES)


def _kubernetes(cluster: Cluster) -> Files:
    api, readiness = health.connect(magnum_api.service_context(), cluster)
    yield "kubernetes/readyz.txt", readiness
    for name, (path, fields) in OBJECTS.items():
        items = api.document(path)["items"]
        chosen = [
            {field: _at(each, field) for field in ("metadata.name", *fields)} for each in items
        ]
        yield f"kubernetes/{name}.json", chosen


def _stacks(cluster: Cluster) -> tuple[Heat, Stacks]:
    heat = magnum_api.heat(magnum_api.service_session())
    return heat, Stacks.read(heat, cluster, cluster.nodegroups, magnum_api.label_defaults())


def _at(item: Any, path: str) -> object:
    for key in path.split("."):
        item = (item or {}).get(key)
    return item


def _text(content: object) -> str:
    hidden = _hidden(content)
    return hidden if isinstance(hidden, str) else json.dumps(hidden, indent=1, default=str)


def _hidden(value: object) -> object:
    if isinstance(value, Mapping):
        return {key: _hidden(each) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return list(map(_hidden, value))
    return reasons.SECRETS.sub("[hidden]", value) if isinstance(value, str) else value
