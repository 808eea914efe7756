"""A cloud on one machine, for the demo and the tests. See docs/lab.rst."""
