"""Profiles whose rows an export holds."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from tfprof_polars.errors import LeftOutError
from tfprof_polars.model.identity import Identity, Record
from tfprof_polars.model.schema import REDUCTIONS, TABLES, dtypes_of
from tfprof_polars.model.selection import WHOLE, Selection
from tfprof_polars.query import catalog
from tfprof_polars.query.connection import connect
from tfprof_polars.sources.run_names import some_of
from tfprof_polars.store.exports import Export, reading, renaming

_BATCH_ROWS = 1 << 17


@dataclass(frozen=True)
class StoredProfile:
    export: Export
    record: Record
    identity: Identity  # As it is shown, since another source's run may have taken its name or its id.

    @property
    def key(self) -> str:
        """Its id in the export."""
        return self.record.identity.profile_id

    def batches(
        self,
        table: str,
        columns: Collection[str] | None = None,
        selection: Selection = WHOLE,
        during: Sequence[tuple[int, int]] = (),
    ) -> Iterator[pl.DataFrame]:
        dtypes = dtypes_of(table, columns)
        names = ", ".join(f'"{name}"' for name in dtypes)
        select = f"SELECT {names} FROM ({Stored(self.export, [self], selection).find(table)})"
        yield dtypes.to_frame()
        with connect() as connection, reading(self.export.label):
            self.export.attach(connection)
            yield from map(pl.DataFrame, connection.sql(select).to_arrow_reader(_BATCH_ROWS))


class Outdated(NamedTuple):
    export: str
    profiles: Sequence[Identity]
    unknown: Sequence[str]  # The tables that read as empty, and as `table.column` the columns that read as NULL.

    @property
    def message(self) -> str:
        runs, tables = {one.run for one in self.profiles}, {name for name in self.unknown if "." not in name}
        lacking = [f"the tables {some_of(tables, 5)}"] * bool(tables)
        if columns := {name.partition(".")[2] for name in self.unknown if name not in tables}:
            lacking.append(f"the columns {some_of(columns, 5)}")
        effect = f"They lack {' and '.join(lacking)}, so what rests on those is unknown. " if lacking else ""
        remedy = f"To refresh them, export their sources to {self.export} again."
        return f"{self.export}: an older tfprof exported these runs: {some_of(runs, 3)}. {effect}{remedy}"


class Stored:
    """Some profiles of one export, as SQL straight over its storage."""

    def __init__(self, export: Export, profiles: Sequence[StoredProfile], selection: Selection) -> None:
        self.export, self._profiles, self.selection = export, profiles, selection
        self.keys = [profile.key for profile in profiles]
        self.identities = [profile.identity for profile in profiles]

    def profiles(self, ids: Collection[str] | None = None) -> list[StoredProfile]:
        return [profile for profile in self._profiles if ids is None or profile.identity.profile_id in ids]

    def of_runs(self, runs: Collection[str]) -> "Stored":
        return Stored(self.export, [one for one in self._profiles if one.identity.run in runs], self.selection)

    def outdated(self) -> Outdated | None:
        if not (old := [profile for profile in self._profiles if self.export.is_outdated(profile.record)]):
            return None
        editions = dict.fromkeys(profile.record.edition for profile in old)
        unknown = dict.fromkeys(name for key in editions for name in self.export.upgrade(key).unknown())
        return Outdated(self.export.label, [profile.identity for profile in old], list(unknown))

    def find(self, name: str, columns: Collection[str] | None = None, *, by_view: bool = False) -> str | None:
        """A SELECT; None for what a view must compute."""
        if name in REDUCTIONS and TABLES.keys() >= set((view := catalog.views()[name]).reads):
            # Files supply these, so the view must not see their rows. And its own may be too many to hold.
            tables = (f"{read} AS NOT MATERIALIZED ({self.find(read)})" for read in view.reads)
            return f"WITH {', '.join(tables)} FROM ({view.select}\n)"
        if name not in TABLES:
            return self._rows(name) if name in self.export.manifest.tables and not self.selection else None
        self._check(name, "; export it anew with that table")
        source = self.selection.source_of(name)
        step_count = "(SELECT count(*) FROM _all_steps WHERE _all_steps.profile_id = own.profile_id)"
        if not (condition := self.selection.condition(source, TABLES[source].columns, step_count)):
            return self._rows(name)
        self._check(source, ", which narrowing needs")
        cells = "*" if source == name else "* EXCLUDE (device)"
        select = f"SELECT {cells} FROM ({self._rows(source)}) AS own WHERE {condition}"
        if step_count not in condition:
            return select
        self._check("steps", ", which narrowing needs")
        return f"WITH _all_steps AS ({self._rows('steps')}) {select}"

    def _check(self, table: str, remedy: str) -> None:
        if table not in self.export.manifest.tables:
            raise LeftOutError(f"{self.export.label} was exported without the table {table}{remedy}")

    def _rows(self, name: str) -> str:
        select = self.export.select(name, self.keys)
        held = {one.key: one.record.identity._replace(run=one.record.stored_run) for one in self._profiles}
        for column in ("run", "host", "profile_id"):
            shown = {one.key: getattr(one.identity, column) for one in self._profiles}
            changed = {key: value for key, value in shown.items() if value != getattr(held[key], column)}
            select = renaming(name, select, column, changed)
        return select


def by_export(profiles: Iterable[StoredProfile], selection: Selection, exports: Iterable[Export] = ()) -> list[Stored]:
    """`exports` are among them even if they give no profile."""
    grouped: dict[Export, list[StoredProfile]] = {export: [] for export in exports}
    for profile in profiles:
        grouped.setdefault(profile.export, []).append(profile)
    return [Stored(export, own, selection) for export, own in grouped.items()]
