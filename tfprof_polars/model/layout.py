"""The names that mark an export as ours."""

MANIFEST = "tfprof-dataset.json"
PENDING = ".pending"  # Unfinished files, under names that no glob for Parquet matches.
MANIFEST_TABLE = "_tfprof"
NO_FAILURES = "_schema"  # An empty file, so that a reader's glob always finds the table.
