"""The scripts that run on nodes, installed as k8s_containerized_driver.fragments."""
