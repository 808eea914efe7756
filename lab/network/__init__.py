"""Tenant networks: bridges, NAT and security groups."""
