"""Allocations: the `memory_events` table, and the bytes that each op asked for."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import Indices, union, unset, where
from tfprof_polars.columns.gathering import take
from tfprof_polars.columns.series import as_codes, nullable
from tfprof_polars.ingest.backends.gpu import is_device_allocator
from tfprof_polars.ingest.ops.spans import OpSpans
from tfprof_polars.ingest.profile import Request
from tfprof_polars.ingest.tables import Builder
from tfprof_polars.ingest.timeline.kinds import named, stat
from tfprof_polars.ingest.timeline.roles import Role, Runs, on
from tfprof_polars.ingest.timeline.timeline import Timeline
from tfprof_polars.ingest.timeline.vocabulary import HostEvent, Stat
from tfprof_polars.ingest.trace import Trace, batch_slices

_IS_ALLOCATION = named(HostEvent.MEMORY_ALLOCATION)
_ALLOCATOR = pl.coalesce(stat(Stat.ALLOCATOR_NAME), stat(Stat.INDEX_ON_HOST), stat(Stat.DEVICE_ORDINAL))
_OP = stat(Stat.TF_OP).replace("(null)", None)
# The columns of `memory_events` that are stats as they stand.
_OF_ALLOCATOR = {
    "available_bytes": Stat.BYTES_AVAILABLE,
    "lifetime_peak_bytes": Stat.PEAK_BYTES_IN_USE,
    "fragmentation": Stat.FRAGMENTATION,
}
_OF_BLOCK = {
    "address": Stat.ADDRESS,
    "requested_bytes": Stat.REQUESTED_BYTES,
    "allocation_bytes": Stat.ALLOCATION_BYTES,
}


def _find(timeline: Timeline) -> Indices:
    return timeline.placed(timeline.select(on(Role.HOST) & (_IS_ALLOCATION | named(HostEvent.MEMORY_DEALLOCATION))))


def _find_highs(timeline: Timeline, events: Indices) -> Indices:
    """Those of the events at which an allocator's use is last at its highest, or its lifetime peak is highest."""
    allocator = timeline.of_kinds(_ALLOCATOR.rank("dense").fill_null(0).cast(pl.Int64), events).to_numpy()
    used = timeline.ints(Stat.BYTES_ALLOCATED, events) + timeline.ints(Stat.BYTES_RESERVED, events, 0)
    rows = []
    for amount in (used, timeline.ints(Stat.PEAK_BYTES_IN_USE, events)):
        highest, last = np.full(allocator.max() + 1, amount.min()), unset(allocator.max() + 1)
        np.maximum.at(highest, allocator, amount)
        at_highest = where(amount == take(highest, allocator))
        last[allocator[at_highest]] = at_highest
        rows.append(events[last[last >= 0]])
    return union(*rows)


def _memory_events(trace: Trace, _: Request) -> Iterator[pl.DataFrame]:
    events = _find(trace.timeline)
    return _describe(trace, [events[rows] for rows in batch_slices(len(events))], _OF_ALLOCATOR | _OF_BLOCK)


def _memory_highs(trace: Trace, request: Request) -> Iterator[pl.DataFrame]:
    events, step = _find(trace.timeline), trace.steps.of_event
    if (ids := request.selection.step_ids(trace.steps.table.height)) is not None:
        events = events[(step[events] >= ids.start) & (step[events] < ids.stop)]
    if len(events):
        yield from _describe(trace, [_find_highs(trace.timeline, events)], _OF_ALLOCATOR)


def _describe(trace: Trace, batches: list[Indices], stats: dict[str, Stat]) -> Iterator[pl.DataFrame]:
    timeline, step_of_event = trace.timeline, trace.steps.of_event
    described = timeline.kinds.select(
        allocator=_ALLOCATOR,
        is_allocation=_IS_ALLOCATION,
        framework_op=_OP,
        region=stat(Stat.REGION_TYPE).replace("(null)", None),
        shape=stat(Stat.TENSOR_SHAPES),
    )
    described = pl.DataFrame(list(map(as_codes, described)))
    for events in batches:
        yield described[take(timeline.kind, events).view(np.uint32)].with_columns(
            event_id=events,
            step_id=nullable(step_of_event[events]),
            start_ps=take(timeline.start, events),
            used_bytes=timeline.series(Stat.BYTES_ALLOCATED, events) + timeline.ints(Stat.BYTES_RESERVED, events, 0),
            **{column: timeline.series(name, events) for column, name in stats.items()},
        )


def allocated_by_ops(timeline: Timeline, spans: OpSpans) -> pl.Series:
    """For each op row, the bytes allocated for it; NULL if none were recorded.

    A GPU's memory goes to the next launch of the op that the allocation names, and other memory to the host op
    around the allocation.
    """
    events = timeline.placed(timeline.select(on(Role.HOST) & _IS_ALLOCATION))
    if not len(events) or not len(spans.event):
        return pl.Series(dtype=pl.Int64).clear(len(spans.event))
    names = pl.concat([timeline.kinds.select(_OP).to_series(), spans.kinds["framework_op"]]).rank("dense")
    allocation_names, op_names = names[: timeline.kinds.height], names[timeline.kinds.height :]
    host_rows, gpu_rows = spans.rows_on(Runs.ON_HOST), spans.rows_on(Runs.ON_STREAMS)
    gpu_rows = gpu_rows[spans.launch[gpu_rows] >= 0]
    launches = pl.DataFrame(
        {"op": op_names[spans.kind[gpu_rows]], "time": timeline.start[spans.launch[gpu_rows]], "gpu_row": gpu_rows}
    )
    is_on_gpu = timeline.of_kinds(is_device_allocator(_ALLOCATOR), events)
    allocations = pl.DataFrame(
        {
            "op": allocation_names[take(timeline.kind, events)],
            "time": take(timeline.start, events),
            "bytes": timeline.ints(Stat.REQUESTED_BYTES, events, 0),
            "host_row": pl.Series(host_rows).gather(nullable(timeline.nearest(spans.event[host_rows])[events])),
        }
    ).with_columns(pl.when(is_on_gpu).then("op").alias("op"))
    totals = (
        allocations.sort("time")
        .join_asof(launches.sort("time"), on="time", by="op", strategy="forward", check_sortedness=False)
        .group_by(row=pl.coalesce("gpu_row", "host_row"))
        .agg(pl.col("bytes").sum())
        .drop_nulls()
    )
    allocated = np.full(len(spans.event), -1, np.int64)
    allocated[totals["row"].to_numpy()] = totals["bytes"].to_numpy()
    return nullable(allocated)


BUILDERS: dict[str, Builder] = {"memory_events": _memory_events, "_memory_highs": _memory_highs}
