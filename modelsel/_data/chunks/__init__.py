"""Rows that lie on Dask's workers. Dask is imported only once there are some."""
