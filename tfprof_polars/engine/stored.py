"""Profiles whose rows an export holds."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from tfprof_polars.engine.part import Part
from tfprof_polars.errors import LeftOutError
from tfprof_polars.model.identity import Identity
from tfprof_polars.model.schema import TABLES, dtypes_of
from tfprof_polars.model.selection import WHOLE, Selection
from tfprof_polars.query.connection import connect
from tfprof_polars.query.quoting import literal
from tfprof_polars.store.exports import Export, reading

_BATCH_ROWS = 1 << 17


@dataclass(frozen=True)
class StoredProfile:
    export: Export
    identity: Identity
    stored_run: str  # Its run's name in the export, which another source's run may have taken.

    def batches(
        self, table: str, columns: Collection[str] | None = None, selection: Selection = WHOLE
    ) -> Iterator[pl.DataFrame]:
        dtypes = dtypes_of(table, columns)
        select = f"SELECT {', '.join(dtypes)} FROM ({StoredPart(self.export, [self], selection).select(table)})"
        yield dtypes.to_frame()
        with connect() as connection, reading(self.export):
            self.export.attach(connection)
            yield from map(pl.DataFrame, connection.sql(select).to_arrow_reader(_BATCH_ROWS))


class StoredPart(Part):
    def __init__(self, export: Export, profiles: Sequence[StoredProfile], selection: Selection) -> None:
        super().__init__(selection)
        self.export, self._profiles = export, profiles

    def profiles(self) -> Sequence[StoredProfile]:
        return self._profiles

    def select(self, name: str) -> str | None:
        is_stored = name in self.export.manifest.tables
        if name not in TABLES:
            return self._narrowed(name) if is_stored and not self.selection else None
        if not is_stored:
            label = self.export.label
            raise LeftOutError(f"{label} was exported without the table {name}; export it anew with that table")
        return self._narrowed(name)

    def _narrowed(self, name: str) -> str:
        profiles, selection = self._profiles, self.selection
        rows = partial(self.export.select, profile_ids=[profile.identity.profile_id for profile in profiles])
        is_one_device = name == "step_breakdown" and selection.has_own_breakdown
        source = "device_step_breakdown" if is_one_device else name
        columns = TABLES[source].columns if source in TABLES else {"run": None}
        conditions, changes = ["true"], " EXCLUDE (device)" * is_one_device
        if selection.device is not None and "device" in columns and name != "planes":
            conditions.append(f"lower(device) = {literal(selection.device.lower())}")
        if selection.steps is not None and "step_id" in columns:
            counted = f"SELECT *, count(*) OVER (PARTITION BY profile_id) AS total FROM ({rows('steps')})"
            bounds = [
                f"step_id {operator} {bound}" + " + total" * (bound < 0)
                for operator, bound in ((">=", selection.steps.start), ("<", selection.steps.stop))
                if bound is not None
            ]
            chosen = f"SELECT (profile_id, step_id) FROM ({counted}) WHERE {' AND '.join(['true', *bounds])}"
            conditions.append(f"(profile_id, step_id) IN ({chosen})")
        renamed = {one.stored_run: one.identity.run for one in profiles if one.stored_run != one.identity.run}
        if renamed and "run" in columns:
            cases = " ".join(f"WHEN {literal(old)} THEN {literal(new)}" for old, new in renamed.items())
            changes += f" REPLACE (CASE run {cases} ELSE run END AS run)"
        for needed in (source, *(["steps"] if len(conditions) > 1 and selection.steps else [])):
            if needed not in self.export.manifest.tables:
                raise LeftOutError(
                    f"{self.export.label} was exported without the table {needed}, which narrowing needs"
                )
        return f"SELECT *{changes} FROM ({rows(source)}) WHERE {' AND '.join(conditions)}"


def by_export(profiles: Iterable[StoredProfile], selection: Selection) -> list[StoredPart]:
    grouped = defaultdict(list)
    for profile in profiles:
        grouped[profile.export].append(profile)
    return [StoredPart(export, own, selection) for export, own in grouped.items()]
