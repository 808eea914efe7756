"""Stacks with fewer resources than any driver needs, to measure Heat's own minimum cost."""

import json
import time

from k8s_containerized_driver.rendering.stacks.member_list import LANES
from lab.bench import cloud, heat_load
from lab.bench.cloud import Resource, resource


def create(workers: int, report: bool) -> heat_load.Cost:
    """Create a nested stack for each worker, as the cluster-autoscaler needs, and no master."""
    resources = {
        "network": resource("OS::Neutron::Net"),
        "subnet": resource(
            "OS::Neutron::Subnet", network={"get_resource": "network"}, cidr="10.0.0.0/22"
        ),
        "workers": resource("workers.yaml", "subnet", network={"get_resource": "network"}),
    }
    lanes = {"start": resource("OS::Heat::None")}
    for index in range(workers):
        after = str(index - LANES) if index >= LANES else "start"
        lanes[str(index)] = resource("worker.yaml", after, network={"get_param": "network"})
    files = {"workers.yaml": _nested(lanes), "worker.yaml": _nested(_worker(report))}
    signaller = heat_load.Signaller(("wait",), {"status": "SUCCESS"}, "handle")
    template = {"heat_template_version": "wallaby", "resources": resources}
    start, cpu = time.monotonic(), cloud.heat_cpu_seconds()
    with cloud.stack("floor", template, files=files) as made:
        cloud.wait("the stack", lambda: cloud.stack_is_complete(made), signaller)
        return heat_load.Cost.since(start, cpu, made)


def _worker(report: bool) -> dict[str, Resource]:
    """Return a worker's resources. With `report`, add a wait condition and signal credentials."""
    login = {"user_data_format": "SOFTWARE_CONFIG", "software_config_transport": "POLL_SERVER_HEAT"}
    found = {
        "port": resource("OS::Neutron::Port", network={"get_param": "network"}),
        "server": resource(
            "OS::Nova::Server",
            image=cloud.image_id("silent"),
            flavor="m1.small",
            networks=[{"port": {"get_resource": "port"}}],
            **(login if report else {"user_data_format": "RAW"}),
        ),
    }
    if report:
        found["handle"] = resource(
            "OS::Heat::WaitConditionHandle", "port", signal_transport="HEAT_SIGNAL"
        )
        found["wait"] = resource(
            "OS::Heat::WaitCondition", "server", handle={"get_resource": "handle"}, timeout=3600
        )
    return found


def _nested(resources: dict[str, Resource]) -> str:
    parameters = {"network": {"type": "string"}}
    return json.dumps(
        {"heat_template_version": "wallaby", "parameters": parameters, "resources": resources}
    )
