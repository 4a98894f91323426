"""The FLOPs in each step, summed without a row for each op."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from tfprof_polars.columns.gathering import take
from tfprof_polars.columns.series import positions, table
from tfprof_polars.ingest.profile import Request
from tfprof_polars.ingest.tables import Builder
from tfprof_polars.ingest.trace import Trace, batch_slices

_KEY = ["device", "hlo_category"]


def _step_flops(trace: Trace, _: Request) -> Iterator[pl.DataFrame]:
    """The rows of sql/_step_flops.sql."""
    kinds, ops = trace.spans.kinds, trace.ops
    flops = kinds["flops"].fill_null(0).cast(pl.Float64).to_numpy()
    if not flops.any():
        return
    groups = kinds.select(_KEY).unique().with_row_index("group")
    group = kinds.select(_KEY).join(groups, on=_KEY, nulls_equal=True, maintain_order="left")["group"].to_numpy()
    for rows in batch_slices(len(ops)):
        kind = ops.spans.kind[rows]
        amounts = take(flops, kind) * ops.executions.occurrences[rows]
        kept = np.flatnonzero((amounts > 0) & (ops.step[rows] >= 0))
        each = table(step_id=ops.step[rows][kept], group=take(group, kind[kept]), flops=amounts[kept])
        sums = each.group_by("step_id", "group").agg(pl.col("flops").sum())
        yield sums.hstack(groups[_KEY][positions(sums["group"].to_numpy())])


BUILDERS: dict[str, Builder] = {"_step_flops": _step_flops}
