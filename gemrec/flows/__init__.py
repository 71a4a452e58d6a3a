"""Prefect flows: which steps run, in what order, on which work pool."""
