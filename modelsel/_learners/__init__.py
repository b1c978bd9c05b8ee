"""The ways to learn from a table, and the blend of several."""
