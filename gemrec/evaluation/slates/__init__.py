"""The experiments on UGR."""
