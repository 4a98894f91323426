"""Every step's period by category and cause. Where steps are many, a bar is the mean of several."""

from typing import NamedTuple

import polars as pl

from tfprof_polars.engine.engine import Engine

_MOST_BARS = 150
_MOST_CAUSES = 4  # Of each category in a bar.
_PLACED = f"""
    WITH placed AS (
        SELECT
            run_step, step_id, kind, wall_ps,
            (row_number() OVER (ORDER BY run_step) - 1) // ((count(*) OVER () - 1) // {_MOST_BARS} + 1) AS bar
        FROM _slowest_hosts WHERE wall_ps IS NOT NULL
    )
"""
_BARS = f"""{_PLACED}
    SELECT
        bar, arg_min(step_id, run_step) AS first_step, arg_max(step_id, run_step) AS last_step, count(*) AS steps,
        mode(kind) AS kind, avg(wall_ps) / 1e9 AS ms
    FROM placed GROUP BY bar ORDER BY bar
"""
_CAUSES = f"""{_PLACED}
    SELECT bar, category, cause, origin, sum(ps) / 1e9 AS total_ms
    FROM _run_wall_time JOIN placed USING (run_step) GROUP BY ALL
"""


class StepBars(NamedTuple):
    bars: pl.DataFrame  # bar, first_step, last_step, steps, kind, ms
    categories: pl.DataFrame  # bar, category, ms, percent; the largest of a bar first
    causes: pl.DataFrame  # bar, category, cause, origin, ms, percent; only the largest


def step_bars(engine: Engine) -> StepBars:
    """For an engine of one run."""
    bars, ms = engine.query(_BARS), pl.col("ms")
    causes = engine.query(_CAUSES).join(bars.select("bar", "steps"), on="bar")
    causes = causes.with_columns(ms=pl.col("total_ms") / pl.col("steps"))
    causes = causes.with_columns(percent=(100 * ms / ms.sum().over("bar")).fill_nan(0)).sort("bar", -ms, "cause")
    categories = causes.group_by("bar", "category").agg(pl.col("ms", "percent").sum()).sort("bar", -ms, "category")
    return StepBars(bars, categories, causes.group_by("bar", "category", maintain_order=True).head(_MOST_CAUSES))
