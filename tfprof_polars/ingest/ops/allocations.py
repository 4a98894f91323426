"""The memory that each op asked for."""

import numpy as np
import polars as pl

from tfprof_polars.columns.gathering import take
from tfprof_polars.columns.series import nullable
from tfprof_polars.ingest.backends.gpu import is_device_allocator
from tfprof_polars.ingest.ops.spans import OpSpans
from tfprof_polars.ingest.timeline.kinds import named, stat
from tfprof_polars.ingest.timeline.roles import Role, Runs, on
from tfprof_polars.ingest.timeline.timeline import Timeline
from tfprof_polars.ingest.timeline.vocabulary import HostEvent, Stat

IS_ALLOCATION = named(HostEvent.MEMORY_ALLOCATION)
ALLOCATOR = pl.coalesce(stat(Stat.ALLOCATOR_NAME), stat(Stat.INDEX_ON_HOST), stat(Stat.DEVICE_ORDINAL))
ALLOCATING_OP = stat(Stat.TF_OP).replace("(null)", None)


def allocated_by_ops(timeline: Timeline, spans: OpSpans) -> pl.Series:
    """For each op row, the bytes allocated for it; NULL if none were recorded.

    A GPU's memory goes to the next launch of the op that the allocation names, and other memory to the host op
    around the allocation.
    """
    events = timeline.placed(timeline.select(on(Role.HOST) & IS_ALLOCATION))
    if not len(events) or not len(spans.event):
        return pl.Series(dtype=pl.Int64).clear(len(spans.event))
    names = pl.concat([timeline.kinds.select(ALLOCATING_OP).to_series(), spans.kinds["framework_op"]]).rank("dense")
    allocation_names, op_names = names[: timeline.kinds.height], names[timeline.kinds.height :]
    host_rows, gpu_rows = spans.rows_on(Runs.ON_HOST), spans.rows_on(Runs.ON_STREAMS)
    gpu_rows = gpu_rows[spans.launch[gpu_rows] >= 0]
    launches = pl.DataFrame(
        {"op": op_names[spans.kind[gpu_rows]], "time": timeline.start[spans.launch[gpu_rows]], "gpu_row": gpu_rows}
    )
    is_on_gpu = timeline.of_kinds(is_device_allocator(ALLOCATOR), events)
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
