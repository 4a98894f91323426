"""The tables `wall_time` and `wall_spans` of a timeline, and the sums of sql/_wall_sums.sql."""

from collections.abc import Iterator

import polars as pl

from tfprof_polars.ingest.profile import Request
from tfprof_polars.ingest.tables import Builder
from tfprof_polars.ingest.trace import Trace, batch_slices


def _wall_time(trace: Trace, _: Request) -> Iterator[pl.DataFrame]:
    if trace.wall_time:
        yield from trace.wall_time.batches()


def _wall_sums(trace: Trace, request: Request) -> Iterator[pl.DataFrame]:
    steps = trace.steps.table
    if trace.wall_time:
        yield from trace.wall_time.sums(steps["kind"], request.selection.step_ids(steps.height))


def _wall_spans(trace: Trace, _: Request) -> Iterator[pl.DataFrame]:
    if divider := trace.period_divider():
        for spans in divider.spans():
            yield from (spans[rows] for rows in batch_slices(spans.height))


BUILDERS: dict[str, Builder] = {"wall_time": _wall_time, "_wall_sums": _wall_sums, "wall_spans": _wall_spans}
