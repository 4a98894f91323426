"""Turns files into tables. This is what a worker does, and its result is what the cache keeps. There is no SQL here."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import polars as pl

from tfprof_polars.columns.threads import parallel_map
from tfprof_polars.engine.aggregations import TWINS
from tfprof_polars.errors import ProfileError
from tfprof_polars.ingest.profile import Profile
from tfprof_polars.model.identity import PROFILE, Identity
from tfprof_polars.model.options import ReadOptions
from tfprof_polars.model.schema import LAST_TABLE, REDUCTIONS, TABLES, dtypes_of, is_long
from tfprof_polars.model.selection import Selection
from tfprof_polars.sources.failures import Failure, skipped_files
from tfprof_polars.sources.search import Capture

Needs = Mapping[str, Collection[str] | None]  # Tables, each with the columns that are needed, or None for all.

# They cost as much as the events, or as the program, and few questions need them.
_SELDOM = (
    *("event_types", "event_type_stats", "device_utilization", "node_type_summary"),
    *("_step_communication", "_live_blocks"),
)
SHORT_TABLES: Needs = {
    name: None for name in (*TABLES, *REDUCTIONS, *TWINS) if not is_long(name) and name not in (*_SELDOM, "failures")
}
# These tables are begun first, since they take longest and others wait for what they work out.
_SLOWEST = {"wall_time", "step_breakdown", "_op_sums", "_device_use"}


class Chunk(NamedTuple):
    """Some rows of one profile's table. They lack its identity, since a run's name depends on the other sources."""

    height: int
    data: pl.DataFrame | bytes | str  # A frame, its Arrow IPC stream, or the path of a file with that.

    def packed(self) -> "Chunk":
        """Without the columns that are all NULL, as half of them are with most backends."""
        if not isinstance(self.data, pl.DataFrame):
            return self
        filled = [column for column in self.data.get_columns() if column.count()] or [self.data.to_series()]
        return Chunk(self.height, pl.DataFrame(filled).write_ipc_stream(None, compression="lz4").getvalue())

    def frame(self) -> pl.DataFrame:
        return self.data if isinstance(self.data, pl.DataFrame) else pl.read_ipc_stream(self.data)


Tables = dict[str, list[Chunk]]


class Job(NamedTuple):
    capture: Capture
    needs: Needs


class Built(NamedTuple):
    short: Tables  # Nothing unless they were all built.
    others: Tables
    failures: list[Failure]  # Of some of its files, or of all if there are no tables.


def read_batch(jobs: Sequence[Job], options: ReadOptions, selection: Selection) -> list[Built]:
    """Decode each file once. All the jobs have the same needs."""
    opened = [open_capture(job.capture, options) for job in jobs]
    built = iter(build([one for one in opened if isinstance(one, Profile)], jobs[0].needs, selection, packs=True))
    return [next(built) if isinstance(one, Profile) else Built({}, {}, [one]) for one in opened]


def open_capture(capture: Capture, options: ReadOptions) -> Profile | Failure:
    try:
        return capture.read(options)
    except ProfileError as error:
        return Failure(capture.identity, str(error))


def build(profiles: Sequence[Profile], needs: Needs, selection: Selection, *, packs: bool) -> list[Built]:
    """The short tables come first, so that their diagnostics do not depend on what else is needed."""
    usual = SHORT_TABLES if SHORT_TABLES.keys() <= needs.keys() else {}
    rest = {name: columns for name, columns in needs.items() if name not in usual}
    short = _tables(profiles, usual, selection, packs)
    others = _tables(profiles, rest | {LAST_TABLE: None} if any(map(meets_damage, rest)) else rest, selection, packs)
    return list(map(Built, short, others, map(skipped_files, profiles)))


def meets_damage(table: str) -> bool:
    """Whether building it may add diagnostics: the short tables decode the HLO only of the modules that ran."""
    return is_long(table) and table.startswith("hlo_")


def schema_of(name: str, columns: Collection[str] | None = None) -> pl.Schema:
    return TWINS[name].dtypes if name in TWINS else dtypes_of(name, columns)


def _tables(profiles: Sequence[Profile], needs: Needs, selection: Selection, packs: bool) -> list[Tables]:
    def own_columns(name: str) -> list[str]:
        known, columns = Identity._fields if name == "profiles" else PROFILE, schema_of(name, needs[name]).names()
        return [one for one in columns if one not in known] or columns

    def chunks(frames: Iterable[pl.DataFrame]) -> list[Chunk]:
        own = (Chunk(rows.height, rows) for rows in frames if rows.height)
        return [chunk.packed() if packs else chunk for chunk in own]

    def of_each(name: str) -> list[list[Chunk]]:
        columns = own_columns(name)
        if name not in TWINS:
            return [chunks(profile.batches(name, columns, selection)) for profile in profiles]
        if len(profiles) == 1:
            return [chunks(rows[columns] for rows in TWINS[name].of(profiles, selection))]
        by_profile = {
            key: [rows[columns]]
            for frame in TWINS[name].of(profiles, selection)
            for (key,), rows in frame.partition_by("profile_id", as_dict=True).items()
        }
        return [chunks(by_profile.get(one.identity.profile_id, ())) for one in profiles]

    # What sorts all ops takes the most memory. It runs alone, before the others have left columns in the profile.
    built = {name: of_each(name) for name in needs if name == "device_utilization"}
    together = sorted(
        (name for name in needs if name not in (*built, LAST_TABLE)), key=lambda name: name not in _SLOWEST
    )
    bytes_each = max((profile.working_bytes for profile in profiles), default=0)
    built |= zip(together, parallel_map(of_each, together, bytes_each), strict=True)
    built |= {name: of_each(name) for name in needs if name == LAST_TABLE}
    return [{name: own[place] for name, own in built.items()} for place in range(len(profiles))]
