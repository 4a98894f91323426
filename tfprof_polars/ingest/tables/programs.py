"""The executions of compiled programs."""

from collections.abc import Iterator

import polars as pl

from tfprof_polars.columns.gathering import take
from tfprof_polars.columns.series import nullable
from tfprof_polars.ingest.ops.programs import with_openings
from tfprof_polars.ingest.profile import Request
from tfprof_polars.ingest.tables import Builder
from tfprof_polars.ingest.timeline.roles import Role, Runs, on
from tfprof_polars.ingest.timeline.vocabulary import Stat
from tfprof_polars.ingest.trace import Trace


def _program_runs(trace: Trace, _: Request) -> Iterator[pl.DataFrame]:
    timeline, spans = trace.timeline, trace.spans
    modules = timeline.placed(timeline.select(on(Role.MODULES) & ~pl.col("is_helper")))
    yield trace.spans_of(modules).with_columns(
        device=timeline.of_kinds(pl.col("device"), modules),
        hlo_module=timeline.of_kinds(pl.col("name").str.replace(r"\(\d+\)$", ""), modules),
    )
    rows = spans.placed(spans.rows_on(Runs.ON_POOL, Runs.ON_STREAMS))
    rows = rows[take(spans.kinds_where(pl.col("hlo_module").is_not_null()), take(spans.kind, rows))]
    if not len(rows):
        return
    events = take(spans.event, rows)
    ops = with_openings(spans, rows).with_columns(
        end=pl.col("start") + spans.duration[rows],
        run_id=timeline.series(Stat.RUN_ID, events),
        step_id=nullable(trace.steps.of_event[events]),
    )
    turn = pl.when(pl.col("run_id").is_null()).then(pl.col("opens").cum_sum().over("module").clip(1))
    runs = (
        ops.sort("start", "row")
        .with_columns(turn=turn)
        .group_by("module", "run_id", "turn", maintain_order=True)
        .agg(pl.col("row", "step_id").first(), start_ps=pl.col("start").min(), end=pl.col("end").max())
    )
    described = spans.kinds["device", "hlo_module"][spans.kind[runs["row"].to_numpy()]]
    yield runs.hstack(described).with_columns(duration_ps=pl.col("end") - pl.col("start_ps"))


BUILDERS: dict[str, Builder] = {"program_runs": _program_runs}
