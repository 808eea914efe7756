"""The masters in a cluster's stack: those of a new cluster, and those that a resize changes."""

from __future__ import annotations

import copy
import datetime
import itertools
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any

import yaml

from k8s_containerized_driver.rendering import archive, assets
from k8s_containerized_driver.rendering.node import credentials, later_secrets, roles
from k8s_containerized_driver.rendering.node.credentials import Authorities
from k8s_containerized_driver.rendering.node.definitions import TemplateDefinition
from k8s_containerized_driver.rendering.stacks import ports, zones
from k8s_containerized_driver.rendering.stacks.node_template import NodeTemplate
from k8s_containerized_driver.rendering.stacks.stack import Stack
from k8s_containerized_driver.spec import names
from k8s_containerized_driver.spec.cluster import ClusterSpec
from k8s_containerized_driver.spec.membership import Build
from k8s_containerized_driver.spec.plan import Masters

TEMPLATE = "kubemaster.yaml.j2"
SERVER, PORT = "kube_master_", "master_port_"
FLOATING_IP, POOL_MEMBER = "master_floating_ip_", "api_member_"

Resources = dict[str, Any]


@dataclass(frozen=True)
class Master:
    index: int
    # The number of its port. That is its index, unless it has taken over the API's address.
    port: int
    template: str
    properties: Mapping[str, object]
    address: Mapping[str, object]
    # The name of the resource that is its floating IP.
    floating_ip: str | None


def network_terms(spec: ClusterSpec) -> dict[str, Any]:
    """Return how the cluster's template refers to its network, for the Jinja templates."""
    function = "get_param" if spec.network.existing else "get_resource"
    return {
        "network": {function: "network"},
        "subnet": {function: "subnet"},
        # Nodes must be able to call Heat as soon as they boot.
        "routed": [] if spec.network.existing else ["router_interface"],
    }


def new_masters(
    node: NodeTemplate,
    stem: str,
    port_by_index: Mapping[int, int],
    existing: Mapping[int, Mapping[str, object]] = MappingProxyType({}),
) -> list[Master]:
    spec = node.spec
    zone = zones.for_new_nodes(spec, spec.masters, existing)
    return [
        Master(
            index,
            port,
            f"{stem}.yaml",
            node.properties(names.master(spec.prefix, index), spec.masters, position) | next(zone),
            _address(spec, port),
            f"{FLOATING_IP}{port}" if spec.master_has_floating_ip(port) else None,
        )
        for position, (index, port) in enumerate(port_by_index.items())
    ]


def changed(
    spec: ClusterSpec,
    definition: TemplateDefinition,
    authorities: Authorities,
    now: datetime.datetime,
    masters: Masters,
    before: Mapping[str, Any],
    secrets: Mapping[str, str],
) -> Stack:
    """Return the update. `secrets` are those that jobs have brought since the create.

    The masters' addresses are in every server's user data, whose update policy is IGNORE. So only
    new servers get the new list from Heat, and no server is rebuilt.
    """
    template = copy.deepcopy(dict(before))
    resources = template["resources"]
    kept = {index: _port_of(resources, index) for index in masters.kept}
    added = {index: index for index in masters.new}
    if added and spec.api_is_on_a_master_port and 0 not in kept.values():
        added[masters.new.start] = 0
    elif masters.recovers:
        # The workers know the old master's address, so they find the new one at once.
        added[masters.new.start] = _first_port(resources)
    if masters.recovers:
        _remove_others(spec, resources, added, added, masters.is_final)
    else:
        serving = {index: kept[index] for index in masters.serving}
        _remove_others(spec, resources, kept, serving, masters.is_final)
    port_by_index = kept | added
    addresses = resources["addresses"]["properties"]
    addresses["value"] = {"API_ADDRESS": addresses["value"]["API_ADDRESS"]} | {
        f"MASTER_{position}": _address(spec, port)
        for position, port in enumerate(port_by_index.values())
    }
    files: dict[str, str] = {}
    if added:
        steps = roles.RECOVERING if masters.recovers else roles.JOINING
        node = joining(spec, definition, authorities, now, steps, secrets)
        in_use = {each["type"] for each in resources.values()}
        stems = (f"kubemaster-{number}" for number in itertools.count(1))
        stem = next(each for each in stems if f"{each}.yaml" not in in_use)
        files = node.files(TEMPLATE, stem)
        staying = {index: resources[f"{SERVER}{index}"]["properties"] for index in kept}
        for master in new_masters(node, stem, added, staying):
            is_new_port = f"{PORT}{master.port}" not in resources
            own = master.floating_ip if is_new_port else _floating_ip_on(resources, master.port)
            resources |= _resources_of(spec, replace(master, floating_ip=own))

    template["outputs"]["masters"]["value"] = {
        str(index): _output(resources, index, port) for index, port in port_by_index.items()
    }
    return Stack(spec.prefix, spec.timeout_minutes, json.dumps(template), files)


def joining(
    spec: ClusterSpec,
    definition: TemplateDefinition,
    authorities: Authorities,
    now: datetime.datetime,
    steps: Sequence[str] = roles.JOINING,
    secrets: Mapping[str, str] = MappingProxyType({}),
) -> NodeTemplate:
    """Return the template of masters that join a cluster, if Nova can take its user data."""
    ca_certificate = authorities.kubernetes.certificate
    sealed = later_secrets.seal(secrets)
    node = NodeTemplate.of(spec, definition, roles.MASTER, ca_certificate, now, steps, sealed)
    example = archive.pack(credentials.for_masters(authorities), private=True)
    node.example_user_data(spec.master_names[-1], example)
    return node


def builds(template: Mapping[str, Any]) -> dict[int, Build]:
    """Return what each master was made from, by its index."""
    return {
        int(name.removeprefix(SERVER)): Build(r["properties"]["image"], r["properties"]["flavor"])
        for name, r in template["resources"].items()
        if name.startswith(SERVER)
    }


def _remove_others(
    spec: ClusterSpec,
    resources: Resources,
    kept: Mapping[int, int],
    serving: Mapping[int, int],
    is_final: bool,
) -> None:
    """Remove all other masters' resources, except the API's address. The maps give the ports."""
    kept_ports = {*kept.values(), *([0] if spec.api_is_on_a_master_port else [])}
    wanted = {f"{SERVER}{index}" for index in kept} | {f"{PORT}{port}" for port in kept_ports}
    wanted |= {f"{POOL_MEMBER}{port}" for port in serving.values()}
    if spec.api_has_floating_ip and not spec.load_balancer:
        api = resources[f"{FLOATING_IP}0"]
        _move_api_address(resources, serving)
        if is_final:
            api["depends_on"] = network_terms(spec)["routed"]
        wanted |= set(api["depends_on"])
    wanted |= {name for port in kept_ports if (name := _floating_ip_on(resources, port))}
    own = {name for name in resources if name.startswith((SERVER, PORT, FLOATING_IP, POOL_MEMBER))}
    for name in own - wanted:
        del resources[name]
    for port in serving.values():
        if member := resources.get(f"{POOL_MEMBER}{port}"):
            member["depends_on"] = "api_monitor"


def _move_api_address(resources: Resources, serving: Mapping[int, int]) -> None:
    """Put the API's floating IP on one of these masters.

    A port has room for one floating IP, and Heat deletes resources last. So that master's own
    floating IP is only unbound, and the API's depends on it.
    """
    if any(_floating_ip_on(resources, port) == f"{FLOATING_IP}0" for port in serving.values()):
        return
    api, (index, port) = resources[f"{FLOATING_IP}0"], next(iter(serving.items()))
    if own := _floating_ip_on(resources, port):
        del resources[own]["properties"]["port_id"]
        api["depends_on"].append(own)
        properties = resources[f"{SERVER}{index}"]["properties"]
        properties["public_address"] = properties["address"]
    api["properties"]["port_id"] = {"get_resource": f"{PORT}{port}"}


def _resources_of(spec: ClusterSpec, master: Master) -> Resources:
    # The load balancer's monitor checks only the port, which opens before the master is ready.
    terms = network_terms(spec) | {"member_follows": f"{SERVER}{master.index}"}
    text = assets.render("master.yaml.j2", spec=spec, master=master, **terms)
    return dict(yaml.safe_load(text))


def _output(resources: Resources, index: int, port: int) -> dict[str, object]:
    parts: list[object] = [{"get_attr": [f"{SERVER}{index}", "node"]}]
    if floating_ip := _floating_ip_on(resources, port):
        parts.append({"floating_address": {"get_attr": [floating_ip, "floating_ip_address"]}})
    return {"map_merge": parts}


def _port_of(resources: Resources, index: int) -> int:
    port = resources[f"{SERVER}{index}"]["properties"]["port"]["get_resource"]
    return int(port.removeprefix(PORT))


def _first_port(resources: Resources) -> int:
    """Return the port that has the API's floating IP, or else that of the oldest master."""
    indexes = sorted(int(n.removeprefix(SERVER)) for n in resources if n.startswith(SERVER))
    ports = [_port_of(resources, index) for index in indexes]
    return next((p for p in ports if _floating_ip_on(resources, p) == f"{FLOATING_IP}0"), ports[0])


def _floating_ip_on(resources: Resources, port: int) -> str | None:
    target = {"get_resource": f"{PORT}{port}"}
    found = (
        n for n, each in resources.items() if each.get("properties", {}).get("port_id") == target
    )
    return next(found, None)


def _address(spec: ClusterSpec, port: int) -> dict[str, object]:
    return ports.address(f"{PORT}{port}", network_terms(spec)["subnet"])
