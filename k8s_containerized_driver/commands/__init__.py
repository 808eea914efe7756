"""The commands of k8s-containerized, one to a module."""
