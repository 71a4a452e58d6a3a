"""A simulated slate log over a real catalogue: a staged system, and a user who responds."""
