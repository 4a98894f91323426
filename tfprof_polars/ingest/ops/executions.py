"""Which op rows are one execution: the kernels that one op launches are, and an aggregated event is many."""

from typing import NamedTuple

import numpy as np
import polars as pl

from tfprof_polars.columns import _sweeps
from tfprof_polars.columns.arrays import Array, Indices, Longs, unset, where
from tfprof_polars.columns.gathering import follow, take
from tfprof_polars.formats.projection import OCCURRENCES
from tfprof_polars.ingest.ops.spans import OpSpans
from tfprof_polars.ingest.timeline import clock
from tfprof_polars.ingest.timeline.roles import Runs
from tfprof_polars.ingest.timeline.timeline import Timeline
from tfprof_polars.ingest.timeline.vocabulary import Stat


class Executions(NamedTuple):
    occurrences: Longs
    least_time: Longs  # -1 where the row does not tell.


def count_executions(timeline: Timeline, spans: OpSpans, step: Indices) -> Executions:
    count, least = timeline.ints(OCCURRENCES, spans.event, 1), spans.duration.copy()
    np.maximum(count, 1, out=count)
    least[(count > 1) | (spans.flaws & clock.NO_DURATION != 0)] = -1
    if timeline.has(Stat.MIN_DURATION_PS):
        stated, is_stated = timeline.lookup(Stat.MIN_DURATION_PS, spans.event)
        least[is_stated] = stated[is_stated]
    rows = spans.placed(spans.rows_on(Runs.ON_STREAMS))
    if len(rows):
        first = _first_kernels(timeline, spans, rows, step[rows])
        whole = np.zeros(len(rows), np.int64)
        np.add.at(whole, first, spans.duration[rows])
        is_first = first == np.arange(len(rows))
        count[rows], least[rows] = is_first, np.where(is_first & (least[rows] >= 0), whole, -1)
    return Executions(count, least)


def _first_kernels(timeline: Timeline, spans: OpSpans, rows: Indices, step: Indices) -> Indices:
    op_key = pl.struct("device", "hlo_module", "hlo_module_id", "name")
    is_anonymous = pl.col("instruction").is_null() & pl.col("framework_op").is_null()
    stands_alone = is_anonymous | pl.col("runs_alone").fill_null(False)  # A graph's kernels share one launch.
    numbers = spans.kinds.select(
        op=op_key.rank("dense").cast(pl.Int32),
        kernel=pl.struct(op_key, "kernel", "grid", "block").rank("dense").cast(pl.Int32),
        is_xla=pl.col("instruction").is_not_null(),
        stands_alone=stands_alone,
    ).with_columns(has_several=pl.col("kernel").n_unique().over("op") > 1)

    def of_ops(name: str) -> Array:
        flags = np.zeros(numbers.height + 1, np.uint8)
        flags[numbers["op"].to_numpy()] = numbers[name].to_numpy()
        return flags

    kind, events = take(spans.kind, rows), take(spans.event, rows)
    op, kernel = (take(numbers[name].to_numpy(), kind) for name in ("op", "kernel"))
    line = take(timeline.line, events)
    follows_itself = np.append(False, (op[1:] == op[:-1]) & (line[1:] == line[:-1])).view(np.uint8)
    scope = np.where(
        take(numbers["stands_alone"].to_numpy(), kind), events, _launch_scopes(timeline, spans, rows, kind)
    )
    # Without a launch scope, the order of an XLA op's kernels tells its executions apart, even across a step's end.
    step = np.where(take(numbers["is_xla"].to_numpy(), kind) & (scope < 0), np.int32(0), step)
    first, order = unset(len(rows)), np.argsort(spans.start[rows], kind="stable")
    flags = follows_itself, of_ops("is_xla"), of_ops("has_several")
    _sweeps.find_executions(order, op, kernel, scope, step, *flags, first)
    return first


def _launch_scopes(timeline: Timeline, spans: OpSpans, rows: Indices, kind: Indices) -> Longs:
    """The host's event of the same op around each launch, else the tracer's own range; -1 without either."""
    host_rows = spans.rows_on(Runs.ON_HOST)
    around = follow(host_rows, follow(timeline.nearest(spans.event[host_rows]), spans.launch[rows]))
    name = spans.kinds["name"].rank("dense").fill_null(0).to_numpy()
    scope = timeline.ints(Stat.SCOPE_RANGE_ID, spans.event[rows])
    is_own = where((around >= 0) & (name[spans.kind[around]] == name[kind]))
    scope[is_own] = around[is_own].astype(np.int64) << 32
    return scope
