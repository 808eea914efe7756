"""The masters in a cluster's stack: those of a new cluster, and those that a resize changes."""

from __future__ import annotations

import copy
import datetime
import itertools
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import yaml

from k8s_containerized_driver.rendering import archive, assets
from k8s_containerized_driver.rendering.node import credentials, roles
from k8s_containerized_driver.rendering.node.credentials import Authorities
from k8s_containerized_driver.rendering.node.definitions import TemplateDefinition
from k8s_containerized_driver.rendering.stacks import ports
from k8s_containerized_driver.rendering.stacks.node_template import NodeTemplate
from k8s_containerized_driver.rendering.stacks.stack import Stack
from k8s_containerized_driver.spec import names
from k8s_containerized_driver.spec.cluster import ClusterSpec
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


def network_terms(spec: ClusterSpec) -> dict[str, Any]:
    """Return how the cluster's template refers to its network, for the Jinja templates."""
    function = "get_param" if spec.network.existing else "get_resource"
    return {
        "network": {function: "network"},
        "subnet": {function: "subnet"},
        # Nodes must be able to call Heat as soon as they boot.
        "routed": [] if spec.network.existing else ["router_interface"],
    }


def new_masters(node: NodeTemplate, stem: str, port_by_index: Mapping[int, int]) -> list[Master]:
    spec = node.spec
    return [
        Master(
            index,
            port,
            f"{stem}.yaml",
            node.properties(names.master(spec.prefix, index), spec.masters, position),
            _address(spec, port),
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
) -> Stack:
    """Return the update.

    The masters' addresses are in every server's user data, whose update policy is IGNORE. So only
    new servers get the new list from Heat, and no server is rebuilt.
    """
    template = copy.deepcopy(dict(before))
    resources = template["resources"]
    kept = {index: _port_of(resources, index) for index in masters.kept}
    _remove_others(spec, resources, kept, masters)

    added = {index: index for index in masters.new}
    if added and spec.api_is_on_a_master_port and 0 not in kept.values():
        added[masters.new.start] = 0
    port_by_index = kept | added
    addresses = resources["addresses"]["properties"]
    addresses["value"] = {"API_ADDRESS": addresses["value"]["API_ADDRESS"]} | {
        f"MASTER_{position}": _address(spec, port)
        for position, port in enumerate(port_by_index.values())
    }
    files: dict[str, str] = {}
    if added:
        node = joining(spec, definition, authorities, now)
        in_use = {each["type"] for each in resources.values()}
        stems = (f"kubemaster-{number}" for number in itertools.count(1))
        stem = next(each for each in stems if f"{each}.yaml" not in in_use)
        files = node.files(TEMPLATE, stem)
        for master in new_masters(node, stem, added):
            resources |= _resources_of(spec, master)

    template["outputs"]["masters"]["value"] = {
        str(index): _output(resources, index, port) for index, port in port_by_index.items()
    }
    return Stack(spec.prefix, spec.timeout_minutes, json.dumps(template), files)


def joining(
    spec: ClusterSpec,
    definition: TemplateDefinition,
    authorities: Authorities,
    now: datetime.datetime,
) -> NodeTemplate:
    """Return the template of masters that join a cluster, if Nova can take its user data."""
    ca_certificate = authorities.kubernetes.certificate
    node = NodeTemplate.of(spec, definition, roles.MASTER, ca_certificate, now, roles.JOINING)
    secrets = archive.pack(credentials.for_masters(authorities), private=True)
    node.example_user_data(spec.master_names[-1], secrets)
    return node


def images(template: Mapping[str, Any], indexes: Sequence[int]) -> dict[str, str]:
    """Return the name of one of these masters for each image that they were made from."""
    listed = (template["resources"].get(f"{SERVER}{index}") for index in indexes)
    return {each["properties"]["image"]: each["properties"]["name"] for each in listed if each}


def _remove_others(
    spec: ClusterSpec, resources: Resources, kept: Mapping[int, int], masters: Masters
) -> None:
    """Remove every resource of the masters that are not `kept`, except the API's address."""
    serving = {index: kept[index] for index in masters.serving}
    kept_ports = {*kept.values(), *([0] if spec.api_is_on_a_master_port else [])}
    wanted = {f"{SERVER}{index}" for index in kept} | {f"{PORT}{port}" for port in kept_ports}
    wanted |= {f"{POOL_MEMBER}{port}" for port in serving.values()}
    if spec.api_has_floating_ip and not spec.load_balancer:
        api = resources[f"{FLOATING_IP}0"]
        _move_api_address(resources, serving)
        if masters.is_final:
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


def _floating_ip_on(resources: Resources, port: int) -> str | None:
    target = {"get_resource": f"{PORT}{port}"}
    found = (
        n for n, each in resources.items() if each.get("properties", {}).get("port_id") == target
    )
    return next(found, None)


def _address(spec: ClusterSpec, port: int) -> dict[str, object]:
    return ports.address(f"{PORT}{port}", network_terms(spec)["subnet"])
