"""The names that mark an export as ours."""

MANIFEST = "tfprof-dataset.json"
PENDING = ".pending"  # Unfinished files, under names that no glob for Parquet matches.
MANIFEST_TABLE = "_tfprof"
REMOVED = "tfprof-removed.json"
EMPTY = "empty"  # The name of a file without rows, so that a reader's glob always finds its table.
