"""The tables about the ops that ran, and the programs that they belong to."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import rows_within
from tfprof_polars.columns.distinct import sum_by
from tfprof_polars.columns.gathering import take
from tfprof_polars.columns.series import first_alike, is_set, nullable, positions, table
from tfprof_polars.ingest.ops.programs import MODULE_NAME, find_runs
from tfprof_polars.ingest.profile import Request
from tfprof_polars.ingest.tables import Builder
from tfprof_polars.ingest.timeline.roles import Role, Runs
from tfprof_polars.ingest.timeline.vocabulary import Stat
from tfprof_polars.ingest.trace import Trace, batch_slices

_FLOPS_KEY = ["device", "hlo_category", "precision", "peak_factor"]


def _ops(trace: Trace, request: Request) -> Iterator[pl.DataFrame]:
    batches = batch_slices(len(trace.ops))
    if request.selection.names_devices:
        is_selected = trace.spans.kinds_where(request.selection.on_devices)
        batches = [rows for rows in batches if take(is_selected, trace.spans.kind[rows]).any()]
    if (is_wanted := trace.timeline.touching(request.during)) is not None:
        batches = [rows for rows in batches if take(is_wanted, trace.spans.event[rows]).any()]
    return (trace.ops.table(rows, request.columns) for rows in batches)


def _op_sums(trace: Trace, request: Request) -> Iterator[pl.DataFrame]:
    ids = request.selection.step_ids(trace.steps.table.height)
    yield trace.ops.all_sums if ids is None else trace.ops.sums(rows_within(trace.ops.step, ids))


def _op_traffic(trace: Trace, _: Request) -> Iterator[pl.DataFrame]:
    if trace.traffic.is_empty():
        return
    op = ["device", "hlo_module_id", "name"]
    ops = trace.spans.kinds.select(op).with_columns(trace.timeline.kinds["event_type_id"]).drop_nulls("name")
    by_op = ops.unique(op, keep="first").join(trace.traffic.drop_nulls(), on="event_type_id")
    yield by_op.group_by(*op, "resource").agg(pl.col("bytes").sum()).sort(*op, "resource")


def _step_flops(trace: Trace, _: Request) -> Iterator[pl.DataFrame]:
    """The rows of sql/_step_flops.sql, summed without a row for each op."""
    kinds, ops = trace.spans.kinds, trace.ops
    if not kinds["flops"].count():
        return
    flops = np.nan_to_num(kinds["flops"].cast(pl.Float64).to_numpy())
    group = first_alike(kinds[_FLOPS_KEY])
    for rows in batch_slices(len(ops)):
        kind = ops.spans.kind[rows]
        amounts = take(flops, kind) * ops.executions.occurrences[rows]
        kept = np.flatnonzero(amounts > 0)
        step, kind = ops.step[rows][kept], take(group, kind[kept])
        step, kind, sums = sum_by(step + np.int32(1), kind, amounts[kept])
        yield table(step_id=nullable(step - 1), flops=sums).hstack(kinds[_FLOPS_KEY][positions(kind)])


def _program_runs(trace: Trace, _: Request) -> Iterator[pl.DataFrame]:
    """From the lines of modules of cores, and elsewhere from the programs' ops."""
    timeline, spans = trace.timeline, trace.spans
    if (is_module := timeline.has_role(Role.MODULES)).any():
        modules = timeline.placed(timeline.select(is_module & ~timeline.kinds["is_helper"].to_numpy()))
        described = timeline.kinds.select("device", hlo_module=MODULE_NAME)
        yield trace.spans_of(modules).hstack(described[positions(take(timeline.kind, modules))])
    rows = spans.placed(spans.rows_on(Runs.ON_POOL, Runs.ON_STREAMS))
    rows = rows[take(is_set(spans.kinds["hlo_module"]), take(spans.kind, rows))]
    if not len(rows):
        return
    first, end = find_runs(spans, rows, *timeline.lookup(Stat.RUN_ID, take(spans.event, rows)))
    start = spans.start[first]
    times = table(step_id=nullable(trace.steps.of_event[spans.event[first]]), start_ps=start, duration_ps=end - start)
    yield times.hstack(spans.kinds["device", "hlo_module"][positions(spans.kind[first])])


BUILDERS: dict[str, Builder] = {
    "ops": _ops,
    "_op_sums": _op_sums,
    "_step_flops": _step_flops,
    "op_traffic": _op_traffic,
    "program_runs": _program_runs,
}
