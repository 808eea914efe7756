---
features:
  - |
    The driver runs in Magnum 20 to 23, beside the in-tree and the Cluster API drivers. It installs
    into Kolla's running containers or its images, and has a devstack plugin and Zuul jobs.
  - |
    ``k8s-containerized check`` finds wrong settings in a cloud, and ``k8s-containerized images``
    lists, mirrors, saves, loads and builds the container images, which can be pinned by digest.
  - |
    Nodes work behind HTTP proxies and private CAs. Images whose ``os_distro`` is
    ``k8s-containerized-coreos`` are set up through Ignition.
