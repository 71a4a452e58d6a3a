"""Metrics, baselines, audits and experiments. Nothing here fits a weight."""
