"""Where the executions of a compiled program begin, for devices that record only its ops."""

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import Indices, Longs, Mask, where
from tfprof_polars.columns.distinct import distinct_rows
from tfprof_polars.columns.gathering import take, tally
from tfprof_polars.columns.series import table
from tfprof_polars.ingest.ops.spans import OpSpans

MODULE_NAME = pl.col("name").str.replace(r"\(\d+\)$", "")  # Of the event of a program's run, which ends with its id.


def count_openings(spans: OpSpans, rows: Indices) -> Longs:
    """For each of these ops that opens an execution of its module, how often it ran; 0 for the others.

    The op that does is the module's earliest that is in no loop.
    """
    op, size = take(spans.kernel_ids, take(spans.kind, rows)), spans.kinds.height
    counts, earliest = tally(op, size), np.full(size, np.iinfo(np.int64).max)
    np.minimum.at(earliest, op, take(spans.start, rows))
    ops = where(counts > 0)
    first = (
        table(op=ops, module=spans.module_ids[ops], start=earliest[ops], count=counts[ops])
        .filter((pl.col("count") > 1) | (pl.col("count").max().over("module") == 1))
        # The capture's start or end may cut one execution.
        .filter(pl.col("count") <= pl.col("count").min().over("module") + 1)
        .filter(pl.col("start") == pl.col("start").min().over("module"))
    )
    if len(np.unique(first["module"].to_numpy())) < first.height:  # The order of the file must not decide a tie.
        names = spans.kinds["name", "kernel", "grid"][first["op"]]
        first = first.hstack(names).sort(names.columns).unique("module", keep="first")
    openers, of_openers = first["op"].to_numpy(), np.zeros_like(counts)
    of_openers[openers] = counts[openers]
    return take(of_openers, op)


def find_runs(spans: OpSpans, rows: Indices, run_id: Longs, has_id: Mask) -> tuple[Indices, Longs]:
    """The first op and the end of each execution, in order of start. Ops without a run's id go by its opening op."""
    order = np.argsort(take(spans.start, rows), kind="stable")
    rows, turn, has_id = rows[order], run_id[order], has_id[order]
    module = take(spans.module_ids, take(spans.kind, rows))
    if not has_id.all():
        ops = table(module=module, opens=count_openings(spans, rows) > 0)
        turn = np.where(has_id, turn, ops.select(pl.col("opens").cum_sum().over("module").clip(1))["opens"].to_numpy())
    first, run = distinct_rows(module, has_id, turn)
    end = np.full(len(first), np.iinfo(np.int64).min)
    np.maximum.at(end, run, take(spans.start, rows) + take(spans.duration, rows))
    return rows[first], end
