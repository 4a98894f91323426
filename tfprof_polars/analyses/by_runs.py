"""Queries with rows for each step of many long runs, in about the memory that one run takes."""

from collections.abc import Iterator

import polars as pl

from tfprof_polars.columns.series import with_own_numbers
from tfprof_polars.engine.engine import Engine
from tfprof_polars.errors import LeftOutError

_OPS_AT_ONCE = 1 << 18


def query_by_runs(engine: Engine, sql: str) -> Iterator[pl.DataFrame]:
    """The rows of a query in which no run bears on another, for a few runs at a time."""
    groups = _groups(engine)
    for some in map(engine.of_runs, groups) if len(groups) > 1 else [engine]:
        yield some.query(sql)


def coded(rows: pl.DataFrame, dtype: pl.Categorical) -> pl.DataFrame:
    """A code takes a quarter of the room of the shortest text."""
    return with_own_numbers(rows.cast({pl.String: dtype}))  # Else they would hold on to all of DuckDB's result.


def plain(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(pl.selectors.categorical().cast(pl.String))


def _groups(engine: Engine) -> list[set[str]]:
    runs = engine.table("profiles").select("run").unique().sort("run")
    try:
        sizes = engine.query("SELECT run, sum(occurrences)::BIGINT AS ops FROM op_metrics GROUP BY run")
    except LeftOutError:
        return [set(runs["run"])]
    runs = runs.join(sizes, on="run", how="left", maintain_order="left")
    numbered = runs.with_columns(group=pl.col("ops").fill_null(0).cum_sum() // _OPS_AT_ONCE)
    return [set(group["run"]) for group in numbered.partition_by("group")]
