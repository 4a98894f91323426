"""Merges a table's files, and drops their dead rows."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

import duckdb

from tfprof_polars.columns.packing import pack
from tfprof_polars.columns.threads import interruptibly
from tfprof_polars.model.quoting import literal, literals
from tfprof_polars.query.connection import Connection, connect
from tfprof_polars.store.dataset import Dataset, scan
from tfprof_polars.store.manifest import StoredFile, table_of
from tfprof_polars.store.parquet import describe, new_name

PACK_BYTES = 256 << 20  # Within what Spark, BigQuery, Snowflake and Power BI read well, and quick to rewrite.

Files = Mapping[str, StoredFile]

_COMPACTED = "compacted-"


def is_compacted(file_name: str) -> bool:
    return f"/{_COMPACTED}" in file_name


def compact(dataset: Dataset, files: Files) -> Iterator[tuple[Files, Files]]:
    """For the files of one table that hold profiles: those that go, and what takes their place."""
    small = [name for name, file in files.items() if not is_compacted(name) or 2 * file.size < PACK_BYTES]
    shares = pack(small, lambda name: files[name].size, PACK_BYTES)
    columns: dict[str, str] = {}
    narrow: list[str] = []
    if len(dataset.manifest.editions) > 1 and not all(map(is_compacted, small)):
        # A plain glob takes its columns from one file, so all must have the same.
        with connect() as connection:
            dataset.attach(connection)
            own = {name: _columns(connection, dataset.folder.url(name)) for name in files}
        columns = {column: kind for found in own.values() for column, kind in found.items()}
        narrow = [name for name in files if own[name].keys() != columns.keys()]
    for share in (*shares, *([name] for name in narrow if name not in small)):
        if len(share) > 1 or not is_compacted(share[0]) or share[0] in narrow:
            sound = _checked(dataset, {name: files[name] for name in share})
            if len(sound) > 1 or any(not is_compacted(name) or name in narrow for name in sound):
                yield sound, _merged(dataset, sound, _COMPACTED, columns)


def drop_dead_rows(dataset: Dataset, files: Files) -> Iterator[tuple[Files, Files]]:
    for name, file in files.items():
        if file.has_dead_rows and (sound := _checked(dataset, {name: file})):
            yield sound, _merged(dataset, sound, _COMPACTED if is_compacted(name) else "", {})


def _checked(dataset: Dataset, files: Files) -> Files:
    """A damaged file stays as it is, since a copy would give the damage a fresh hash."""
    dataset.check_files(files)
    return {name: file for name, file in files.items() if dataset.is_sound[name]}


def _merged(dataset: Dataset, files: Files, prefix: str, columns: Mapping[str, str]) -> Files:
    paths = dict(zip(files, dataset.folder.local_paths(files), strict=True))
    selects = [
        f"FROM {scan([paths[name]])} WHERE profile_id IN ({literals(file.profile_ids)})"
        for name, file in files.items()
        if file.has_dead_rows
    ]
    if whole := [paths[name] for name, file in files.items() if not file.has_dead_rows]:
        selects.insert(0, f"FROM {scan(whole, is_mixed=True)}")
    if nulls := ", ".join(f'NULL::{kind} AS "{column}"' for column, kind in columns.items()):
        selects.insert(0, f"SELECT {nulls} WHERE false")
    name, union = (
        new_name(table_of(next(iter(files))), prefix),
        " UNION ALL BY NAME ".join(f"({one})" for one in selects),
    )
    with dataset.folder.scratch() as scratch, connect() as connection:
        path = scratch / "pack.tmp"
        _run(connection, f"COPY ({union}) TO {literal(str(path))} (FORMAT parquet, COMPRESSION zstd)")
        merged = describe(path, dict.fromkeys(key for file in files.values() for key in file.profile_ids))
        dataset.folder.stage({name: path})
    dataset.folder.drop_copies(files)
    return {name: merged}


def _columns(connection: Connection, path: str) -> dict[str, str]:
    with suppress(duckdb.Error, UnicodeDecodeError):  # A damaged file is left out later.
        relation = connection.sql(f"FROM {scan([path])}")
        return dict(zip(relation.columns, map(str, relation.types), strict=True))
    return {}


def _run(connection: Connection, statement: str) -> None:
    interruptibly(lambda: connection.execute(statement).complete(), connection.interrupt)
