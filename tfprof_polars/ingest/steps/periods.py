"""The wall time that each step cost the program."""

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import Indices
from tfprof_polars.columns.gathering import take
from tfprof_polars.columns.intervals import Intervals
from tfprof_polars.columns.series import nullable
from tfprof_polars.ingest.ops.spans import OpSpans
from tfprof_polars.ingest.steps.breakdown import step_windows
from tfprof_polars.ingest.timeline.roles import Runs

_NOTABLE_GAPS = 0.05


def with_periods(steps: pl.DataFrame, spans: OpSpans, step_of_event: Indices) -> pl.DataFrame:
    """For marked steps, which have a `marker_start` and a `marker_end`.

    A period ends when the next marker starts or, if that is later, when its own device work ends.
    """
    rows = spans.placed(spans.rows_on(Runs.ON_POOL, Runs.ON_STREAMS, Runs.ON_CORE))
    step, start = take(step_of_event, take(spans.event, rows)), take(spans.start, rows)
    end = start + take(spans.duration, rows)
    marker_start, marker_end = steps["marker_start"].to_numpy(), steps["marker_end"].to_numpy()
    work_end = np.append(marker_start, 0)  # The last entry serves the work outside steps.
    np.maximum.at(work_end, step, end)
    done = np.maximum(work_end[:-1], marker_end)
    begin = marker_start[0]
    if (step == 0).any():  # A host that runs ahead finds the device still busy with earlier work.
        begin = end[(step < 0) & (end <= start[step == 0].min())].max(initial=begin)
    edges = np.maximum.accumulate(np.append(begin, np.maximum(np.append(marker_start[1:], done[-1]), work_end[:-1])))
    period, is_known = np.diff(edges), steps["is_complete"].to_numpy(writable=True)
    gaps = (edges[1:] - np.maximum(done, edges[:-1])).clip(0)
    is_known[-1] &= gaps[:-1][is_known[:-1]].sum() <= _NOTABLE_GAPS * period[:-1][is_known[:-1]].sum()
    return steps.with_columns(period_start_ps=edges[:-1], period_ps=nullable(period, is_known))


def back_to_back(steps: pl.DataFrame) -> pl.DataFrame:
    """For steps that are their own periods."""
    return steps.with_columns(period_start_ps="start_ps", period_ps=pl.when("is_complete").then("duration_ps"))


def with_input_after(steps: pl.DataFrame, waits: Intervals) -> pl.DataFrame:
    spans = step_windows(steps)
    gap_start = np.maximum.accumulate(spans.end)[:-1]
    waited = waits.within(gap_start, np.maximum(spans.start[1:], gap_start))
    return steps.with_columns(input_after_ps=np.append(waited, 0)[: steps.height])
