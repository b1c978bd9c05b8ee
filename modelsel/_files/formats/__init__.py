"""Text, Parquet and xlsx files as tables of cells."""
