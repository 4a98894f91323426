"""Allocations: the `memory_events` table, and the bytes that each op asked for."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from tfprof_polars.arrays import Indices, union, unset, where
from tfprof_polars.ingest.gathering import take
from tfprof_polars.ingest.kinds import named, stat
from tfprof_polars.ingest.layout import on
from tfprof_polars.ingest.op_spans import OpSpans
from tfprof_polars.ingest.roles import Role
from tfprof_polars.ingest.timeline import Timeline
from tfprof_polars.ingest.vocabulary import HostEvent, Stat
from tfprof_polars.series import as_codes, nullable

_IS_ALLOCATION = named(HostEvent.MEMORY_ALLOCATION)
_ALLOCATOR = pl.coalesce(stat(Stat.ALLOCATOR_NAME), stat(Stat.INDEX_ON_HOST), stat(Stat.DEVICE_ORDINAL))
_OP = stat(Stat.TF_OP).replace("(null)", None)
# The columns of `memory_events` that are stats as they stand.
OF_ALLOCATOR = {
    "available_bytes": Stat.BYTES_AVAILABLE,
    "lifetime_peak_bytes": Stat.PEAK_BYTES_IN_USE,
    "fragmentation": Stat.FRAGMENTATION,
}
OF_BLOCK = {"address": Stat.ADDRESS, "requested_bytes": Stat.REQUESTED_BYTES, "allocation_bytes": Stat.ALLOCATION_BYTES}


def find_memory_events(timeline: Timeline) -> Indices:
    return timeline.placed(timeline.select(on(Role.HOST) & (_IS_ALLOCATION | named(HostEvent.MEMORY_DEALLOCATION))))


def find_highs(timeline: Timeline, events: Indices) -> Indices:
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


def memory_events(
    timeline: Timeline, step_of_event: Indices, batches: list[Indices], stats: dict[str, Stat]
) -> Iterator[pl.DataFrame]:
    described = timeline.kinds.select(
        allocator=_ALLOCATOR,
        is_allocation=_IS_ALLOCATION,
        framework_op=_OP,
        region=stat(Stat.REGION_TYPE).replace("(null)", None),
        shape=stat(Stat.TENSOR_SHAPES),
    )
    if len(batches) > 1:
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
    host_rows, gpu_rows = spans.rows_on("host"), spans.rows_on("GPU")
    gpu_rows = gpu_rows[spans.launch[gpu_rows] >= 0]
    launches = pl.DataFrame(
        {"op": op_names[spans.kind[gpu_rows]], "time": timeline.start[spans.launch[gpu_rows]], "gpu_row": gpu_rows}
    )
    is_on_gpu = timeline.of_kinds(_ALLOCATOR.str.starts_with("GPU"), events)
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
