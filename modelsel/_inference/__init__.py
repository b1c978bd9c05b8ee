"""What a fitted model says beyond its predictions: coefficients, effects, relevance and intervals."""
