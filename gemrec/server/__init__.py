"""The HTTP ad server: campaigns, pacing, billing and the log of what was served."""
