"""The tables with a row for each op that ran."""

from collections.abc import Iterator

import polars as pl

from tfprof_polars.columns.arrays import rows_within
from tfprof_polars.columns.gathering import take
from tfprof_polars.ingest.profile import Request
from tfprof_polars.ingest.tables import Builder
from tfprof_polars.ingest.trace import Trace, batch_slices


def _ops(trace: Trace, request: Request) -> Iterator[pl.DataFrame]:
    batches = batch_slices(len(trace.ops))
    if request.selection.names_devices:
        is_selected = trace.spans.kinds_where(request.selection.on_devices)
        batches = [rows for rows in batches if take(is_selected, trace.spans.kind[rows]).any()]
    return (trace.ops.table(rows, request.columns) for rows in batches)


def _op_sums(trace: Trace, request: Request) -> Iterator[pl.DataFrame]:
    ids = request.selection.step_ids(trace.steps.table.height)
    yield trace.ops.sums(rows_within(trace.ops.step, ids))


def _op_traffic(trace: Trace, _: Request) -> Iterator[pl.DataFrame]:
    if trace.traffic.is_empty():
        return
    op = ["device", "hlo_module_id", "name"]
    ops = trace.spans.kinds.select(op).with_columns(trace.timeline.kinds["event_type_id"]).drop_nulls("name")
    by_op = ops.unique(op, keep="first").join(trace.traffic.drop_nulls(), on="event_type_id")
    yield by_op.group_by(*op, "resource").agg(pl.col("bytes").sum()).sort(*op, "resource")


BUILDERS: dict[str, Builder] = {"ops": _ops, "_op_sums": _op_sums, "op_traffic": _op_traffic}
