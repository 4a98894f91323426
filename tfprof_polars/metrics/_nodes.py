import polars as pl

from tfprof_polars.metrics._common import PROFILE_ORDER, ratio, total
from tfprof_polars.model.identity import PROFILE


def node_type_summary(calls: pl.LazyFrame) -> pl.LazyFrame:
    """From rows of `ops`, or of `node_records` for RunMetadata: the cost of each type of node in an average run.

    Steps are the runs, and rows outside them are left out; a profile with no row in a step is one run.
    """
    side, step, turn = [*PROFILE, "side"], pl.col("step_id"), pl.col("turn")
    counts = calls.select("profile_id", "step_id").unique().group_by("profile_id").agg(steps=step.count())
    # Grouping on more keys with plain sums first keeps the pass over all rows in the streaming engine.
    parts = (
        calls.with_columns(turn=step.fill_null(0) * (1 << 32) + pl.col("event_id"), in_step=step.is_not_null())
        .with_columns(memory_turn=pl.when(pl.col("memory_bytes").is_not_null()).then(turn))
        .group_by(*side, "hlo_module_id", "name", "op_type", "in_step", "memory_bytes")
        .agg(total("self_ps"), total("occurrences"), turn.min(), pl.col("memory_turn").max())
        .join(counts, on="profile_id")
        .filter(pl.col("in_step") | (pl.col("steps") == 0))
    )
    runs, is_truncated = pl.col("steps").clip(1).cast(pl.Int64), pl.col("side").is_null()
    time, occurrences, run_us = pl.col("self_ps"), pl.col("occurrences"), pl.col("run_us")
    nodes = (
        parts.group_by(*side, "hlo_module_id", "name", "steps")
        .agg(
            total("self_ps"),
            total("occurrences"),
            node_type=pl.col("op_type").cast(pl.String).fill_null("<>").min_by(turn),
            memory_bytes=pl.col("memory_bytes").max_by(pl.col("memory_turn").fill_null(-1)),
        )
        .with_columns(
            run_us=pl.when(is_truncated).then(time // 1_000_000 // runs).otherwise(time / 1e6 / runs),
            times_called=pl.when(is_truncated).then(occurrences // runs).otherwise(occurrences / runs),
        )
    )
    whole = run_us.sum().over(side)
    return (
        nodes.group_by(*side, "node_type")
        .agg(total("run_us").round(6), total("memory_bytes"), total("times_called"), nodes=pl.len().cast(pl.Int64))
        .with_columns(pl.col(side).cast(pl.String))
        .sort(*PROFILE_ORDER, "side", run_us, "node_type", descending=[False] * 4 + [True] * 2, nulls_last=True)
        .select(
            *side,
            "node_type",
            "nodes",
            avg_ms=run_us / 1e3,
            percent=ratio(100 * run_us, whole),
            cdf_percent=ratio(100 * run_us.cum_sum().forward_fill().over(side), whole),
            memory_bytes="memory_bytes",
            times_called="times_called",
        )
    )
