"""From a table to the matrix that models read: the kinds of column, plain encodings and terms."""
