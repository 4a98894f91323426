"""`load`, and the object that it returns."""

import io
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import IO, TYPE_CHECKING

import polars as pl

from tfprof_polars.contents import Contents
from tfprof_polars.errors import ProfileError, QueryError
from tfprof_polars.identity import Identity
from tfprof_polars.ingest.profile import Profile, Selection
from tfprof_polars.ingest.reading import read_xspace
from tfprof_polars.inventory import Inventory, all_failed, read_capture, skipped_files
from tfprof_polars.query import catalog
from tfprof_polars.store.locations import from_user
from tfprof_polars.store.sources import Failure

if TYPE_CHECKING:
    import duckdb
    import pyarrow

    from tfprof_polars.query.database import Database

Source = str | os.PathLike[str] | bytes | bytearray | memoryview


class Profiles:
    """Any number of profiles as one set of tables and views. Make it with `load`."""

    def __init__(self, contents: Contents, inventory: Inventory) -> None:
        self._contents, self._inventory = contents, inventory

    def table(self, name: str) -> pl.DataFrame:
        """Any table or view."""
        if name not in catalog.public_names():
            raise QueryError(f"there is no table {name}; there is {', '.join(sorted(catalog.public_names()))}")
        if not self._contents.exports and (table := self._contents.imported_table(name)):
            return table.frame().clone()
        return self.sql(f"FROM {name}")

    def arrow(self, name: str) -> "pyarrow.Table":
        """Any table or view, as Arrow."""
        return self.table(name).to_arrow()

    def sql(self, query: str, parameters: Sequence[object] = ()) -> pl.DataFrame:
        """The result of a DuckDB query. `parameters` fill its `?` marks."""
        return self._database.query(query, parameters)

    def connect(self) -> "duckdb.DuckDBPyConnection":
        """A new DuckDB connection with every table and view. Each is built when a query first reads it."""
        from tfprof_polars.query.database import Database

        database = Database(self._contents, keeps_summaries=False)
        database.require(catalog.public_names())
        return database.connection

    def export(
        self,
        target: str | os.PathLike[str],
        *,
        tables: Iterable[str] | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> None:
        """Add these profiles to a Parquet dataset, or to a DuckDB file if the name ends in `.duckdb`."""
        from tfprof_polars.batch.export import export_loaded

        tables = [tables] if isinstance(tables, str) else tables
        export_loaded(
            self._contents, self._inventory, from_user(target), None if tables is None else list(tables), labels or {}
        )

    def __repr__(self) -> str:
        from tfprof_polars.overview import summarize
        from tfprof_polars.present.summary import summary_text

        return summary_text(summarize(self))

    def _repr_html_(self) -> str:
        import html

        return f"<pre>{html.escape(repr(self))}</pre>"

    @cached_property
    def _database(self) -> "Database":
        from tfprof_polars.query.database import Database

        return Database(self._contents)


def load(
    *sources: Source | Iterable[Source],
    run: str | None = None,
    latest: bool = False,
    device: str | None = None,
    steps: slice | None = None,
    salvage: bool = False,
) -> Profiles:
    """Open profile files, folders, globs, URLs, exports, or the bytes of an XSpace.

    `run` is a glob on run names, and `latest` keeps the newest run. `device` keeps one device, and `steps` a slice of
    each profile's steps. `salvage` reads the whole planes of a truncated file. If only some sources fail, they are
    warned of and listed in the table `failures`; if all do, ProfileError is raised.
    """
    single = (str, os.PathLike, bytes, bytearray, memoryview)
    flat = [one for source in sources for one in ([source] if isinstance(source, single) else source)]
    if steps is not None and (not isinstance(steps, slice) or steps.step not in (None, 1)):
        raise ValueError("steps must be a slice without a stride, such as slice(5, None)")
    locations = [from_user(source) for source in flat if isinstance(source, str | os.PathLike)]
    in_memory = [bytes(source) for source in flat if not isinstance(source, str | os.PathLike)]
    inventory = Inventory.of(locations).choosing(run, latest=latest)
    profiles, failures = open_profiles(inventory, Selection(device, steps), salvage, in_memory)
    for failure in failures:
        warnings.warn(failure.message, stacklevel=2)
    return profiles


def open_profiles(
    inventory: Inventory, selection: Selection, salvage: bool, in_memory: Sequence[bytes] = ()
) -> tuple[Profiles, list[Failure]]:
    imported: list[Profile] = []
    failures = list(inventory.failures)
    for capture in inventory.captures:
        try:
            imported.append(read_capture(capture, salvage=salvage))
            failures += skipped_files(imported[-1])
        except ProfileError as error:
            failures.append(Failure(capture.identity, str(error)))
    for data in dict.fromkeys(in_memory):
        imported.append(_from_bytes(data, salvage=salvage))
    if not imported and not inventory.exports:
        raise all_failed(failures)
    profiles = Profiles(Contents(imported, inventory.stored, inventory.exports, failures, selection), inventory)
    if selection:
        _check_selection(
            profiles, Profiles(Contents(imported, inventory.stored, inventory.exports), inventory), selection
        )
    return profiles, failures


def prepare(profiles: Profiles, tables: Sequence[str], views: Sequence[str]) -> None:
    """Build tables on other threads while this one plans views, for a caller that is about to need them all."""
    with profiles._contents.building(tables):
        profiles._database.require(views)


def failed_just_now(profiles: Profiles) -> bool:
    return bool(profiles._contents.failures)


def failures_within_runs(profiles: Profiles) -> pl.DataFrame:
    """Hosts that are missing from these runs, whether they failed just now or when they were exported."""
    failures = profiles.table("failures")
    return failures.join(profiles.table("profiles"), on="run", how="semi") if failures.height else failures


def _check_selection(narrowed: Profiles, whole: Profiles, selection: Selection) -> None:
    """A mistyped device would otherwise look like an idle one."""
    if selection.device is not None:
        devices = whole.table("device_utilization")["device"].unique().sort()
        if selection.device.lower() not in devices.str.to_lowercase():
            raise ProfileError(f"no op ran on a device {selection.device}; there is {', '.join(devices) or 'none'}")
    if selection.steps is not None and narrowed.table("steps").is_empty():
        most = whole.table("steps").group_by("profile_id").len()["len"].max() or 0
        raise ProfileError(f"no step lies in that range; steps are counted from 0, and there are {most!s}")


@dataclass(frozen=True)
class _InMemory:
    data: bytes
    label: str = "<bytes>"

    def open(self) -> AbstractContextManager[IO[bytes]]:
        return io.BytesIO(self.data)

    def check_unchanged(self) -> None:
        """Bytes cannot change."""


def _from_bytes(data: bytes, *, salvage: bool) -> Profile:
    key = sha256(data).hexdigest()[:16]
    path = f"memory:{key}"
    return read_xspace(
        Identity(key, f"memory-{key[:8]}", "memory", path, path, f"0:{key}"), _InMemory(data), salvage=salvage
    )
