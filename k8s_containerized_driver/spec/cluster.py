"""ClusterSpec: all that rendering needs to know. One that exists has passed its checks."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv4Network

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.spec import labels_and_taints, names
from k8s_containerized_driver.spec.labels import Labels
from k8s_containerized_driver.spec.proxy import Proxy

DEFAULT_API_PORT = 6443
DEFAULT_TIMEOUT_MINUTES = 60
# The longest that a wait condition of Heat's may wait.
MAX_TIMEOUT_MINUTES = 720
# Neutron's default max_dns_nameservers. A node's resolver uses only the first three.
MAX_DNS_SERVERS = 5
API_PROXY_PORT = 6444
KEYSTONE_AUTH_PORT = 10260
DNS_DOMAIN = "cluster.local"
# The place of CoreDNS's address in the Services' range.
DNS_INDEX = 10
# Beyond this the list of members outgrows Heat's default max_template_size.
MAX_GROUP_SIZE = 250
MAX_MASTERS = 7
# Heat's default max_resources_per_stack.
RESOURCE_LIMIT = 1000
USE_GROUPS = "Put the rest in further node groups, with `openstack coe nodegroup create`."
# The network and broadcast addresses, the router's and a DHCP server's.
ADDRESSES_NOT_FOR_NODES = 4
PORTS_IN_USE = {2379, 2380, API_PROXY_PORT, *range(10248, 10261), *range(30000, 32768)}
UNUSABLE_RANGES = tuple(
    map(IPv4Network, ("0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/4"))
)


@dataclass(frozen=True)
class Subnet:
    """One that was there before the cluster."""

    id: str
    network_id: str
    cidr: IPv4Network


@dataclass(frozen=True)
class Network:
    external_id: str | None
    existing: Subnet | None
    dns_nameservers: tuple[IPv4Address, ...]
    floating_ips: bool


@dataclass(frozen=True)
class Group:
    name: str
    count: int
    image: str
    flavor: str
    role: str = "worker"
    # Only a group with a stack of its own has one here.
    uuid: str | None = None
    node_labels: Mapping[str, str] = field(default_factory=dict)
    node_taints: tuple[labels_and_taints.Taint, ...] = ()


@dataclass(frozen=True)
class Site:
    """What the operator and the cloud decide."""

    # Both as nodes reach them. Heat's has {project_id} where their own project goes.
    keystone_url: str
    heat_url: str
    insecure_registries: tuple[str, ...] = ()
    ca_bundle: str = ""
    verify_ca: bool = True
    affinity_policy: str = "soft-anti-affinity"
    proxy: Proxy | None = None
    # Of the endpoints that the cloud controllers call.
    region: str | None = None
    interface: str = "public"
    has_octavia: bool = True
    # -1 for none, as in Heat.
    resource_limit: int = RESOURCE_LIMIT

    @property
    def has_soft_affinity(self) -> bool:
        return self.affinity_policy.startswith("soft-")


@dataclass(frozen=True)
class ClusterSpec:
    uuid: str
    name: str
    os_distro: str
    labels: Labels
    network: Network
    masters: Group
    # The group of workers that an operation is about, whose labels are in `labels`.
    workers: Group
    site: Site
    ssh_keys: tuple[str, ...] = ()
    api_port: int = DEFAULT_API_PORT
    timeout_minutes: int = DEFAULT_TIMEOUT_MINUTES
    warnings: tuple[str, ...] = ()
    load_balancer: bool = False
    # In the cluster's other groups of workers.
    other_workers: int = 0
    project_id: str = "0" * 32
    # How many more members the quota lets a server group take. None for no limit.
    server_group_room: int | None = None

    def __post_init__(self) -> None:
        self._check_counts()
        self._check_timeout()
        self._check_ranges()
        self._check_room()
        self._check_access()

    @property
    def prefix(self) -> str:
        """The stack's name, and the start of every node's."""
        return names.unique(self.name, self.uuid)

    @property
    def worker_prefix(self) -> str:
        """The same for the stack that holds `workers`."""
        uuid = self.workers.uuid
        return (
            names.of_group(self.name, self.uuid, self.workers.name, uuid) if uuid else self.prefix
        )

    @property
    def master_names(self) -> list[str]:
        return [names.master(self.prefix, index) for index in range(self.masters.count)]

    @property
    def node_range(self) -> IPv4Network:
        existing = self.network.existing
        return existing.cidr if existing else self.labels.fixed_subnet_cidr

    @property
    def api_service_address(self) -> IPv4Address:
        return self.labels.service_cluster_ip_range[1]

    @property
    def dns_address(self) -> IPv4Address:
        return self.labels.service_cluster_ip_range[DNS_INDEX]

    @property
    def api_has_floating_ip(self) -> bool:
        wanted = self.labels.master_lb_floating_ip_enabled
        return self.network.floating_ips if wanted is None else wanted

    @property
    def lb_algorithm(self) -> str:
        only = "SOURCE_IP_PORT" if self.labels.octavia_provider == "ovn" else None
        return (self.labels.octavia_lb_algorithm or only or "ROUND_ROBIN").upper()

    def master_has_floating_ip(self, index: int) -> bool:
        fronts_the_api = index == 0 and not self.load_balancer
        return self.network.floating_ips or (fronts_the_api and self.api_has_floating_ip)

    def joins_server_group(self, position: int) -> bool:
        """Return whether the new node at that position, from 0, is put in its server group.

        A soft policy is only a preference, so a full server group must not stop a node.
        """
        room = self.server_group_room
        return room is None or position < room or not self.site.has_soft_affinity

    def _ranges(self) -> dict[str, IPv4Network]:
        nodes = "the fixed subnet" if self.network.existing else "fixed_subnet_cidr"
        return {
            nodes: self.node_range,
            "flannel_network_cidr": self.labels.flannel_network_cidr,
            "service_cluster_ip_range": self.labels.service_cluster_ip_range,
        }

    def _check_counts(self) -> None:
        if self.masters.count not in range(1, MAX_MASTERS + 1, 2):
            raise Refused(
                f"The master count is {self.masters.count}; "
                f"etcd needs an odd number, from 1 to {MAX_MASTERS}."
            )
        if not 0 <= self.workers.count <= MAX_GROUP_SIZE:
            raise Refused(
                f"The node count is {self.workers.count}; a group holds 0 to {MAX_GROUP_SIZE}. "
                + USE_GROUPS
            )

    def _check_timeout(self) -> None:
        if self.timeout_minutes > MAX_TIMEOUT_MINUTES:
            raise Refused(
                f"The timeout is {self.timeout_minutes} minutes, but Heat waits for a node for at "
                f"most {MAX_TIMEOUT_MINUTES}. Give a smaller --timeout."
            )

    def _check_ranges(self) -> None:
        ranges = self._ranges()
        for (one, first), (other, second) in itertools.combinations(ranges.items(), 2):
            if first.overlaps(second):
                raise Refused(f"The ranges of {one} ({first}) and {other} ({second}) overlap.")
        for (name, used), unusable in itertools.product(ranges.items(), UNUSABLE_RANGES):
            if used.overlaps(unusable):
                raise Refused(f"The range of {name} ({used}) overlaps the reserved {unusable}.")
        for name, server in itertools.product(list(ranges)[1:], self.network.dns_nameservers):
            if server in ranges[name]:
                raise Refused(f"The DNS server {server} lies inside {name} ({ranges[name]}).")
        services = self.labels.service_cluster_ip_range
        if not 12 <= services.prefixlen <= 28:
            raise Refused(f"The label service_cluster_ip_range is {services}; use a /12 to a /28.")

    def _check_room(self) -> None:
        nodes = self.masters.count + self.workers.count + self.other_workers
        name, cidr = next(iter(self._ranges().items()))
        if nodes > cidr.num_addresses - ADDRESSES_NOT_FOR_NODES:
            raise Refused(f"The range of {name} ({cidr}) is too small for {nodes} nodes.")
        pods, share = self.labels.flannel_network_cidr, self.labels.flannel_network_subnetlen
        # flannel wants at least four shares, and the controller manager at most 2 ** 16.
        if not 2 <= share - pods.prefixlen <= 16 or nodes > 2 ** (share - pods.prefixlen):
            raise Refused(
                f"The range of flannel_network_cidr ({pods}) must hold from {max(nodes, 4)} to "
                f"65536 shares of flannel_network_subnetlen (/{share}), one for each node."
            )

    def _check_access(self) -> None:
        if self.api_port in PORTS_IN_USE or not 1024 <= self.api_port <= 65535:
            raise Refused(f"The template's apiserver_port, {self.api_port}, is not free on nodes.")
        if self.network.external_id:
            return
        if not self.network.existing:
            raise Refused(
                "Nodes would have no route to Heat. "
                "Give the template an external network, or give the cluster a fixed network."
            )
        if self.network.floating_ips or self.api_has_floating_ip:
            raise Refused(
                "Floating IPs need an external network. "
                "Give the template one, or use --floating-ip-disabled."
            )
