"""Paired comparisons and their intervals, and the comparison of strategies on resampled rows."""
