"""The report of the GEM-Rec experiments."""
