"""Measures the time from the first power-on until one master and two workers are ready."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lab import catalog, layout
from lab.bench import cloud
from lab.bench.cloud import resource
from lab.build import images
from lab.machines import record
from lab.processes import LabError, wait_for

NODES = 3
# Each node prints this text on its console once it is Ready and has reached the DNS Service.
READY = ": ready after "
FAILED = " failed at "
SCRIPT = Path(__file__).with_name("kubeadm-node.sh")


@contextmanager
def ours() -> Iterator[tuple[float, cloud.Cluster, record.Record]]:
    """Create a cluster, yield its boot time, itself and one worker, and then delete it."""
    labels = {"master_lb_floating_ip_enabled": "true"}
    with cloud.cluster("node", NODES - 1, labels=labels) as cluster:
        seconds = _watch_consoles()
        cluster.settle(NODES - 1)
        worker = next(each for each in record.everyone() if each.name.endswith("-node-0"))
        yield seconds, cluster, worker


def kubeadm() -> float:
    with cloud.stack("kubeadm", _template()):
        return _watch_consoles()


def _watch_consoles() -> float:
    powered_on: list[float] = []

    def all_are_ready() -> bool:
        logs = [each.console_log for each in record.everyone() if each.console_log.exists()]
        if logs and not powered_on:
            powered_on.append(time.monotonic())
        texts = {log: log.read_text(errors="replace") for log in logs}
        if failed := [log for log, text in texts.items() if FAILED in text]:
            raise LabError(f"A node failed: see {failed[0]}")
        return sum(READY in text for text in texts.values()) == NODES

    wait_for("the nodes to be ready", all_are_ready, 600)
    return time.monotonic() - powered_on[0]


def _template() -> dict[str, object]:
    network, subnet = {"get_resource": "network"}, {"get_resource": "subnet"}
    resources = {
        "network": resource("OS::Neutron::Net"),
        "subnet": resource(
            "OS::Neutron::Subnet",
            network=network,
            cidr="10.0.0.0/24",
            dns_nameservers=[layout.CLOUD_ADDRESS],
        ),
        "router": resource("OS::Neutron::Router", external_gateway_info={"network": "public"}),
        "route": resource(
            "OS::Neutron::RouterInterface", router={"get_resource": "router"}, subnet=subnet
        ),
    }
    tags = images.tag_labels()
    values = {
        "REGISTRY": catalog.registry(),
        "KUBE_TAG": images.KUBE_TAG,
        **{f"{name.upper()}_TAG": tags[f"{name}_tag"] for name in ("etcd", "coredns", "pause")},
        "MASTER": "10.0.0.10",
    }
    for number in range(NODES):
        own = values | {"ADDRESS": f"10.0.0.{10 + number}"}
        settings = "".join(f"{name}={value}\n" for name, value in own.items())
        fixed_ips = [{"subnet": subnet, "ip_address": own["ADDRESS"]}]
        resources[f"port_{number}"] = resource(
            "OS::Neutron::Port", network=network, fixed_ips=fixed_ips
        )
        resources[f"server_{number}"] = resource(
            "OS::Nova::Server",
            "route",
            name=f"kubeadm-{number}",
            image="node-kubeadm",
            flavor="m1.small",
            networks=[{"port": {"get_resource": f"port_{number}"}}],
            user_data_format="RAW",
            user_data=f"#!/bin/bash\n{settings}{SCRIPT.read_text()}",
        )
    return {"heat_template_version": "wallaby", "resources": resources}
