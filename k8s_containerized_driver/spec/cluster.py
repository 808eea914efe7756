"""ClusterSpec: the input to rendering. A ClusterSpec validates itself when it is created."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv4Network

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.spec import labels_and_taints, names
from k8s_containerized_driver.spec.labels import Labels
from k8s_containerized_driver.spec.proxy import Proxy
from k8s_containerized_driver.spec.quotas import Flavor

DEFAULT_API_PORT = 6443
DEFAULT_TIMEOUT_MINUTES = 60
# The maximum timeout of a Heat wait condition.
MAX_TIMEOUT_MINUTES = 720
# Neutron's default max_dns_nameservers. A node's resolver uses only the first three.
MAX_DNS_SERVERS = 5
API_PROXY_PORT = 6444
# The API server calls the first port. The filter there calls k8s-keystone-auth on the second.
KEYSTONE_AUTH_PORT, KEYSTONE_WEBHOOK_PORT = 10260, 10251
DNS_DOMAIN = "cluster.local"
# The index of CoreDNS's address in the Service IP range.
DNS_INDEX = 10
# With many more nodes, a group's create exceeds Heat's default max_json_body_size.
MAX_GROUP_SIZE = 400
WORKERS_PER_STACK = 25
MAX_MASTERS = 7
# Heat's default max_resources_per_stack.
RESOURCE_LIMIT = 1000
USE_GROUPS = "Put the rest in further node groups, with `openstack coe nodegroup create`."
# The network address, the broadcast address, the router and one DHCP server.
RESERVED_ADDRESSES = 4
PORTS_IN_USE = {2379, 2380, API_PROXY_PORT, *range(10248, 10261), *range(30000, 32768)}
UNUSABLE_RANGES = tuple(
    map(IPv4Network, ("0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/4"))
)


def check_master_count(count: int) -> None:
    if count not in range(1, MAX_MASTERS + 1, 2):
        raise Refused(
            f"The master count is {count}; etcd needs an odd number, from 1 to {MAX_MASTERS}."
        )


@dataclass(frozen=True)
class Subnet:
    """An existing subnet that the cluster uses but does not create."""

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
    # Set only for a node group that has its own stack.
    uuid: str | None = None
    node_labels: Mapping[str, str] = field(default_factory=dict)
    node_taints: tuple[labels_and_taints.Taint, ...] = ()
    # The masters' indexes, once a resize has changed them.
    members: tuple[int, ...] = ()
    # The indexes of the members that are being replaced.
    leaving: tuple[int, ...] = ()


@dataclass(frozen=True)
class Site:
    """The settings that come from the operator and the cloud."""

    # The URLs that nodes use. Heat's URL has a {project_id} placeholder.
    keystone_url: str
    heat_url: str
    insecure_registries: tuple[str, ...] = ()
    ca_bundle: str = ""
    verify_ca: bool = True
    affinity_policy: str = "soft-anti-affinity"
    proxy: Proxy | None = None
    # The region and interface of the endpoints that the cloud controllers call.
    region: str | None = None
    interface: str = "public"
    has_octavia: bool = True
    # Heat's max_resources_per_stack. -1 means no limit.
    resource_limit: int = RESOURCE_LIMIT
    workers_per_stack: int = WORKERS_PER_STACK
    # The endpoints that nodes use for healing and for backups, if the catalog has them.
    magnum_url: str = ""
    swift_url: str = ""
    # Whether the operator lets the driver make Keystone users for a cluster.
    allows_users: bool = True

    @property
    def has_soft_affinity(self) -> bool:
        return self.affinity_policy.startswith("soft-")


@dataclass(frozen=True)
class LookedUp:
    """What a bundle or a new server needs from the cloud. The rollout looks it up."""

    # By the name or ID that a node group has.
    flavors: Mapping[str, Flavor] = field(default_factory=dict)
    region: str | None = None
    usable_zones: tuple[str, ...] = ()
    volume_types: tuple[str, ...] = ()
    # Whether each of the workers' further networks has port security, by its ID.
    networks: Mapping[str, bool] = field(default_factory=dict)
    security_groups: tuple[str, ...] = ()
    # USER:PASSWORD, by registry.
    registry_logins: Mapping[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class ClusterSpec:
    uuid: str
    name: str
    os_distro: str
    labels: Labels
    network: Network
    masters: Group
    # The node group that the operation applies to. `labels` holds this group's labels.
    workers: Group
    site: Site
    ssh_keys: tuple[str, ...] = ()
    api_port: int = DEFAULT_API_PORT
    timeout_minutes: int = DEFAULT_TIMEOUT_MINUTES
    warnings: tuple[str, ...] = ()
    load_balancer: bool = False
    # The number of workers in the cluster's other node groups.
    other_workers: int = 0
    other_groups_enforce_policies: bool = False
    project_id: str = "0" * 32
    # How many more members the quota allows in a server group. None means no limit.
    server_group_room: int | None = None
    looked_up: LookedUp = field(default_factory=LookedUp)

    def __post_init__(self) -> None:
        self._check_counts()
        self._check_timeout()
        self._check_ranges()
        self._check_range_sizes()
        self._check_access()

    @property
    def prefix(self) -> str:
        """Return the cluster stack's name, which is also the prefix of its nodes' names."""
        return names.unique(self.name, self.uuid)

    @property
    def worker_prefix(self) -> str:
        """Return the name of the stack that holds `workers`, which prefixes their names."""
        uuid = self.workers.uuid
        return (
            names.of_group(self.name, self.uuid, self.workers.name, uuid) if uuid else self.prefix
        )

    @property
    def master_indexes(self) -> Sequence[int]:
        return self.masters.members or range(self.masters.count)

    @property
    def master_names(self) -> list[str]:
        return [names.master(self.prefix, index) for index in self.master_indexes]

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
    def api_is_on_a_master_port(self) -> bool:
        """Whether the API's address is the fixed address of the first master's port."""
        return not self.load_balancer and not self.api_has_floating_ip

    @property
    def lb_algorithm(self) -> str:
        only = "SOURCE_IP_PORT" if self.labels.octavia_provider == "ovn" else None
        return (self.labels.octavia_lb_algorithm or only or "ROUND_ROBIN").upper()

    def master_has_floating_ip(self, port: int) -> bool:
        serves_api_address = port == 0 and not self.load_balancer
        return self.network.floating_ips or (serves_api_address and self.api_has_floating_ip)

    def joins_server_group(self, position: int) -> bool:
        """Return whether the new node at that zero-based position joins its server group.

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

    @property
    def has_config_drives(self) -> bool:
        """Cinder CSI reads a server's ID there, since the metadata service is blocked.

        A server cannot get a config drive later, when an upgrade turns that add-on on.
        """
        return self.labels.cinder_csi_enabled or self.labels.production_defaults_enabled

    def _check_counts(self) -> None:
        check_master_count(self.masters.count)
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

    def _check_range_sizes(self) -> None:
        nodes = self.masters.count + self.workers.count + self.other_workers
        name, cidr = next(iter(self._ranges().items()))
        if nodes > cidr.num_addresses - RESERVED_ADDRESSES:
            raise Refused(f"The range of {name} ({cidr}) is too small for {nodes} nodes.")
        pods, subnet_length = (
            self.labels.flannel_network_cidr,
            self.labels.flannel_network_subnetlen,
        )
        # flannel needs at least four node subnets, and the controller manager allows 2 ** 16.
        if not 2 <= subnet_length - pods.prefixlen <= 16 or nodes > 2 ** (
            subnet_length - pods.prefixlen
        ):
            raise Refused(
                f"The range of flannel_network_cidr ({pods}) must hold from {max(nodes, 4)} to "
                f"65536 subnets of flannel_network_subnetlen (/{subnet_length}), one for each node."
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
