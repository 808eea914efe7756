---
features:
  - |
    The option ``[k8s_containerized] node_ca_file`` names the CAs that nodes trust, for clouds whose
    ``[drivers] openstack_ca_file`` is too large for user data.
  - |
    ``k8s-containerized check`` and ``tools/install-in-containers`` name any enabled Magnum driver
    that cannot start, such as those of magnum-cluster-api on a new Kolla cloud. ``check`` also
    names mistyped sections and options, and ``$NAME`` in a value.
  - |
    Horizon's ``api_master_lb_allowed_cidrs`` is another name for ``master_lb_allowed_cidrs``. The
    driver recognizes the labels of the Cluster API drivers. Turning off a feature that the driver
    lacks gives no warning.
upgrade:
  - |
    A new cluster that has floating IPs and no load balancer ignores its own
    ``master_lb_floating_ip_enabled=false``, which Horizon always sends. Its ``api_address`` is the
    master's floating IP. For a private address, put the label on the template. Existing clusters
    keep their address.
  - |
    ``oidc_enabled=false`` turns OpenID Connect off. An existing cluster that has both that label
    and the login keeps the login. The driver refuses a bad value or
    a misspelling of the label only in a new request, and not if a cluster already has it.
fixes:
  - |
    The driver parses the nodes' CA file. It restores missing line breaks in the certificates, and
    refuses a damaged file.
