"""A worker that is one OS::Nova::Server, with its port inline. It costs Heat the least.

Heat parses the whole list of workers again for each one, so a worker's definition is kept small:
its user data is in files, and the parent stack works out what all workers share.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from k8s_containerized_driver.rendering.node import definitions
from k8s_containerized_driver.rendering.node.definitions import Seed
from k8s_containerized_driver.rendering.stacks import gate
from k8s_containerized_driver.rendering.stacks.node_template import NodeTemplate
from k8s_containerized_driver.spec.cluster import ClusterSpec

TYPE = "OS::Nova::Server"
# Heat names the port after the server's resource, whose name is the worker's index.
PORT_NAME = re.compile(r"\d+-port-0")
# The names in node.json of a worker's own values, by the names of its properties.
OWN_VALUES = {
    "name": "NODE_NAME",
    "issued_at": "ISSUED_AT",
    "report_by": "REPORT_BY",
    "zone_label": "ZONE",
    "handle": "HANDLE",
}


def is_enough(spec: ClusterSpec) -> bool:
    """The autoscaler takes every resource beside the servers for a node, so those need a stack."""
    labels = spec.labels
    return not (spec.network.floating_ips or labels.boot_volume_size or labels.extra_networks)


def shared(addresses: object) -> dict[str, object]:
    """Return the parameter `shared` of a shard, as functions of the parent stack."""
    stack = {"list_join": ["/", [{"get_param": "OS::stack_name"}, {"get_param": "OS::stack_id"}]]}
    values = {"map_merge": [addresses, {"STACK": stack}]}
    openings = {each.name: each.opening(values) for each in definitions.DEFINITIONS.values()}
    return {"stack": stack, **openings}


def files(node: NodeTemplate, stem: str) -> dict[str, str]:
    """Return the start of the user data, which workers with the same settings share."""
    seed = Seed(node.bundle, "", "{}", list(node.spec.ssh_keys))
    return {f"{stem}.start": node.definition.parts(seed)[0]}


def own_file(node: NodeTemplate, properties: Mapping[str, object], credentials: str) -> str:
    """Return the end of a worker's user data. `properties` are those of a nested worker."""
    values = {key: properties[name] for name, key in OWN_VALUES.items() if name in properties}
    return node.definition.parts(Seed("", credentials, json.dumps(values), []))[1]


def properties(
    node: NodeTemplate, given: Mapping[str, Any], stem: str, own_file_name: str
) -> dict[str, object]:
    """Return the server's properties. `given` are those of a nested worker."""
    groups: object = {"get_param": ["placement", "security_groups"]}
    if extra := node.spec.looked_up.security_groups:
        groups = {"list_concat_unique": [groups, list(extra)]}
    user_data = [
        {"get_file": f"{stem}.start"},
        {"get_param": ["shared", node.definition.name]},
        {"get_file": own_file_name},
    ]
    found: dict[str, object] = {
        "name": given["name"],
        "image": gate.behind(given["image"]),
        "flavor": gate.behind(given["flavor"]),
        "networks": [{"subnet": gate.behind({"get_param": ["placement", "subnet"]})}],
        "security_groups": groups,
        "user_data_format": "SOFTWARE_CONFIG",
        "software_config_transport": "POLL_SERVER_HEAT",
        "user_data_update_policy": "IGNORE",
        "user_data": {"list_join": ["", user_data]},
    }
    if "zone" in given:
        found["availability_zone"] = given["zone"]
    if node.spec.has_config_drives:
        found["config_drive"] = True
    if given.get("in_server_group", True):
        found["scheduler_hints"] = {"group": {"get_param": ["placement", "server_group"]}}
    return found
