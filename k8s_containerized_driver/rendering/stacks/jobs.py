"""A job: steps for servers that are running, as the Heat resources that carry and await it."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from k8s_containerized_driver.rendering import assets

GROUP = "k8s-containerized"
# A deployment is named JOB_on_NODE, so that a timeout can be traced to a node.
ON = "_on_"
# After its deadline a node may still have to undo its work, and then to say so.
GRACE_SECONDS = {False: 60, True: 420}

Resources = dict[str, object]


@dataclass(frozen=True)
class Job:
    name: str
    # The name of a resource from `config`.
    config: str
    # Each node's server, by its name.
    servers: Mapping[str, str]
    steps: Sequence[str]
    seconds: int
    after: Sequence[str] = ()
    # Run if a step fails.
    undo: Sequence[str] = ()
    # Whether one node's report is enough.
    any_one: bool = False
    # Added to the bundle's.
    settings: Mapping[str, object] = field(default_factory=dict)
    # Each is the data of a wait condition, or a Heat function that gives it.
    masters_reports: Sequence[object] = ()
    # How long Heat waits for the reports, if not for as long as the job may take.
    wait_seconds: int | None = None

    @property
    def timeout(self) -> int:
        return self.wait_seconds or self.seconds + GRACE_SECONDS[bool(self.undo)]

    def resources(self) -> Resources:
        """A deployment has no timeout, so a wait condition with the job's name does the waiting."""
        handle = f"{self.name}_handle"
        fields = ("steps", "undo", "seconds", "settings")
        inputs = {
            # As text, or Heat would take a node label called `repeat` for its function.
            "job": json.dumps({name: getattr(self, name) for name in fields}),
            "handle": {"get_attr": [handle, "signal"]},
            "masters_reports": {"list_join": ["", [list(self.masters_reports)]]},
        }
        found: Resources = {
            handle: {
                "type": "OS::Heat::WaitConditionHandle",
                "depends_on": [self.config, *self.after],
                "properties": {"signal_transport": "HEAT_SIGNAL"},
            },
            self.name: {
                "type": "OS::Heat::WaitCondition",
                "properties": {
                    "handle": {"get_resource": handle},
                    "count": 1 if self.any_one else len(self.servers),
                    "timeout": self.timeout,
                },
            },
        }
        for node, server in self.servers.items():
            found[f"{self.name}{ON}{node}"] = {
                "type": "OS::Heat::SoftwareDeployment",
                "properties": {
                    "config": {"get_resource": self.config},
                    "server": server,
                    "input_values": inputs,
                    "signal_transport": "NO_SIGNAL",
                    "actions": ["CREATE"],
                },
            }
        return found


def config(bundle_file: str) -> dict[str, object]:
    inputs: list[object] = [{"name": name} for name in ("job", "handle", "masters_reports")]
    return {
        "type": "OS::Heat::SoftwareConfig",
        "properties": {
            "group": GROUP,
            "config": assets.fragment("bin/start-job"),
            "inputs": [*inputs, {"name": "bundle", "default": {"get_file": bundle_file}}],
        },
    }
