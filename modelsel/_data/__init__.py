"""The checked rows of a problem, and their splits."""
