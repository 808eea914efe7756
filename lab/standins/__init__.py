"""Stand-ins for the parts of a cloud that cannot run on one machine."""
