"""`k8s-containerized check`: what in a cloud would stop a cluster, found before a tenant does."""
