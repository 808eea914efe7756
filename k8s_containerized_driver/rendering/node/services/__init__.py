"""The system containers of a node, one to a module."""
