"""From a user's file or data frame to the matrix that models read."""
