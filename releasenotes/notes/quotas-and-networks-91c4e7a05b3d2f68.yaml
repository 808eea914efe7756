---
features:
  - |
    The driver refuses a create, a resize or a new node group that would exceed the project's
    quotas, before it creates anything. The reason names each quota, its limit and the amount
    needed. The manual lists what a cluster uses.
  - |
    ``octavia_provider`` takes any provider that the cloud has. With ``ovn``, the masters' security
    group enforces ``master_lb_allowed_cidrs``. An algorithm that the provider lacks is refused.
    On a cloud that also has amphora, ``source_ip_port`` needs ``octavia_provider``.
upgrade:
  - |
    The driver calls Nova, Neutron, Glance, Cinder and Octavia through openstacksdk, and needs
    version 4.4 or later.
fixes:
  - |
    With a soft affinity policy, ``server_group_members`` no longer limits a group to 10 nodes. This
    also applies to existing clusters.
  - |
    On a network with an IPv6 subnet beside the IPv4 one, new nodes use their IPv4 address.
  - |
    Hidden images are found by name, and ``k8s-containerized check`` reads all of Glance's images.
  - |
    ``master_lb_allowed_cidrs`` may include the nodes' own range, a template may list more than five
    DNS servers, and a worker can be replaced in a cluster with ``--timeout 720``.
  - |
    The driver refuses these at once, and gives the cause: a network without port security, a node
    range that overlaps the external network, a timeout above 720 minutes, and a login for which
    Keystone gives Heat no trust.
  - |
    An admin's ``cluster update`` from another project no longer fails the cluster.
  - |
    A create or a resize continues if Heat returns a server error but still runs the request.
