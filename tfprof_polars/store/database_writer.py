"""Writes a self-contained DuckDB file."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import polars as pl

from tfprof_polars.model.layout import MANIFEST_TABLE
from tfprof_polars.query.connection import connect
from tfprof_polars.query.editions import no_rows
from tfprof_polars.query.quoting import literal
from tfprof_polars.query.scripts import describe_and_add_views
from tfprof_polars.query.stream import Stream
from tfprof_polars.sources.locations import canonical, is_url, open_filesystem
from tfprof_polars.store.database import DatabaseFile
from tfprof_polars.store.dataset import Dataset
from tfprof_polars.store.exports import Export
from tfprof_polars.store.profile_writer import writing
from tfprof_polars.store.records import Record


def replace_database(
    location: str,
    existing: DatabaseFile | None,
    staging: Dataset,
    records: Mapping[str, Record],
    frames: Mapping[str, pl.DataFrame],
) -> None:
    """Merge the staged profiles over the existing ones into a new file, which then takes the old one's place.

    Older profiles get today's columns, with what can be derived. `records` are those of all profiles, and `frames`
    the whole of `labels` and `failures`.
    """
    manifest = staging.manifest
    sources: dict[Export, list[str]] = {staging: list(staging.records)}
    if existing:
        sources = {existing: [one for one in existing.records if one not in staging.records]} | sources
        manifest = existing.manifest.with_editions(manifest.editions)
    # Beside the staged files, the rename is atomic and the next export clears what a kill leaves.
    with writing(location), staging.folder.scratch() as scratch:
        path = scratch / "new.duckdb"
        with connect() as connection:
            for export in sources:
                export.attach(connection)
            for name, rows in {**frames, "profiles": _changing_columns(records.values())}.items():
                connection.register(f"_new_{name}", Stream.of(rows))
            # DuckDB 1.x cannot open the default storage version.
            connection.execute(f"ATTACH {literal(str(path))} AS new (STORAGE_VERSION 'v1.0.0'); USE new").complete()
            for table in manifest.tables:
                stored = (export.select(table, ids) for export, ids in sources.items() if ids)
                selects = [f"FROM _new_{table}"] if table in frames else stored
                select = " UNION ALL BY NAME ".join(f"({select})" for select in selects) or no_rows(table)
                if table == "profiles":
                    changed = ", ".join(f"now.{column} AS {column}" for column in ("path", "run_path", "fingerprint"))
                    select = (
                        f"SELECT old.* REPLACE ({changed}), _edition, _content "
                        f"FROM ({select}) AS old JOIN _new_profiles AS now USING (profile_id) ORDER BY run, host"
                    )
                connection.execute(f"CREATE TABLE {table} AS {select}").complete()
            text = literal(replace(manifest, packs={}).to_json())
            connection.execute(f"CREATE TABLE {MANIFEST_TABLE} AS SELECT {text} AS manifest").complete()
            describe_and_add_views(connection, manifest.tables)
            connection.execute("CHECKPOINT new").complete()
        if is_url(location):
            filesystem, remote_path = open_filesystem(location)
            filesystem.put_file(str(path), remote_path)
        else:
            path.replace(canonical(location))


def _changing_columns(records: Collection[Record]) -> pl.DataFrame:
    names = ("profile_id", "path", "run_path", "fingerprint", "_edition", "_content")
    rows = [(one.identity.profile_id, *one.identity[3:], one.edition, one.content) for one in records]
    return pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row")
