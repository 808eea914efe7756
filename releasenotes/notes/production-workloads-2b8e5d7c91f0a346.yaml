---
features:
  - |
    New clusters enforce NetworkPolicies, with kube-router beside flannel. With ``pod_network=none``
    a tenant installs another CNI plugin.
  - |
    New clusters reserve memory and CPU for the system, shut pods down with their node, label nodes
    with their zone, region and flavor, and spread CoreDNS. Health shows etcd's size and alarms.
  - |
    There are new labels for zones, further networks and security groups, open ports, registry logins
    and mirrors, the audit log, Pod Security, kubelet's configuration, sysctls, GPUs and volume
    snapshots.
  - |
    An upgrade can turn the cloud controller, Cinder CSI and the autoscaler on or off.
  - |
    ``k8s-containerized rotate-credential CLUSTER`` exits with 1 if the rotation fails.
upgrade:
  - |
    New clusters pull the image ``kube-router``. Run ``k8s-containerized images mirror`` again for a
    private registry, or set ``default_network_policy_enabled = false``.
  - |
    A cluster of the first release gets neither policies nor the new defaults until it is upgraded to a
    template with ``network_policy_enabled=true`` or ``production_defaults_enabled=true``.
  - |
    The servers of new clusters have a config drive.
security:
  - |
    Keystone login let a user in a Keystone group named ``system:masters`` administer the cluster. It
    now accepts only tokens of the cluster's project, and passes on roles in place of groups. Upgrade
    each cluster that has ``keystone_auth_enabled``, if only to its current template.
