"""Clients of the services of the cloud. Their errors leave this package as DriverError."""
