"""Prefect tasks: folders in, folders out, with caching, checks and logging."""
