"""The table `replays`: what a step would gain by each notable part of its work."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from tfprof_polars.ingest.profile import Request
from tfprof_polars.ingest.replay.clock import CLOCKED_EVENTS
from tfprof_polars.ingest.replay.model import NoPredictionError, TooFewStepsError
from tfprof_polars.ingest.replay.names import SYNCS
from tfprof_polars.ingest.replay.recorded import RecordedSteps
from tfprof_polars.ingest.replay.samples import WHOLE_CAPTURE, choose_samples
from tfprof_polars.ingest.replay.targets import Targets
from tfprof_polars.ingest.tables import Builder
from tfprof_polars.ingest.trace import Trace
from tfprof_polars.model.schema import TABLES

_FEW_EVENTS, _MORE_EVENTS = 1 << 12, 1 << 18  # In a sample. Where a few steps do not fit their recording, more may.
_NOTABLE = 0.02  # Of the period.


def _replays(trace: Trace, request: Request) -> Iterator[pl.DataFrame]:
    try:
        samples = _samples(trace, request)
    except NoPredictionError:
        return
    periods = [sum(getattr(one, name) for one in samples) for name in ("period_ms", "settled_ms", "unprofiled_ms")]
    rows = []
    for name in sorted({name for sample in samples for name in (*sample.all, SYNCS)}):
        own = [sample.all[name][:3] if name in sample.all else (0.0, 0.0, 0.0) for sample in samples]
        work, profiler, whole = map(sum, zip(*own, strict=True))
        if name == SYNCS or whole >= _NOTABLE * periods[0]:
            gains, limits = zip(*(sample.gains(name) for sample in samples), strict=True)
            facts = [*((None, None) if name == SYNCS else (work, profiler)), *periods]
            limit = limits[own.index(max(own))]  # In the steps that have most of it.
            rows += [(name, eighths, *facts, ms, limit) for eighths, ms in enumerate(np.sum(gains, 0).clip(0).tolist())]
    yield pl.DataFrame(rows, TABLES["replays"].own_dtypes, orient="row")


def _samples(trace: Trace, request: Request) -> list[Targets]:
    recorded, steps = RecordedSteps(trace), trace.steps.table
    if not steps["period_ps"].count():
        return [Targets(recorded, WHOLE_CAPTURE, 1)]
    if (ids := request.selection.step_ids(steps.height)) is not None:
        steps = steps[ids.start : ids.stop]

    def of_size(events: int) -> list[Targets]:
        samples = choose_samples(steps, recorded.steps_within(events))
        return [Targets(recorded, sample, sum(one.steps for one in samples)) for sample in samples]

    try:
        return of_size(CLOCKED_EVENTS if trace.note and trace.note.clock_ms else _FEW_EVENTS)
    except TooFewStepsError:
        return of_size(_MORE_EVENTS)


BUILDERS: dict[str, Builder] = {"replays": _replays}
