"""The saved formats: what is in each, its version, and where a saved model is found."""
