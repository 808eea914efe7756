"""tools/bench: benchmarks of the driver against Magnum's in-tree driver and kubeadm."""
