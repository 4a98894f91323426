"""The tables that mirror an XSpace's own contents: events and stats."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from tfprof_polars.arrays import Indices
from tfprof_polars.formats.projection import OCCURRENCES
from tfprof_polars.formats.xevents import read_event_stats
from tfprof_polars.formats.xspace import StatNames, XSpace
from tfprof_polars.ingest import _walks, clock
from tfprof_polars.ingest.nesting import self_times
from tfprof_polars.ingest.timeline import Timeline
from tfprof_polars.ingest.vocabulary import Stat, is_internal_stat
from tfprof_polars.series import as_codes, new_categorical, nullable, positions, table

_CODES_FROM_EVENTS = 20_000  # Below this, turning text into codes costs more than it saves.


def events(timeline: Timeline, step: Indices, batches: list[slice]) -> Iterator[pl.DataFrame]:
    own_time = self_times(timeline.parent, timeline.start, timeline.duration)
    stating, stated = timeline.sparse(Stat.SELF_DURATION_PS)
    own_time[stating] = np.clip(stated, 0, timeline.duration[stating])
    depth = np.empty(len(timeline), np.int32)
    _walks.measure_depth(timeline.parent, depth)
    kinds = timeline.kinds.select("event_type_id", "plane_id", "name", "type", pl.col("is_internal").fill_null(False))
    kinds = pl.DataFrame(list(map(as_codes, kinds))) if len(batches) > 1 else kinds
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
    known = space.stat_names["name"]
    labels = known.to_frame().with_columns(is_internal=is_internal_stat(pl.col("name")))
    names = StatNames(labels, known)
    if len(timeline) > _CODES_FROM_EVENTS and not timeline.name_stats.height:  # Those would need other codes.
        names = StatNames(labels.with_columns(as_codes(known)), known.cast(new_categorical()))
    for stats in read_event_stats(space, names, timeline.event_at):
        if stats["is_internal"].has_nulls():
            stats = stats.with_columns(pl.col("is_internal").fill_null(False))
        yield stats.rename({"owner": "event_id"})
    if timeline.name_stats.height:
        types = timeline.kinds["event_type_id"].cast(pl.Int32).gather(timeline.kind).to_frame("owner")
        in_names = types.with_row_index("event_id").join(timeline.name_stats, on="owner", maintain_order="left_right")
        yield keyed_stats(in_names.drop("owner").rename({"event_id": "owner"}), "event_id")


def keyed_stats(stats: pl.DataFrame, key: str) -> pl.DataFrame:
    return stats.rename({"owner": key}).with_columns(is_internal=is_internal_stat(pl.col("name")))
