"""The saved models, and what answers requests with them."""
