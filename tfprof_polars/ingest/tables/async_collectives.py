"""The collectives that are in flight while other ops run."""

from collections.abc import Iterator

import polars as pl

from tfprof_polars.columns.arrays import Indices, where
from tfprof_polars.columns.series import nullable
from tfprof_polars.ingest.backends.collectives import is_collective
from tfprof_polars.ingest.backends.xla import instruction_name
from tfprof_polars.ingest.ops.spans import OpSpans
from tfprof_polars.ingest.profile import Request
from tfprof_polars.ingest.tables import Builder
from tfprof_polars.ingest.timeline.kinds import meta
from tfprof_polars.ingest.timeline.roles import Role, Runs, on
from tfprof_polars.ingest.timeline.vocabulary import Stat
from tfprof_polars.ingest.trace import Trace


def _async_collectives(trace: Trace, _: Request) -> Iterator[pl.DataFrame]:
    """From a core's line of asynchronous ops, and from pairs of ops. A kernel needs no such row."""
    timeline, spans = trace.timeline, trace.spans
    if not spans.has(Runs.ON_CORE, Runs.ON_POOL):
        return
    name = instruction_name(pl.col("name"))
    events = timeline.placed(timeline.select(on(Role.ASYNC_OPS) & is_collective(meta(Stat.HLO_CATEGORY), name)))
    recorded = trace.spans_of(events).with_columns(
        device=timeline.of_kinds(pl.col("device"), events), name=timeline.of_kinds(name, events)
    )
    if not (spans.kinds["category"] == "collectives").any():
        yield recorded
        return
    paired = _paired_ops(spans, trace.steps.of_event).join(recorded, on="device", how="anti")
    yield pl.concat([recorded, paired], how="diagonal_relaxed").sort("device", "start_ps")


def _paired_ops(spans: OpSpans, step_of_event: Indices) -> pl.DataFrame:
    """The nth start of a collective with its nth done. Any other matching would cover the same time."""
    text = pl.when(is_collective(pl.col("hlo_category"))).then("hlo_category").otherwise("name")
    halves = spans.kinds.select(
        "device", "name", collective=text.str.extract("^(.*)-(?:start|done)"), is_start=text.str.contains("-start")
    )
    is_half = spans.kinds_where((pl.col("category") == "collectives") & pl.col("kernel").is_null())
    rows = spans.placed(where((is_half & halves["collective"].is_not_null().to_numpy())[spans.kind]))
    key, is_start = ["device", "collective"], pl.col("is_start")
    ops = halves[spans.kind[rows]].with_columns(
        step_id=nullable(step_of_event[spans.event[rows]]),
        start_ps=spans.start[rows],
        end_ps=spans.start[rows] + spans.duration[rows],
    )
    in_flight = (2 * is_start.cast(pl.Int64) - 1).cum_sum().over(key)
    ops = (
        ops.sort("start_ps")
        .with_columns(in_flight=in_flight)
        # A done whose start lies before the capture takes the count to a new low.
        .filter(pl.col("in_flight") >= pl.col("in_flight").cum_min().shift(fill_value=0).clip(None, 0).over(key))
        .with_columns(turn=pl.col("start_ps").cum_count().over(*key, "is_start"))
    )
    pairs = ops.filter(is_start).join(ops.filter(~is_start), on=[*key, "turn"], suffix="_done")
    return pairs.select("device", "name", "step_id", "start_ps", duration_ps=pl.col("end_ps_done") - pl.col("start_ps"))


BUILDERS: dict[str, Builder] = {"async_collectives": _async_collectives}
