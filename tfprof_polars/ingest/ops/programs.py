"""Where the executions of a compiled program begin, for devices that record only its ops."""

import polars as pl

from tfprof_polars.columns.arrays import Indices
from tfprof_polars.ingest.ops.spans import OpSpans


def with_openings(spans: OpSpans, rows: Indices) -> pl.DataFrame:
    """For each op `row`: its `module` on its device, `start` and `time`, and whether it `opens` an execution.

    The op that does is the module's earliest that is in no loop. `count` says how often it ran, and is 0 for others.
    """
    module = pl.struct("device", "hlo_module", "hlo_module_id")
    launch = pl.struct(module, "name", "kernel", "grid")
    numbers = spans.kinds.select(module=module.rank("dense"), op=launch.rank("dense"))
    runs = numbers[spans.kind[rows]].with_columns(start=spans.start[rows], time=spans.own_time[rows], row=rows)
    ops = runs.group_by("module", "op").agg(pl.col("start").min(), count=pl.len())
    first = (
        ops.filter((pl.col("count") > 1) | (pl.col("count").max().over("module") == 1))
        # The capture's start or end may cut one execution.
        .filter(pl.col("count") <= pl.col("count").min().over("module") + 1)
        .sort("start", "op")
        .unique("module", keep="first")
    )
    counts = runs["op"].replace_strict(first["op"], first["count"], default=0, return_dtype=pl.Int64)
    return runs.with_columns(opens=counts > 0, count=counts)
