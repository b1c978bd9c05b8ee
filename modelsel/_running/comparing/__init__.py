"""Paired comparisons of strategies."""
