import polars as pl

from tfprof_polars.metrics._common import PROFILE, PROFILE_ORDER


def step_summary(steps: pl.LazyFrame) -> pl.LazyFrame:
    """From rows of `steps`: each profile's step time, over its complete steps."""
    time = pl.col("ms")
    has_periods = "period_ps" in steps.collect_schema()  # A program may bring rows with only the older columns.
    period = pl.col("period_ps") if has_periods else time * None
    return (
        steps.with_columns(ms=pl.when("is_complete").then(pl.col("duration_ps") / 1e9))
        .group_by(PROFILE)
        .agg(
            steps=time.count().cast(pl.Int64),
            mean_ms=time.mean(),
            stddev_ms=time.std(),
            min_ms=time.min(),
            max_ms=time.max(),
            **{f"p{percent}_ms": time.quantile(percent / 100, "linear") for percent in (50, 90, 99)},
            period_ms=(period / 1e9).mean(),
        )
        .sort(PROFILE_ORDER)
    )
