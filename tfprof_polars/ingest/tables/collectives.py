"""The calls of collectives, and those of them that are in flight while other ops run."""

from collections.abc import Iterator

import polars as pl

from tfprof_polars.columns.arrays import Indices, where
from tfprof_polars.columns.gathering import take
from tfprof_polars.columns.series import is_set, nullable, positions
from tfprof_polars.ingest.backends import backend_of
from tfprof_polars.ingest.backends.collectives import is_collective
from tfprof_polars.ingest.backends.xla import HALF, START, half_of, instruction_name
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
    has_ops = spans.in_category("collectives").any()
    if not spans.has(Runs.ON_CORE, Runs.ON_POOL) or not (has_ops or timeline.has_role(Role.ASYNC_OPS).any()):
        return
    name = instruction_name(pl.col("name"))
    events = timeline.placed(timeline.select(on(Role.ASYNC_OPS) & is_collective(meta(Stat.HLO_CATEGORY), name)))
    recorded = trace.spans_of(events).with_columns(
        device=timeline.of_kinds("device", events), name=timeline.of_kinds(name, events)
    )
    if not has_ops:
        yield recorded
        return
    paired = _paired_ops(spans, trace.steps.of_event).join(recorded, on="device", how="anti")
    yield pl.concat([recorded, paired], how="diagonal_relaxed").sort("device", "start_ps")


def _collective_calls(trace: Trace, request: Request) -> Iterator[pl.DataFrame]:
    spans = trace.spans
    if not spans.in_category("collectives").any() and not spans.kinds["collective_kind"].count():
        return
    is_collective_op = pl.col("side").is_not_null() & (
        (pl.col("category") == "collectives") | pl.col("collective_kind").is_not_null()
    )
    if not spans.kinds_where(is_collective_op).any():
        return
    facts = {"kind": "collective_kind", "group_size": "group_size", "bytes": "collective_bytes"}
    is_half = (
        pl.col("kernel").is_null()
        & half_of(pl.col("name")).is_not_null()
        & ~pl.col("name").str.contains("^(send|recv)")
    )
    rows = spans.placed(where(take(spans.kinds_where(is_collective_op & ~is_half), spans.kind)))
    whole = spans.kinds.select("device", "name", **facts)[positions(spans.kind[rows])].with_columns(
        step_id=nullable(trace.ops.step[rows]),
        start_ps=spans.start[rows],
        duration_ps=spans.duration[rows],
        occurrences=trace.ops.executions.occurrences[rows],
    )
    starts = (
        spans.kinds.filter(is_collective_op).select("device", "name", **facts).unique(["device", "name"], keep="first")
    )
    in_flight = (
        batch.join(starts, on=["device", "name"], how="left").with_columns(occurrences=1)
        for batch in _async_collectives(trace, request)
    )
    calls = pl.concat([whole, *in_flight], how="diagonal_relaxed").sort("device", "start_ps", "name")
    for (device,), own in calls.group_by("device", maintain_order=True):
        if not backend_of(device).is_helper:  # The device that it helps has the same call.
            start, duration = own["start_ps"].to_numpy(), own["duration_ps"].to_numpy()
            computing = spans.covered(spans.rows_of(device, "device_compute"))
            yield own.with_columns(exposed_ps=duration - computing.within(start, start + duration))


def _paired_ops(spans: OpSpans, step_of_event: Indices) -> pl.DataFrame:
    """The nth start of a collective with its nth done. Any other matching would cover the same time."""
    text = pl.when(is_collective(pl.col("hlo_category"))).then("hlo_category").otherwise("name")
    halves = spans.kinds.select(
        "device", "name", collective=text.str.extract(f"^(.*){HALF}"), is_start=half_of(text) == START
    )
    is_half = spans.kinds_where((pl.col("category") == "collectives") & pl.col("kernel").is_null())
    rows = spans.placed(where((is_half & is_set(halves["collective"]))[spans.kind]))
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


BUILDERS: dict[str, Builder] = {"async_collectives": _async_collectives, "collective_calls": _collective_calls}
