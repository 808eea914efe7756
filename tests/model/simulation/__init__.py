"""Magnum's conductor and the driver on simulated time, with Heat and Nova in memory."""
