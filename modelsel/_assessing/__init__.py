"""Testing any estimator on rows that it has not seen: one against a baseline, or several against each other."""
