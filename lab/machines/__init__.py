"""Servers: Debian with systemd, booted in namespaces."""
