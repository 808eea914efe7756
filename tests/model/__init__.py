"""Random overlapping requests with faults, and the invariants that must hold after them."""
