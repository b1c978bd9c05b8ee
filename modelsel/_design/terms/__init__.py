"""The terms of an additive model: from their text and a table to a design matrix and its penalties."""
