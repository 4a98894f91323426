"""Writes a self-contained DuckDB file."""

import tempfile
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import duckdb

from tfprof_polars.errors import DatasetError
from tfprof_polars.model.layout import MANIFEST_TABLE, PENDING
from tfprof_polars.query.connection import Connection
from tfprof_polars.query.quoting import literal, literals
from tfprof_polars.sources.locations import canonical, is_url, open_filesystem
from tfprof_polars.store.exports import DatabaseFile, Dataset


def replace_database(
    connection: Connection,
    location: str,
    existing: DatabaseFile | None,
    staging: Dataset,
    forgotten_failures: Collection[str],
    finish: Callable[[Connection, Sequence[str]], None],
) -> None:
    """Merge the staged profiles over the existing ones into a new file, which then takes the old one's place."""
    staging.attach(connection)
    committed = staging.stored_ids("profiles")
    if existing:
        existing.attach(connection)
    elif not committed:
        return
    # Beside the staged files, the rename is atomic and the next export clears what a kill leaves.
    parent = None if is_url(staging.location) else Path(staging.location, PENDING)
    with tempfile.TemporaryDirectory(dir=parent) as folder:
        path = Path(folder, "new.duckdb")
        try:
            # DuckDB 1.x cannot open the default storage version.
            connection.execute(f"ATTACH {literal(str(path))} AS new (STORAGE_VERSION 'v1.0.0'); USE new").complete()
            for table in staging.manifest.tables:
                ids = staging.stored_ids(table) if table in ("labels", "failures") else committed
                selects = [staging.select(table, ids)]
                if existing:
                    replaced = literals(["", *ids, *(forgotten_failures if table == "failures" else ())])
                    selects.insert(0, f"{existing.select(table)} WHERE profile_id NOT IN ({replaced})")
                connection.execute(f"CREATE TABLE {table} AS " + " UNION ALL BY NAME ".join(filter(None, selects)))
                connection.complete()
            connection.execute(
                f"CREATE TABLE {MANIFEST_TABLE} AS SELECT {literal(staging.manifest.to_json())} AS manifest"
            )
            connection.complete()
            finish(connection, staging.manifest.tables)
            connection.execute("CHECKPOINT new").complete()
            connection.close()
        except duckdb.Error as error:
            raise DatasetError(f"{location}: cannot write: {str(error).splitlines()[0]}") from None
        if is_url(location):
            filesystem, remote_path = open_filesystem(location)
            filesystem.put_file(str(path), remote_path)
        else:
            path.replace(canonical(location))
