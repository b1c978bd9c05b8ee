"""The dual form, for more columns than rows: matrices have a row per row of X."""
