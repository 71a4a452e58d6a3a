"""Metrics, sweeps, baselines, figures and the report."""
