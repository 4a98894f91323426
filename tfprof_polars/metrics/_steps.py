"""The statistics of step times, for the twin of `step_summary` and for every command that prints some."""

import polars as pl

from tfprof_polars.metrics._common import PROFILE_ORDER
from tfprof_polars.model.identity import PROFILE


def step_statistics(ms: pl.Expr) -> dict[str, pl.Expr]:
    """For a group of steps. `_step_statistics(ms)` in a view gives the same columns."""
    return {
        "steps": ms.count().cast(pl.Int64),
        "mean_ms": ms.mean(),
        "stddev_ms": ms.std(),
        "min_ms": ms.min(),
        "max_ms": ms.max(),
        **{f"p{percent}_ms": ms.quantile(percent / 100, "linear") for percent in (50, 90, 99)},
    }


def step_summary(steps: pl.LazyFrame) -> pl.LazyFrame:
    """From rows of `steps`: each profile's step time, over its complete steps."""
    return (
        steps.with_columns(ms=pl.when("is_complete").then(pl.col("duration_ps") / 1e9))
        .group_by(PROFILE)
        .agg(**step_statistics(pl.col("ms")), period_ms=(pl.col("period_ps") / 1e9).mean())
        .sort(PROFILE_ORDER)
    )
