---
features:
  - |
    A node group holds up to 400 workers under Heat's default limits, if they have no floating IPs,
    boot volumes or further networks. Such a worker is one resource in Heat.
  - |
    Workers no longer start in rounds of 20 boots, and an idle worker asks Heat for jobs only once an
    hour. A node of the first release goes on polling until its next upgrade.
  - |
    A node group with 25 workers in its Heat stack grows in another stack, so that a new worker does
    not cost more in a large group. The group's ``stack_id`` is then that stack's. The option
    ``workers_per_stack`` sets the number.
  - |
    The health check loads a cluster's certificates once, and not at every poll.
upgrade:
  - |
    A master confirms each new worker to Heat, so a create or a resize completes only while the unit
    ``k8s-containerized-agent`` runs on some master. The same holds for an upgrade of the workers.
  - |
    The stack output ``workers`` has no ``report`` for a new worker, and no ``address`` for one that
    is a single resource. Use ``k8s-containerized timeline`` and Magnum's ``node_addresses``.
  - |
    In a cluster of more than 500 nodes, ``health_status_reason`` names only those that are not Ready.
fixes:
  - |
    A resize is refused at once if the flavor of one of the stack's servers has been deleted. It used
    to fail in Heat.
