---
features:
  - |
    A create, a resize or a new node group that the project's quotas cannot hold is refused before
    anything is made, with each quota, its limit and the need. The manual lists what a cluster uses.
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
    also holds for existing clusters.
  - |
    On a network with an IPv6 subnet beside the IPv4 one, new nodes use their IPv4 address.
  - |
    Hidden images are found by name, and ``k8s-containerized check`` reads all of Glance's images.
  - |
    ``master_lb_allowed_cidrs`` may hold the nodes' own range, a template may list more than five DNS
    servers, and a worker can be replaced in a cluster with ``--timeout 720``.
  - |
    These are refused at once, with the cause: a network without port security, a node range that
    overlaps the external network, a timeout above 720 minutes, and a login for which Keystone gives
    Heat no trust.
  - |
    An admin's ``cluster update`` from another project no longer fails the cluster.
  - |
    A create or a resize goes on if Heat carries it out after answering with a server error.
