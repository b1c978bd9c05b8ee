"""Paired comparisons of strategies, on resampled rows."""
