"""Where the rows of each table come from: imported profiles, exports, or both."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING

import polars as pl
import polars.selectors as cs

from tfprof_polars import metrics
from tfprof_polars.errors import LeftOutError
from tfprof_polars.ingest.profile import Profile, Selection
from tfprof_polars.ingest.run_profile import RunProfile
from tfprof_polars.inventory import StoredProfile
from tfprof_polars.query.lazy_table import LazyTable
from tfprof_polars.schema import OP_SUMS, SUMMARY_VIEWS, TABLES
from tfprof_polars.store.exports import Export, literal
from tfprof_polars.store.sources import Failure
from tfprof_polars.threads import finished, thread_count

if TYPE_CHECKING:
    from tfprof_polars.query.connection import Connection

_SMALL_ROWS = 20_000
_TABLES_AT_ONCE = 2

Aggregation = Callable[[pl.LazyFrame], pl.LazyFrame]
Rows = Callable[[Profile, Selection], pl.DataFrame]


def _node_calls(profile: Profile, selection: Selection) -> pl.DataFrame:
    return profile.table("node_records", selection) if isinstance(profile, RunProfile) else profile.op_calls(selection)


def _xspace_ops(profile: Profile, selection: Selection) -> pl.DataFrame:
    return TABLES["ops"].empty if isinstance(profile, RunProfile) else profile.table("ops", selection)


# Private views whose rows imported profiles supply themselves.
_REDUCED: dict[str, tuple[pl.Schema, Rows]] = {
    "_op_sums": (OP_SUMS, lambda profile, selection: profile.op_sums(selection)),
    "_xspace_ops": (TABLES["ops"].dtypes, _xspace_ops),
    "_memory_highs": (TABLES["memory_events"].dtypes, lambda profile, selection: profile.memory_highs(selection)),
}
# For imported profiles, these views are answered by their Polars twins, from rows like those of the table named.
_TWINS: dict[str, tuple[Aggregation, str, Rows]] = {
    "op_metrics": (metrics.op_metrics, "ops", lambda profile, selection: profile.op_sums(selection)),
    "device_utilization": (metrics.device_utilization, "ops", lambda profile, chosen: profile.op_intervals(chosen)),
    "step_summary": (metrics.step_summary, "steps", lambda profile, selection: profile.table("steps", selection)),
    "node_type_summary": (metrics.node_type_summary, "ops", _node_calls),
}


@dataclass
class Contents:
    imported: Sequence[Profile] = ()
    stored: Sequence[StoredProfile] = ()
    exports: Sequence[Export] = ()
    failures: Sequence[Failure] = ()
    selection: Selection = field(default_factory=Selection)
    _tables: dict[str, LazyTable] = field(default_factory=dict)

    def prepare(self, connection: "Connection") -> None:
        for export in self.exports:
            export.attach(connection)

    def parts(self, name: str) -> Sequence[LazyTable | str] | None:
        if not self.stored and not (self.exports and name == "failures"):
            table = self.imported_table(name)
            return None if table is None else [table]
        if name == "failures":
            selects = filter(None, (export.select(name) for export in self.exports))
            return [*filter(None, [self.imported_table(name)]), *selects]
        lacking = next((export for export in self._by_export if name not in export.manifest.tables), None)
        if name not in TABLES and (lacking or self.selection or name not in SUMMARY_VIEWS):
            return None
        if lacking:
            raise LeftOutError(f"{lacking.label} was exported without the table {name}; export it anew with that table")
        parts: list[LazyTable | str] = [self._select(export, name) for export in self._by_export]
        if self.imported:
            parts.append(self.imported_table(name) or self._imported_summary(name))
        return parts

    def imported_table(self, name: str) -> LazyTable | None:
        """The imported profiles' rows, if they can be had without SQL."""
        if name in self._tables:
            return self._tables[name]
        # The builders must not refer to self, or only a garbage collection could free these profiles.
        imported, selection = self.imported, self.selection
        if name == "failures":
            return self._lazy(name, TABLES[name].dtypes, partial(failure_rows, self.failures))
        if name in TABLES or name in _REDUCED:
            dtypes, rows = _REDUCED.get(name) or (TABLES[name].dtypes, lambda one, chosen: one.table(name, chosen))
            return self._lazy(
                name, dtypes, lambda: pl.concat([rows(one, selection) for one in imported] or [dtypes.to_frame()])
            )
        if name in _TWINS:
            aggregate, like, rows = _TWINS[name]
            dtypes = _result_types(aggregate, like)
            return self._lazy(
                name,
                dtypes,
                lambda: _in_order([*_aggregate(aggregate, rows, imported, selection)] or [dtypes.to_frame()]),
            )
        return None

    @contextmanager
    def building(self, names: Sequence[str]) -> Iterator[None]:
        """Build these tables on other threads. A failure shows when its table is asked for."""
        pool = ThreadPoolExecutor(min(thread_count(), _TABLES_AT_ONCE))
        try:
            futures = [pool.submit(table.frame) for table in filter(None, map(self.imported_table, names))]
            yield
            for future in futures:
                finished([future])
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _lazy(self, name: str, dtypes: pl.Schema, build: Callable[[], pl.DataFrame]) -> LazyTable:
        return self._tables.setdefault(name, LazyTable(dtypes, build))

    def _imported_summary(self, name: str) -> LazyTable:
        from tfprof_polars.query.database import Database

        frame = Database(Contents(self.imported)).query(f"FROM {name}")
        return LazyTable(frame.schema, lambda: frame)

    @cached_property
    def _by_export(self) -> dict[Export, list[StoredProfile]]:
        grouped = defaultdict(list)
        for profile in self.stored:
            grouped[profile.export].append(profile)
        return dict(grouped)

    def _select(self, export: Export, name: str) -> str:
        profiles, selection = self._by_export[export], self.selection
        rows = partial(export.select, profile_ids=[profile.identity.profile_id for profile in profiles])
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
            if needed not in export.manifest.tables:
                raise LeftOutError(f"{export.label} was exported without the table {needed}, which narrowing needs")
        return f"SELECT *{changes} FROM ({rows(source)}) WHERE {' AND '.join(conditions)}"


def _aggregate(
    aggregate: Aggregation, rows: Rows, imported: Sequence[Profile], selection: Selection
) -> Iterator[pl.DataFrame]:
    """Small profiles are aggregated together, which saves the fixed cost of a query for each."""
    small = []
    for profile in imported:
        frame = rows(profile, selection)
        if frame.height < _SMALL_ROWS and len(imported) > 1:
            small.append(frame.cast({cs.enum() | cs.categorical(): pl.String}))
        else:
            yield _collect(aggregate, frame)
    if small:
        yield _collect(aggregate, pl.concat(small, how="diagonal_relaxed"))


def _collect(aggregate: Aggregation, rows: pl.DataFrame) -> pl.DataFrame:
    """The streaming engine is the faster on many rows, but slow to start."""
    return aggregate(rows.lazy()).collect(engine="in-memory" if rows.height < _SMALL_ROWS else "streaming")


@cache
def _result_types(aggregate: Aggregation, table: str) -> pl.Schema:
    return aggregate(TABLES[table].empty.lazy()).collect_schema()


def _in_order(parts: list[pl.DataFrame]) -> pl.DataFrame:
    return parts[0] if len(parts) == 1 else pl.concat(parts).sort("run", "host", "profile_id", maintain_order=True)


def failure_rows(failures: Sequence[Failure]) -> pl.DataFrame:
    rows = [
        (one.identity.profile_id, one.identity.run or None, one.identity.host or None, one.identity.path, one.message)
        for one in failures
    ]
    return pl.DataFrame(rows, TABLES["failures"].dtypes, orient="row") if rows else TABLES["failures"].empty
