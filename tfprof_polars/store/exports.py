"""What a dataset and a .duckdb file have in common: profiles, and SQL that reads them as today's tables."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from typing import NamedTuple

import duckdb
import polars as pl

from tfprof_polars.errors import DatasetError
from tfprof_polars.model.layout import MANIFEST
from tfprof_polars.model.schema import TABLES
from tfprof_polars.query.connection import Connection
from tfprof_polars.query.editions import no_rows
from tfprof_polars.query.quoting import literal
from tfprof_polars.query.upgrades import Upgrade
from tfprof_polars.sources.locations import canonical
from tfprof_polars.store.manifest import Manifest
from tfprof_polars.store.records import RECORD_COLUMNS, Record, records_of


class Damage(NamedTuple):
    """A file of an export that cannot be read."""

    name: str  # Its path within the export.
    table: str
    is_missing: bool
    profile_ids: tuple[str, ...]  # The profiles whose rows of that table are lost with it.


class Export(ABC):
    manifest: Manifest

    def __init__(self, location: str) -> None:
        self.label, self.location = location, canonical(location)
        self._upgrades: dict[str, Upgrade] = {}

    @abstractmethod
    def attach(self, connection: Connection) -> None:
        """Make it readable in this connection."""

    @abstractmethod
    def stored(self, table: str, profile_ids: Collection[str]) -> str | None:
        """A SELECT of these profiles' rows as they are stored; None if there can be none."""

    @abstractmethod
    def rows(self, table: str, columns: pl.Schema) -> pl.DataFrame:
        """All of `profiles`, `labels` or `failures`. A column that is not stored is NULL."""

    def damage(self, profile_ids: Collection[str]) -> list[Damage]:
        """What is wrong with these profiles' files, as far as a quick look shows. `stored` then leaves those out."""
        return []

    @cached_property
    def records(self) -> dict[str, Record]:
        records = records_of(self.rows("profiles", RECORD_COLUMNS))
        if any(record.edition not in self.manifest.editions for record in records.values()):
            raise DatasetError(f"{self.label}: its {MANIFEST} does not describe all its profiles")
        return {key: record for key, record in records.items() if key not in self.manifest.removing}

    @cached_property
    def labels(self) -> dict[str, dict[str, str]]:
        """By profile id."""
        found: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for profile_id, _, _, key, value in self.rows("labels", TABLES["labels"].dtypes).iter_rows():
            found[profile_id][key] = value
        return dict(found)

    @cached_property
    def failures(self) -> pl.DataFrame:
        rows = self.rows("failures", TABLES["failures"].dtypes)
        return rows.filter(~pl.col("profile_id").is_in(list(self.records))) if rows.height else rows

    def upgrade(self, edition: str) -> Upgrade:
        if edition not in self._upgrades:
            self._upgrades[edition] = Upgrade(self.manifest.editions[edition], self.manifest.tables)
        return self._upgrades[edition]

    def is_outdated(self, record: Record) -> bool:
        return record.edition in self._outdated_editions

    def select(self, name: str, profile_ids: Iterable[str]) -> str:
        """A SELECT of these profiles' rows of a table or summary, with today's columns."""
        by_edition = defaultdict(list)
        for profile_id in profile_ids:
            by_edition[self.records[profile_id].edition].append(profile_id)
        return self.union(name, {key: partial(self.stored, profile_ids=ids) for key, ids in by_edition.items()})

    def union(self, name: str, editions: Mapping[str, Callable[[str], str | None]]) -> str:
        """The same, given how to select each edition's stored rows."""
        selects = [self.upgrade(key).select(name, stored) for key, stored in editions.items()]
        return " UNION ALL BY NAME ".join(f"({select})" for select in selects) or no_rows(name)

    @cached_property
    def _outdated_editions(self) -> set[str]:
        used = {record.edition for record in self.records.values()}
        return {key for key in used if self.manifest.editions[key].is_outdated(self.manifest.tables)}


def renaming(name: str, select: str, column: str, values: Mapping[str, str]) -> str:
    """The same rows, but these profiles, by id, get these values in a column."""
    if not values or (name in TABLES and column not in TABLES[name].columns):
        return select
    cases = " ".join(f"WHEN {literal(profile_id)} THEN {literal(value)}" for profile_id, value in values.items())
    return f"SELECT * REPLACE (CASE profile_id {cases} ELSE {column} END AS {column}) FROM ({select})"


@contextmanager
def reading(export: Export) -> Iterator[None]:
    try:
        yield
    except (duckdb.Error, OSError, pl.exceptions.PolarsError) as error:
        raise DatasetError(f"{export.label}: {str(error).strip().splitlines()[0]}") from None
