"""Reading and writing datasets and DuckDB files."""
