"""The quota usage of the rendered stacks. docs/quotas.rst shows the same figures as a table."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from k8s_containerized_driver.rendering.stacks import firewall
from k8s_containerized_driver.spec.cluster import ClusterSpec
from k8s_containerized_driver.spec.quotas import Flavor

# Neutron adds an IPv4 and an IPv6 egress rule to every new security group.
EGRESS_RULES = 2


def of_cluster(spec: ClusterSpec, flavors: Mapping[str, Flavor]) -> Counter[str]:
    """Return a new cluster's needs. Cores and RAM count only for the flavors that are given."""
    masters, labels = spec.masters.count, spec.labels
    groups = firewall.groups(spec).values()
    needs = _masters(spec, range(masters), flavors)
    needs += Counter(
        server_groups=2,
        security_groups=len(groups),
        security_group_rules=sum(EGRESS_RULES + len(rules) for rules in groups),
    )
    if not spec.network.existing:
        needs += Counter(networks=1, subnets=1, routers=1, ports=1)
    if spec.load_balancer:
        needs += Counter(load_balancers=1, listeners=1, pools=1, health_monitors=1)
        needs += Counter(ports=1, floating_ips=int(spec.api_has_floating_ip))
    needs += _workers(spec, spec.workers.count, flavors)
    sizes = (labels.boot_volume_size, labels.etcd_volume_size)
    return needs + _largest(spec, max(masters, spec.workers.count), max(sizes))


def of_group(spec: ClusterSpec, flavors: Mapping[str, Flavor]) -> Counter[str]:
    """Return a new node group's needs."""
    return of_workers(spec, spec.workers.count, flavors) + Counter(server_groups=1)


def of_workers(spec: ClusterSpec, count: int, flavors: Mapping[str, Flavor]) -> Counter[str]:
    """Return the needs of that many more workers in a group."""
    volume = spec.labels.boot_volume_size if count else 0
    return _workers(spec, count, flavors) + _largest(spec, count, volume)


def of_masters(spec: ClusterSpec, indexes: range, flavors: Mapping[str, Flavor]) -> Counter[str]:
    """Return the needs of more masters in a running cluster."""
    volume = max(spec.labels.boot_volume_size, spec.labels.etcd_volume_size)
    return _masters(spec, indexes, flavors) + _largest(spec, len(indexes), volume)


def _masters(spec: ClusterSpec, indexes: range, flavors: Mapping[str, Flavor]) -> Counter[str]:
    count, labels = len(indexes), spec.labels
    needs = _servers(spec, count, flavors.get(spec.masters.flavor))
    needs += _volumes(count, labels.etcd_volume_size, labels.etcd_volume_type)
    floating_ips = sum(map(spec.master_has_floating_ip, indexes))
    return needs + Counter(floating_ips=floating_ips, members=count * spec.load_balancer)


def _workers(spec: ClusterSpec, count: int, flavors: Mapping[str, Flavor]) -> Counter[str]:
    needs = _servers(spec, count, flavors.get(spec.workers.flavor))
    return needs + Counter(
        floating_ips=count * spec.network.floating_ips,
        ports=count * len(spec.labels.extra_networks),
    )


def _servers(spec: ClusterSpec, count: int, flavor: Flavor | None) -> Counter[str]:
    needs = Counter(instances=count, ports=count)
    if flavor:
        needs += Counter(cores=count * flavor.cores, ram=count * flavor.ram)
    return needs + _volumes(count, spec.labels.boot_volume_size, spec.labels.boot_volume_type)


def _volumes(count: int, size: int, volume_type: str | None) -> Counter[str]:
    needs = Counter(volumes=count, gigabytes=count * size) if size else Counter()
    of_type = {f"{name}_{volume_type}": need for name, need in needs.items() if volume_type}
    return needs + Counter(of_type)


def _largest(spec: ClusterSpec, group_size: int, volume_size: int) -> Counter[str]:
    """Return the needs for the two quotas that limit a single server group or volume."""
    members = 0 if spec.site.has_soft_affinity else group_size
    return Counter(server_group_members=members, per_volume_gigabytes=volume_size)
