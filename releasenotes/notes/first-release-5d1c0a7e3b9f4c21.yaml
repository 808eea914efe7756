---
features:
  - |
    The Magnum driver ``k8s_containerized_v1`` builds Kubernetes clusters through Heat, from images
    whose ``os_distro`` is ``k8s-containerized``. ``docs/support.rst`` lists what it runs on, and
    ``docs/formats.rst`` lists the formats that later releases will support.
  - |
    Clusters can be resized, given node groups and upgraded in place. They report their health,
    renew their certificates, and save and restore snapshots of etcd. See ``docs/operations.rst``.
