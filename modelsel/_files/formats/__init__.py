"""Text, Parquet and xlsx files as grids of cells."""
