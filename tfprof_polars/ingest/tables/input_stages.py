"""The stages of tf.data pipelines, step by step."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import Indices, Longs
from tfprof_polars.columns.intervals import containing
from tfprof_polars.columns.series import nullable
from tfprof_polars.ingest.profile import Request
from tfprof_polars.ingest.steps.breakdown import step_windows
from tfprof_polars.ingest.tables import Builder
from tfprof_polars.ingest.trace import Trace


def _input_stage_steps(trace: Trace, _: Request) -> Iterator[pl.DataFrame]:
    pipelines, steps = trace.pipelines, trace.steps.table
    if pipelines.stages.is_empty():
        return
    windows = step_windows(steps)
    until_next = np.maximum(windows.end, np.append(windows.start[1:], windows.end[-1:]))

    def rows(stage: Indices, times: Longs, **amounts: Longs) -> pl.DataFrame:
        return pl.DataFrame(
            {"number": stage, "step_id": nullable(containing(times, windows.start, until_next)), **amounts}
        )

    stage, start, calls, work = pipelines.work()
    parts = [rows(stage, start, calls=calls, work_ps=work)]
    for sign, (owners, pieces) in zip((1, -1), pipelines.waits, strict=True):
        parts.append(rows(owners, pieces.start, wait_ps=sign * (pieces.end - pieces.start)))
    totals = pl.concat(parts, how="diagonal").group_by("number", "step_id").sum().sort("number", "step_id")
    stages = pipelines.stages.with_columns(parent=pipelines.stages["stage"].gather(nullable(pipelines.parents)))
    yield totals.hstack(stages[totals["number"]])


BUILDERS: dict[str, Builder] = {"input_stage_steps": _input_stage_steps}
