"""What runs on nodes. Ships as k8s_containerized_driver.fragments."""
