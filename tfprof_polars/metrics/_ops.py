import polars as pl

from tfprof_polars.metrics._common import PROFILE, PROFILE_ORDER, ratio, total


def op_metrics(ops: pl.LazyFrame) -> pl.LazyFrame:
    """From rows of `ops`: a row for each op on a device, by module and name."""
    key = [*PROFILE, "side", "device", "hlo_module", "hlo_module_id", "name"]
    descriptions = ["op_type", "hlo_category", "framework_op", "scope"]
    amounts = ["occurrences", "duration_ps", "self_ps", "flops", "bytes_accessed"]
    time, self_time = pl.col("duration_ps"), pl.col("self_ps")
    return (
        ops.group_by(key)
        .agg(pl.col(*descriptions, "min_time_ps").min(), pl.col("is_eager").max(), *map(total, amounts))
        .select(
            pl.col(*key, *descriptions).cast(pl.String),
            "is_eager",
            "occurrences",
            time.alias("time_ps"),
            self_time.alias("self_time_ps"),
            (time - self_time).alias("children_time_ps"),
            "min_time_ps",
            "flops",
            "bytes_accessed",
            self_time_ms=self_time / 1e9,
        )
        .sort(
            *PROFILE_ORDER, "side", -pl.col("self_time_ps"), "name", "device", "hlo_module", "hlo_module_id",
            nulls_last=True,
        )
    )  # fmt: skip


def device_utilization(ops: pl.LazyFrame) -> pl.LazyFrame:
    """From rows of `ops`: how much of its active window each device was busy. Overlapping time counts once."""
    start, end = pl.col("start_ps"), pl.col("end_ps")
    # With starts and ends each sorted on their own, a gap is wherever a start comes after the end before it.
    gaps = (start.sort(nulls_last=True) - end.sort(nulls_last=True).shift()).clip(0).sum()
    return (
        ops.with_columns(end_ps=start + pl.col("duration_ps"))
        .with_columns(start_ps=end - pl.col("duration_ps"))
        .group_by("profile_id", "device")
        .agg(pl.col("run", "host").first(), gaps_ps=gaps, window_ps=end.max() - start.min())
        .with_columns(busy_ps=pl.col("window_ps") - pl.col("gaps_ps"))
        .select(
            pl.col(*PROFILE, "device").cast(pl.String),
            "busy_ps",
            "window_ps",
            utilization=ratio(pl.col("busy_ps"), pl.col("window_ps")),
        )
        .sort(*PROFILE_ORDER, "device")
    )
