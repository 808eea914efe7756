---
features:
  - |
    ``openstack coe cluster resize --nodegroup default-master`` moves a cluster between 1, 3, 5 and
    7 masters. It also replaces a master that is named in ``--nodes-to-remove``, or whose server was
    deleted. Kubeconfigs keep working. This applies to clusters of the first release too.
  - |
    ``k8s-containerized clusters`` lists the driver's clusters in all projects, and
    ``k8s-containerized diagnose CLUSTER`` writes a support bundle that holds no secret.
  - |
    Root on a master has ``kubectl`` and ``etcdctl``. A master of the first release gets them with
    its first upgrade.
  - |
    After a failed upgrade, ``status_reason`` gives the exact commands that try it again.
upgrade:
  - |
    The ``images`` commands now include ``registry.k8s.io/kubectl``. Only the ``kubectl`` command on
    a master pulls it, so clusters still work with a mirror that lacks it. Give ``--skip kubectl``
    to copy from such a mirror, or from tarballs that were saved earlier.
