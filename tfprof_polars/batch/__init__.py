"""Exports: from sources to a dataset or DuckDB file, in this process, in others, or on Dask."""
