"""From a file to a grid of cells under a header."""
