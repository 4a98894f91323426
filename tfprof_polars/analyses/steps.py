"""Steps with their categories side by side."""

from contextlib import suppress

import polars as pl

from tfprof_polars.engine.engine import Engine
from tfprof_polars.errors import LeftOutError
from tfprof_polars.model.categories import STEP_CATEGORIES

READS = ("steps", "step_breakdown", "step_summary", "diagnostics", "step_utilization")
_KEY = ["profile_id", "step_id"]


def step_table(engine: Engine) -> pl.DataFrame:
    """The rows of `steps`, with a `<category>_ps` for each category and the devices' mean `utilization`."""
    time = pl.col("time_ps")
    categories = (
        engine.table("step_breakdown")
        .group_by(_KEY)
        .agg(time.filter(category=category).sum().alias(f"{category}_ps") for category in STEP_CATEGORIES)
    )
    steps = engine.table("steps").join(categories, on=_KEY).sort("run", "host", *_KEY)
    with suppress(LeftOutError):  # A dataset of summaries has no ops to measure it from.
        busy = engine.table("step_utilization").group_by(_KEY).agg(pl.col("utilization").mean())
        return steps.join(busy, on=_KEY, how="left", maintain_order="left")
    return steps.with_columns(utilization=pl.lit(None, pl.Float64))


def slowest_and_median(steps: pl.DataFrame) -> pl.DataFrame:
    ranked = steps.filter("is_complete").sort("duration_ps", "step_id")
    return ranked[[ranked.height - 1, (ranked.height - 1) // 2]] if ranked.height else ranked
