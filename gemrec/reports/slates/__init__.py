"""The report of a slates run."""
