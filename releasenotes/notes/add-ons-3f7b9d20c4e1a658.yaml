---
features:
  - |
    Labels turn on the OpenStack cloud controller, Cinder CSI, the cluster-autoscaler, Keystone and
    OIDC login, metrics-server and Headlamp. ``openstack coe credential rotate`` replaces a
    cluster's cloud credential with one that the caller owns. See ``docs/add-ons.rst``.
  - |
    ``k8s-containerized images build --service-proxy`` builds a sidecar that serves a pod's Services
    at 127.0.0.1.
