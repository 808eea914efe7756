"""The work behind each of the driver's methods."""
