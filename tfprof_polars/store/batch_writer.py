"""Writes the tables of a batch of profiles, one file each, for a writer to commit."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import polars as pl

from tfprof_polars.columns.series import is_coded
from tfprof_polars.columns.threads import all_of, parallel_map
from tfprof_polars.model.schema import LAST_TABLE, LONG_TABLES
from tfprof_polars.store.folder import Folder, writing
from tfprof_polars.store.manifest import Batch, Row, table_of
from tfprof_polars.store.parquet import describe, new_name, write_parquet
from tfprof_polars.store.records import IN_MANIFEST

Batches = Callable[[str], Iterator[pl.DataFrame]]

_BYTES_PER_TABLE = 256 << 20  # While it is written.


def write_batch(location: str, profiles: Mapping[str, Row], tables: Sequence[str], batches: Batches) -> Batch:
    """A table without rows gets no file. With cores to spare, long tables are encoded while the others are built."""
    folder, is_abandoned = Folder(location), threading.Event()
    counts = {table: Counter[str]() for table in tables if table not in IN_MANIFEST}

    def counted(table: str) -> Iterator[pl.DataFrame]:
        for batch in batches(table):
            if is_abandoned.is_set():
                return
            if batch.height:
                counts[table].update(_rows_by_profile(batch["profile_id"]))
                yield batch

    def write(table: str) -> None:
        write_parquet(scratch / table, counted(table))

    def write_short() -> None:
        short = [table for table in counts if table not in (*LONG_TABLES, LAST_TABLE)]
        for some in (short[:1], short[1:]):  # Files build all short tables for the first, which the others would await.
            parallel_map(write, some)

    with writing(location), folder.scratch() as scratch:
        try:
            all_of([write_short, *(partial(write, one) for one in LONG_TABLES if one in counts)], _BYTES_PER_TABLE)
            if LAST_TABLE in counts:
                write(LAST_TABLE)
        finally:
            is_abandoned.set()
        paths: dict[str, Path] = {new_name(table): scratch / table for table, own in counts.items() if own}
        files = {name: describe(path, filter(counts[path.name].__contains__, profiles)) for name, path in paths.items()}
        folder.stage(paths)
    shares = [(file.size / counts[table_of(name)].total(), counts[table_of(name)]) for name, file in files.items()]
    sizes = {key: round(sum(row_bytes * own[key] for row_bytes, own in shares)) for key in profiles}
    return Batch({key: {**row, "_bytes": sizes[key]} for key, row in profiles.items()}, files)


def _rows_by_profile(ids: pl.Series) -> dict[str, int]:
    if is_coded(ids.dtype) and (codes := ids.to_physical()).min() == codes.max():
        return {ids[0]: len(ids)}
    return dict(ids.value_counts().iter_rows())
