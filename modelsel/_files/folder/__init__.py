"""A folder whose files are the parts of one table. Dask's workers read them, each as a single file is read."""
