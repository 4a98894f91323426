"""Small tables that each draw on one family of events: function calls, collectives in flight, TPU memory traffic."""

import numpy as np
import polars as pl

from tfprof_polars.arrays import Indices, union, where
from tfprof_polars.formats.wire import Wire
from tfprof_polars.formats.xspace import XSpace
from tfprof_polars.ingest.categories import is_collective, is_compilation
from tfprof_polars.ingest.kinds import meta, stat
from tfprof_polars.ingest.layout import on
from tfprof_polars.ingest.op_spans import OpSpans
from tfprof_polars.ingest.roles import Role
from tfprof_polars.ingest.timeline import Timeline
from tfprof_polars.ingest.vocabulary import Stat
from tfprof_polars.series import nullable

_ACCESS = {"operation": (1, Wire.INT), "space": (2, Wire.INT), "bytes": (3, Wire.INT)}
_RESOURCES = {
    "1/1": "HBM",
    "1/2": "HBM",
    "2/1": "CMEM Read",
    "2/2": "CMEM Write",
    "3/1": "VMEM Read",
    "3/2": "VMEM Write",
}


def function_calls(timeline: Timeline, step_of_event: Indices) -> pl.DataFrame:
    mode = stat(Stat.TF_FUNCTION_CALL)
    compilations = timeline.outermost(timeline.placed(timeline.select(on(Role.HOST) & is_compilation(pl.col("name")))))
    events = union(compilations, timeline.placed(timeline.select(mode.is_not_null())))
    if not len(events):
        return pl.DataFrame()
    kind = pl.when(mode.is_null()).then(pl.lit("compile")).when(mode.str.starts_with("traced")).then(pl.lit("trace"))
    return _spans(timeline, events, step_of_event).with_columns(
        name=timeline.of_kinds(pl.col("name"), events), kind=timeline.of_kinds(kind.otherwise(pl.lit("call")), events)
    )


def async_collectives(timeline: Timeline, spans: OpSpans, step_of_event: Indices) -> pl.DataFrame:
    """From a TPU's line of asynchronous ops, and from pairs of ops. A GPU's collectives are kernels throughout."""
    if not any(device.startswith(("TPU", "CPU")) for device in spans.devices):
        return pl.DataFrame()
    name = pl.col("name").str.replace(r"(?s) = .*", "").str.strip_prefix("%")
    events = timeline.placed(
        timeline.select(on(Role.TPU_ASYNC) & (is_collective(meta(Stat.HLO_CATEGORY)) | is_collective(name)))
    )
    recorded = _spans(timeline, events, step_of_event).with_columns(
        device=timeline.of_kinds(pl.col("device"), events), name=timeline.of_kinds(name, events)
    )
    if not (spans.kinds["category"] == "collectives").any():
        return recorded
    paired = _paired_ops(spans, step_of_event).join(recorded, on="device", how="anti")
    return pl.concat([recorded, paired], how="diagonal_relaxed").sort("device", "start_ps")


def read_traffic(space: XSpace, type_stats: pl.DataFrame) -> pl.DataFrame:
    """The `bytes` by `event_type_id` and `resource`."""
    rows = np.flatnonzero(type_stats["name"].eq_missing(Stat.MEMORY_ACCESS_BREAKDOWN.value).to_numpy())
    if not len(rows):
        return pl.DataFrame()
    accesses, owners = space.event_type_payloads(rows).repeated(1)
    return accesses.read(_ACCESS).select(
        pl.col("bytes").fill_null(0),
        event_type_id=type_stats["owner"].gather(rows[owners]).cast(pl.UInt32),
        resource=pl.format("{}/{}", "space", "operation").replace_strict(_RESOURCES, default=None),
    )


def op_traffic(timeline: Timeline, spans: OpSpans, traffic: pl.DataFrame) -> pl.DataFrame:
    if traffic.is_empty():
        return traffic
    op = ["device", "hlo_module_id", "name"]
    ops = spans.kinds.select(op).with_columns(timeline.kinds["event_type_id"]).drop_nulls("name")
    by_op = ops.unique(op, keep="first").join(traffic.drop_nulls(), on="event_type_id")
    return by_op.group_by(*op, "resource").agg(pl.col("bytes").sum()).sort(*op, "resource")


def _spans(timeline: Timeline, events: Indices, step_of_event: Indices) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "event_id": events,
            "step_id": nullable(step_of_event[events]),
            "start_ps": timeline.start[events],
            "duration_ps": timeline.duration[events],
        }
    )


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
