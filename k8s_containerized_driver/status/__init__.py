"""A cluster's status and health: observe, decide, report."""
