"""The GEM-Rec paper's experiments, and ours on pricing and new advertisers."""
