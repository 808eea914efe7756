"""Heat templates, manifests and units. Ships as k8s_containerized_driver.templates."""
