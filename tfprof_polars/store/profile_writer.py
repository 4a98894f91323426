"""Writes one profile's files so that a kill at any moment leaves every committed profile whole."""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path

import duckdb
import polars as pl

from tfprof_polars.columns.threads import result_of
from tfprof_polars.errors import DatasetError
from tfprof_polars.model.schema import LAST_TABLE, LONG_TABLES
from tfprof_polars.sources.locations import remote_errors
from tfprof_polars.store.dataset import loose_name
from tfprof_polars.store.folder import Folder
from tfprof_polars.store.parquet import write_parquet

Batches = Callable[[str], Iterator[pl.DataFrame]]

_TABLES_AT_ONCE = 2


@contextmanager
def writing(location: str) -> Iterator[None]:
    try:
        with remote_errors(location):
            yield
    except (OSError, pl.exceptions.ComputeError, duckdb.Error) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise DatasetError(f"{location}: cannot write: {cause}") from None


def commit_profile(
    location: str, profile_id: str, tables: Collection[str], batches: Batches, private: dict[str, str], *, is_new: bool
) -> None:
    """Write all files aside; take the old `profiles` file away; put them in place, the new `profiles` file last."""
    folder = Folder(location)
    with writing(location), folder.scratch() as scratch:
        paths = {table: scratch / f"{table}.tmp" for table in tables if table not in ("profiles", "failures")}
        empty = [table for table in _write_all(paths, batches) if table != "labels"]  # Labels may come later.
        row = pl.concat(batches("profiles")).with_columns(
            **{column: pl.lit(value) for column, value in private.items()},
            _empty=pl.lit(" ".join(sorted(empty))),
            _bytes=pl.lit(sum(path.stat().st_size for path in paths.values()), pl.Int64),
        )
        with (last := scratch / "profiles.tmp").open("wb") as file:
            write_parquet(file, iter([row]))
        unsent = empty if folder.is_remote else []  # Each file costs a request there.
        if not is_new:
            folder.delete([loose_name("profiles", profile_id)])
            folder.delete([loose_name(table, profile_id) for table in unsent])
        folder.install({loose_name(table, profile_id): path for table, path in paths.items() if table not in unsent})
        folder.install({loose_name("profiles", profile_id): last})


def _write_all(paths: dict[str, Path], batches: Batches) -> Sequence[str]:
    """Returns the tables without rows. With cores to spare, long tables are encoded while the others are built."""
    is_abandoned = threading.Event()
    empty: list[str] = []

    def unless_abandoned(name: str) -> Iterator[pl.DataFrame]:
        for batch in batches(name):
            yield batch
            if is_abandoned.is_set():
                return

    def write(names: Iterable[str]) -> None:
        for name in takewhile(lambda _: not is_abandoned.is_set(), names):
            with paths[name].open("wb") as file:
                if not write_parquet(file, unless_abandoned(name)):
                    empty.append(name)

    if pl.thread_pool_size() == 1:
        write(sorted(paths, key=lambda name: name == LAST_TABLE))
        return empty
    shares = [
        [name for name in paths if name not in (*LONG_TABLES, LAST_TABLE)],
        *([name] for name in LONG_TABLES if name in paths),
    ]
    pool = ThreadPoolExecutor(_TABLES_AT_ONCE)
    try:
        for future in [pool.submit(write, share) for share in shares]:
            result_of(future)
        write(paths.keys() & {LAST_TABLE})
    finally:
        is_abandoned.set()
        pool.shutdown(cancel_futures=True)
    return empty
