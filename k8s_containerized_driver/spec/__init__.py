"""What a cluster is to be, typed and checked. No Magnum, and no network."""
