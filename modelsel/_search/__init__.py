"""Running strategies within a budget, and the result."""
