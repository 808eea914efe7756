"""What runs on a node: services, add-ons, host files, the bundle and its user data."""
