"""Copying and building container images, for `k8s-containerized images`."""
