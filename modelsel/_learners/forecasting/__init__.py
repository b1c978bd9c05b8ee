"""Forecasts for dates beyond the training rows: the series that the rows make, its seasons, and its level."""
