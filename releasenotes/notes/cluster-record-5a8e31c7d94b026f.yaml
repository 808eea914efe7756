---
features:
  - |
    ``k8s-containerized settings CLUSTER`` prints the version, image and effective labels of each
    node group.
  - |
    The conductor logs each request, plan and result, with the cluster's UUID.
upgrade:
  - |
    Stacks now have format 2. A running cluster is migrated by its next resize, and no server is
    replaced. The first release cannot change a migrated cluster. Upgrade all conductors together,
    because the two releases do not share a lock.
  - |
    The driver no longer writes ``kube_tag`` or any other label to a cluster or a node group. Read
    the version from the cluster's ``coe_version`` or the node group's ``version``.
  - |
    With OpenTofu or Terraform, a cluster that sets ``merge_labels`` needs
    ``ignore_changes = [labels["kube_tag"]]``. Without it, the first plan after an upgrade replaces
    the cluster. The manual's OpenTofu page has an example.
  - |
    New workers get the settings of the cluster's last create or upgrade. A changed
    ``default_NAME`` option reaches a running cluster through an upgrade, which may be to the
    template that the cluster already has.
  - |
    The driver keeps each cluster's queue of requests in one row of Magnum's ``x509keypair`` table.
    The database needs no migration.
fixes:
  - |
    Overlapping requests no longer remove a node that nobody named, lose a delete, or erase a
    refusal. A cluster is ``COMPLETE`` only if Nova has all its servers.
  - |
    An upgrade to the cluster's own template keeps the Kubernetes version if the template has no
    ``kube_tag``. An upgrade keeps the registry prefix, the image pins, the admission plugins and
    the SELinux mode unless the new template empties them, and it gives a further node group the
    new image.
  - |
    A credential rotation no longer waits for a master whose server was deleted.
security:
  - |
    After an upgrade, nodes no longer trust a CA or an insecure registry that was taken out of the
    options.
  - |
    ``etcd-rejoin`` is refused if the quorum needs the master that it runs on.
