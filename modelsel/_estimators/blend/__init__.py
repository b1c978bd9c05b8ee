"""The default model: a blend of candidates, by their errors on rows that they did not see."""
