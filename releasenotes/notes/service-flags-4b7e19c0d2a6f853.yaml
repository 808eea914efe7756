---
upgrade:
  - |
    The default etcd is ``3.5.32-0`` for Kubernetes 1.33 and 1.34, and ``v3.6.12`` for 1.35 and
    1.36. A cluster that runs etcd 3.5.24 needs one upgrade at its current ``kube_tag`` before it
    can go to 1.35. A cluster that runs etcd 3.6.8 needs such an upgrade before it can go to 1.37.
  - |
    The default ``cni_plugins_tag`` is ``v1.9.1-build20260717``. If you use
    ``container_infra_prefix``, mirror it and the new etcd images before the next create, resize or
    upgrade. Where ``image_digests`` pins only a former default, that tag still applies.
  - |
    A flag in a ``*_options`` label that would break something that the driver relies on is now
    refused, such as ``--root-dir`` or ``--authorization-mode=AlwaysAllow``. Check your templates
    with ``k8s-containerized render``. A cluster that has such a flag can still be resized, deleted,
    and upgraded to a template without it.
  - |
    ``--service-account-issuer`` in ``kubeapi_options`` now decides the issuer of new tokens, from a
    cluster's next upgrade. Tokens of the default issuer stay valid.
security:
  - |
    The security group of a new cluster's workers opens the range that
    ``--service-node-port-range`` gives, instead of 30000 to 32767.
fixes:
  - |
    A flag in a ``*_options`` label replaces the driver's flag of that name, so
    ``--authorization-mode=Node,RBAC`` no longer stops the API server. ``--register-with-taints``
    no longer removes the taints of a master or of a node group.
  - |
    An admission plugin that the cluster's Kubernetes version lacks, such as ``PodSecurityPolicy``,
    is refused before anything is created.
  - |
    The default images of each Kubernetes version can be upgraded to those of the next.
