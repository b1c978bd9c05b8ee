"""The training cost and its derivatives on a set of rows."""
