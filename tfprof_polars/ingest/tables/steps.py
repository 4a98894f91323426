"""The tables with rows for each step."""

from collections.abc import Iterator

import polars as pl

from tfprof_polars.columns.intervals import Intervals
from tfprof_polars.ingest.profile import Request
from tfprof_polars.ingest.steps.breakdown import as_device_rows, as_rows
from tfprof_polars.ingest.steps.periods import with_input_after
from tfprof_polars.ingest.tables import Builder
from tfprof_polars.ingest.trace import Trace


def _steps(trace: Trace, _: Request) -> Iterator[pl.DataFrame]:
    timeline, waits = trace.timeline, trace.host.input_waits
    yield with_input_after(trace.steps.table, Intervals.covering(timeline.start[waits], timeline.end(waits)))


def _step_breakdown(trace: Trace, _: Request) -> Iterator[pl.DataFrame]:
    if trace.steps.table.height:
        yield as_rows(trace.step_times.pooled())


def _device_step_breakdown(trace: Trace, _: Request) -> Iterator[pl.DataFrame]:
    if trace.steps.table.height:
        yield as_device_rows(trace.step_times.by_device())


BUILDERS: dict[str, Builder] = {
    "steps": _steps,
    "step_breakdown": _step_breakdown,
    "device_step_breakdown": _device_step_breakdown,
}
