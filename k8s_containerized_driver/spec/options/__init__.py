"""The *_options labels: reading their flags, and the limits that the driver puts on them."""
