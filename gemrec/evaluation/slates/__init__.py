"""The experiments on UGR, and their report."""
