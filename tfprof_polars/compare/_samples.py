"""The measurements that a comparison rests on, as rows of (key, run, place, ms), and the matching of ops."""

import polars as pl

from tfprof_polars.errors import LeftOutError
from tfprof_polars.profiles import Profiles

_OP = ["side", "hlo_module", "name", "framework_op"]
# TensorFlow numbers its functions, and so its XLA modules, anew in each process.
_OP_COLUMNS = r"side, regexp_replace(hlo_module, '_\d+__.*|\.\d+$', '') AS hlo_module, name, framework_op"
_PER_STEP = f"""
    SELECT {_OP_COLUMNS}, run, run_step AS place, sum(self_ps)::BIGINT AS ps
    FROM ops JOIN (SELECT profile_id, step_id, run_step FROM run_steps) USING (profile_id, step_id)
    GROUP BY ALL
"""
_PER_CALL = f"""
    SELECT
        {_OP_COLUMNS}, run,
        row_number() OVER (PARTITION BY run ORDER BY host, start_ps, event_id) AS place,
        CASE WHEN kernel IS NULL THEN self_ps // occurrences ELSE min_time_ps END AS ps
    FROM ops
    WHERE occurrences > 0
"""


def step_times(profiles: Profiles) -> pl.DataFrame:
    return profiles.sql(
        "SELECT 'step' AS key, run, run_step AS place, max(duration_ps) / 1e9 AS ms FROM run_steps GROUP BY ALL"
    )


def category_times(profiles: Profiles) -> pl.DataFrame:
    return profiles.sql("""
        SELECT category AS key, run, run_step AS place, sum(time_ps) / count(*) / 1e9 AS ms
        FROM step_breakdown JOIN (SELECT profile_id, step_id, run_step FROM run_steps) USING (profile_id, step_id)
        GROUP BY ALL
    """)


def op_rows(sides: list[Profiles], *, per_step: bool) -> list[pl.DataFrame] | None:
    """None if an export left the ops out."""
    try:
        return [side.sql(_PER_STEP if per_step else _PER_CALL).drop_nulls("ps") for side in sides]
    except LeftOutError:
        return None


def op_times(
    sides: list[pl.DataFrame] | None, steps: list[pl.DataFrame] | None
) -> tuple[list[pl.DataFrame], pl.DataFrame]:
    """Each side's samples, and a description of each key."""
    nothing = pl.Schema(dict.fromkeys([*_OP, "run"], pl.String) | dict.fromkeys(["place", "ps"], pl.Int64)).to_frame()
    sides = sides or [nothing, nothing]
    keys = _match(*(side.group_by(_OP).agg(pl.col("ps").sum()) for side in sides))
    samples = []
    for is_new, rows in enumerate(sides):
        rows = rows.join(keys.filter(is_new=bool(is_new)).drop("ps"), on=_OP, nulls_equal=True)
        times = rows.group_by("key", "run", "place").agg(ms=pl.col("ps").sum() / 1e9)
        if steps:  # A step in which an op did not run spent nothing on it.
            grid = times.select("key").unique().join(steps[is_new].select("run", "place"), how="cross")
            times = grid.join(times, on=["key", "run", "place"], how="left").fill_null(0)
        samples.append(times)
    described = keys.sort("is_new", "ps", "name").unique("key", keep="last")
    return samples, described.select("key", "name", "side", "hlo_module", "framework_op")


def _match(base: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """A `key` for each op of each side: its name, or its framework op if XLA named that op's parts differently."""
    ops = pl.concat([base.with_columns(is_new=False), new.with_columns(is_new=True)])
    family = ["side", "hlo_module", "framework_op"]
    is_renumbered = (
        pl.col("framework_op").is_not_null()
        & (pl.col("is_new").n_unique().over(family) == 2)
        & (pl.col("twins").min().over(family) == 1)
    )
    return (
        ops.with_columns(twins=pl.len().over(_OP))
        .with_columns(is_renumbered=is_renumbered)
        .with_columns(label=pl.when("is_renumbered").then("framework_op").otherwise("name"))
        .select(*_OP, "is_new", "ps", key=pl.struct("side", "hlo_module", "is_renumbered", "label").rank("dense"))
    )
