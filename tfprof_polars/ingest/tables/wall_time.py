"""The tables `wall_time` and `wall_spans` of a timeline, and the sums of sql/_wall_sums.sql."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import where
from tfprof_polars.columns.series import positions
from tfprof_polars.ingest.profile import Request
from tfprof_polars.ingest.tables import Builder
from tfprof_polars.ingest.trace import Trace, batch_slices


def _wall_time(trace: Trace, _: Request) -> Iterator[pl.DataFrame]:
    if wall := trace.wall_time:
        for device, (step, label, time) in wall.by_device.items():
            yield wall.causes[positions(label)].with_columns(
                step_id=step, device=pl.lit(device, pl.Categorical), time_ps=time
            )


def _wall_sums(trace: Trace, request: Request) -> Iterator[pl.DataFrame]:
    ids = request.selection.step_ids(trace.steps.table.height)
    if wall := trace.wall_time:
        for device, (step, label, time) in wall.by_device.items():
            rows = slice(None) if ids is None else where((step >= ids.start) & (step < ids.stop))
            totals = np.zeros(wall.causes.height, np.int64)
            np.add.at(totals, label[rows], time[rows])
            yield wall.causes.with_columns(device=pl.lit(device), time_ps=totals).filter(totals > 0)


def _wall_spans(trace: Trace, _: Request) -> Iterator[pl.DataFrame]:
    if divider := trace.period_divider():
        for spans in divider.spans():
            yield from (spans[rows] for rows in batch_slices(spans.height))


BUILDERS: dict[str, Builder] = {"wall_time": _wall_time, "_wall_sums": _wall_sums, "wall_spans": _wall_spans}
