"""tools/bench: the driver's figures, beside its peers'."""
