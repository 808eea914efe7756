---
features:
  - |
    ``status_reason`` counts the nodes that are ready during a create or an upgrade, and
    ``k8s-containerized timeline CLUSTER`` draws each node's steps.
  - |
    A group that would pass Heat's ``max_resources_per_stack`` is refused before it is made. If you
    have raised that option, set it in ``[k8s_containerized]`` too.
