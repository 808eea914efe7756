"""A Magnum driver that builds Kubernetes clusters with Heat, from system containers."""
