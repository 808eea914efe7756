---
features:
  - |
    ``status_reason`` counts the nodes that are ready during a create or an upgrade, and
    ``k8s-containerized timeline CLUSTER`` draws each node's steps.
  - |
    The driver refuses a node group that would exceed Heat's ``max_resources_per_stack``. If you
    have raised that option, set it in ``[k8s_containerized]`` too.
