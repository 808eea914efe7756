"""The checks of `k8s-containerized check`, which find cloud problems before a tenant does."""
