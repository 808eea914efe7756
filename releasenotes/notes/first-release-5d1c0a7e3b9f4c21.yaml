---
features:
  - |
    The Magnum driver ``k8s_containerized_v1`` creates and deletes Kubernetes clusters through
    Heat, from images whose ``os_distro`` is ``k8s-containerized``. ``docs/support.rst`` lists what
    it runs on, and ``docs/formats.rst`` what later releases keep working.
