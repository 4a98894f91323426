"""The tables that mirror an XSpace's own contents: events and stats."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from tfprof_polars.arrays import Indices
from tfprof_polars.formats.projection import OCCURRENCES
from tfprof_polars.formats.xevents import read_event_stats
from tfprof_polars.formats.xspace import XSpace
from tfprof_polars.ingest import _walks, clock
from tfprof_polars.ingest.nesting import self_times
from tfprof_polars.ingest.timeline import Timeline
from tfprof_polars.ingest.vocabulary import Stat, is_internal_stat
from tfprof_polars.series import as_enum, nullable, positions, table


def events(timeline: Timeline, step: Indices, batches: list[slice]) -> Iterator[pl.DataFrame]:
    own_time = self_times(timeline.parent, timeline.start, timeline.duration)
    stating, stated = timeline.sparse(Stat.SELF_DURATION_PS)
    own_time[stating] = np.clip(stated, 0, timeline.duration[stating])
    depth = np.empty(len(timeline), np.int32)
    _walks.measure_depth(timeline.parent, depth)
    kinds = timeline.kinds.select("event_type_id", "plane_id", "name", "type", pl.col("is_internal").fill_null(False))
    kinds = pl.DataFrame(list(map(as_enum, kinds))) if len(batches) > 1 else kinds
    for rows in batches:
        ids = np.arange(rows.start, rows.stop, dtype=np.int32)
        has_start, has_duration = (timeline.flaws[rows] & flaw == 0 for flaw in (clock.NO_START, clock.NO_DURATION))
        numbers = table(
            event_id=ids,
            line_id=timeline.line[rows],
            start_ps=nullable(timeline.start[rows], has_start),
            duration_ps=nullable(timeline.duration[rows], has_duration),
            self_ps=nullable(own_time[rows], has_duration),
            depth=depth[rows],
            parent_id=nullable(timeline.parent[rows]),
            step_id=nullable(step[rows]),
            occurrences=np.maximum(timeline.ints(OCCURRENCES, ids), 1),
        )
        yield numbers.hstack(kinds[positions(timeline.kind[rows])])


def event_stats(timeline: Timeline, space: XSpace) -> Iterator[pl.DataFrame]:
    for stats in read_event_stats(space):
        if timeline.name_stats.height:  # Those that follow have names of their own.
            stats = stats.cast({"name": pl.String})
        if timeline.event_at is not None:
            stats = stats.with_columns(owner=timeline.event_at[stats["owner"].to_numpy()])
        yield keyed_stats(stats, "event_id")
    if timeline.name_stats.height:
        types = timeline.kinds["event_type_id"].cast(pl.Int32).gather(timeline.kind).to_frame("owner")
        in_names = types.with_row_index("event_id").join(timeline.name_stats, on="owner", maintain_order="left_right")
        yield keyed_stats(in_names.drop("owner").rename({"event_id": "owner"}), "event_id")


def keyed_stats(stats: pl.DataFrame, key: str) -> pl.DataFrame:
    names = stats["name"]
    if isinstance(names.dtype, pl.Enum):
        flags = names.dtype.categories.to_frame("name").select(is_internal_stat(pl.col("name"))).to_series()
        return stats.rename({"owner": key}).with_columns(
            is_internal=flags[names.to_physical().cast(pl.UInt32)].fill_null(False)
        )
    return stats.rename({"owner": key}).with_columns(is_internal=is_internal_stat(pl.col("name")))
