"""The frontier of whole screens, on real next items: ours, two blenders and the paper's feed."""
