"""From the arguments of `fit`, `predict` and `score` to checked rows, in memory or on Dask."""
