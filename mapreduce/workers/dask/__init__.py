"""Workers on a Dask cluster, each of which runs tasks in local worker processes."""
