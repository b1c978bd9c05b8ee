"""The dual form, for more columns than rows: its matrices have a row per row of X."""
