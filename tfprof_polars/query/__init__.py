"""The catalog of sql/, and the DuckDB connection that runs it."""
