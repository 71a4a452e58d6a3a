"""A simulated day of traffic, sold through the server's own auction and pacer."""
