"""The tables that mirror a recording's own contents: its planes, lines, events and stats."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import polars as pl

from tfprof_polars.columns import _walks
from tfprof_polars.columns.arrays import NONE, Indices, Longs, Mask, appended, where
from tfprof_polars.columns.nesting import self_times
from tfprof_polars.columns.series import as_codes, nullable, positions, table
from tfprof_polars.formats.projection import OCCURRENCES
from tfprof_polars.ingest.backends.peaks import Peaks
from tfprof_polars.ingest.profile import Request
from tfprof_polars.ingest.tables import Builder
from tfprof_polars.ingest.timeline import clock
from tfprof_polars.ingest.timeline.timeline import Timeline
from tfprof_polars.ingest.timeline.vocabulary import Stat, is_internal_stat
from tfprof_polars.ingest.trace import Trace, batch_slices

_IS_INTERNAL = is_internal_stat(pl.col("name")).alias("is_internal")


def _planes(trace: Trace, _: Request) -> Iterator[pl.DataFrame]:
    peaks = [trace.peaks.get(device, Peaks()) for device in trace.timeline.planes["device"]]
    rates = table(
        peak_gigaflops_per_second=pl.Series([one.teraflops and 1e3 * one.teraflops for one in peaks], dtype=pl.Float64),
        peak_gigabytes_per_second=pl.Series([one.gigabytes for one in peaks], dtype=pl.Float64),
    )
    yield trace.timeline.planes.hstack(rates)


def _events(trace: Trace, request: Request) -> Iterator[pl.DataFrame]:
    timeline, step = trace.timeline, trace.steps.of_event
    kinds = timeline.kinds.select("event_type_id", "plane_id", "name", "type", pl.col("is_internal").fill_null(False))
    kinds = pl.DataFrame([as_codes(column, len(timeline)) for column in kinds])
    for rows, own_time, depth in _nested(timeline, timeline.touching(request.during)):
        ids = np.arange(rows.start, rows.stop, dtype=np.int32)
        stated, is_stated = timeline.lookup(Stat.SELF_DURATION_PS, ids)
        own_time[is_stated] = np.clip(stated[is_stated], 0, timeline.duration[rows][is_stated])
        has_start, has_duration = (timeline.flaws[rows] & flaw == 0 for flaw in (clock.NO_START, clock.NO_DURATION))
        numbers = table(
            event_id=ids,
            line_id=timeline.line[rows],
            start_ps=nullable(timeline.start[rows], has_start),
            duration_ps=nullable(timeline.duration[rows], has_duration),
            self_ps=nullable(own_time, has_duration),
            depth=depth,
            parent_id=nullable(timeline.parent[rows]),
            step_id=nullable(step[rows]),
            occurrences=np.maximum(timeline.ints(OCCURRENCES, ids), 1),
        )
        yield numbers.hstack(kinds[positions(timeline.kind[rows])])


def _nested(timeline: Timeline, is_wanted: Mask | None) -> Iterator[tuple[slice, Longs, Indices]]:
    """Each batch's self times and depths. They are worked out for a few whole trees of events at a time."""
    roots = appended(where((timeline.parent < 0) & (timeline.flaws == 0)), np.int32(len(timeline)))
    starts = np.array([rows.start for rows in batch_slices(len(timeline))], np.int32)
    for first, last in pairwise(sorted({0, *roots[np.searchsorted(roots, starts)].tolist(), len(timeline)})):
        if is_wanted is not None and not is_wanted[first:last].any():
            continue
        parent = np.maximum(timeline.parent[first:last] - first, NONE)
        own_time = self_times(parent, timeline.start[first:last], timeline.duration[first:last])
        _walks.measure_depth(parent, depth := np.empty_like(parent))
        for rows in batch_slices(last - first):
            yield slice(first + rows.start, first + rows.stop), own_time[rows], depth[rows]


def _event_stats(trace: Trace, request: Request) -> Iterator[pl.DataFrame]:
    timeline = trace.timeline
    text: pl.DataType = pl.String()
    for stats in trace.recording.event_stats(timeline.event_at, timeline.touching(request.during)):
        text = stats["name"].dtype
        yield _keyed(stats, "event_id")
    if timeline.name_stats.height:
        types = timeline.kinds["event_type_id"].cast(pl.Int32).gather(timeline.kind).to_frame("owner")
        in_names = types.with_row_index("event_id").join(timeline.name_stats, on="owner", maintain_order="left_right")
        in_names = in_names.drop("owner").rename({"event_id": "owner"}).cast({"name": text, "str_value": text})
        yield _keyed(in_names, "event_id")


def _keyed(stats: pl.DataFrame, key: str) -> pl.DataFrame:
    return stats.with_columns(_IS_INTERNAL).hstack([stats["owner"].alias(key)])


BUILDERS: dict[str, Builder] = {
    "planes": _planes,
    "lines": lambda trace, _: [trace.timeline.lines],
    "event_types": lambda trace, _: [trace.timeline.event_types],
    "events": _events,
    "event_stats": _event_stats,
    "event_type_stats": lambda trace, _: [_keyed(trace.recording.event_type_stats(with_bytes=True), "event_type_id")],
    "plane_stats": lambda trace, _: [_keyed(trace.timeline.plane_stats, "plane_id")],
}
