"""A simulated slate log over a real catalogue: a staged system shows screens to a hidden user."""
