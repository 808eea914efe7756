"""Renders a node's services, add-ons, host files, bundle and user data."""
