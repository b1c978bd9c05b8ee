"""Intervals for observations: residuals of rows left out, a fitted spread, and the quantiles of their ratio."""
