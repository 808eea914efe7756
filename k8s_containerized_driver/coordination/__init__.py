"""The queue of a cluster's requests, which is also the lock between conductors."""
