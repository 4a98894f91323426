"""The period of many runs over time: where it changed, and by how much."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from tfprof_polars.analyses import change_causes
from tfprof_polars.analyses.change_points import LEAST_RUNS, find_levels
from tfprof_polars.analyses.gate import Result
from tfprof_polars.analyses.layers import unnamed
from tfprof_polars.engine.engine import Engine
from tfprof_polars.engine.inventory import Inventory
from tfprof_polars.errors import ProfileError
from tfprof_polars.sources.run_names import label_text, some_of

READS = ("_slowest_hosts", *change_causes.READS)
ALL_RUNS = "all runs"

_RUNS_AROUND = 10  # On each side of a change, from which it is explained.
_PERIODS = """
    SELECT
        run,
        -- A run of one kind of step stays in its series when the marker is renamed.
        CASE WHEN count(*) OVER (PARTITION BY run) > 1 THEN kind END AS kind,
        avg(wall_ps) / 1e9 AS period_ms
    FROM _slowest_hosts WHERE wall_ps > 0 GROUP BY run, _slowest_hosts.kind
"""
_RUNS = pl.Schema({"run": pl.String(), "series": pl.String(), "seconds": pl.Float64(), "labels": pl.String()})
_CHANGES = pl.Schema(
    dict.fromkeys(["series", "run", "previous_run"], pl.String())
    | {"captured_at": pl.Datetime("us"), "labels": pl.String()}
    | dict.fromkeys(["before_ms", "after_ms", "change_percent", "low_percent", "high_percent"], pl.Float64())
    | {"is_latest": pl.Boolean()}
)


@dataclass(frozen=True)
class Trend:
    runs: pl.DataFrame  # series, run, captured_at, labels, period_ms, level_ms, is_outlier; the oldest first
    changes: pl.DataFrame  # docs/trend.md describes the columns.
    notes: tuple[str, ...]

    def judge(self, limit_percent: float) -> tuple[Result, str]:
        """Whether the newest runs of some series are surely slower than the level before them, by more than this."""
        slower = self.changes.filter("is_latest", pl.col("low_percent") > limit_percent)
        if slower.height:
            return Result.FAILED, f"steps are more than {limit_percent:g}% slower since {some_of(set(slower['run']))}"
        if not (self.runs["series"].unique_counts() >= LEAST_RUNS).any():
            return Result.UNJUDGED, f"no series has the {LEAST_RUNS} runs with steps that a change needs"
        return Result.PASSED, f"the newest runs are not surely more than {limit_percent:g}% slower"


def find_trend(engine: Engine, inventory: Inventory, by: str | None, last: int | None = None) -> Trend:
    """A series for each value of the label `by`, and in it for each kind of step; of its `last` runs."""
    listed = _in_order(inventory, by)
    periods = listed.join(engine.query(_PERIODS), on="run", maintain_order="left").with_columns(
        series=pl.concat_str("series", "kind", separator=", ", ignore_nulls=True)
    )
    parts, changes, windows = [], [], []
    for rows in periods.sort("series", maintain_order=True).partition_by("series"):
        rows = rows.tail(last or rows.height)
        levels = find_levels(rows["period_ms"].to_numpy())
        parts.append(rows := rows.with_columns(level_ms=levels.level, is_outlier=levels.is_outlier))
        edges = [0, *(change.place for change in levels.changes), rows.height]
        for change, start, end in zip(levels.changes, edges, edges[2:], strict=False):
            before, after = (
                part.filter(~pl.col("is_outlier")) for part in (rows[start : change.place], rows[change.place : end])
            )
            windows.append((before["run"].tail(_RUNS_AROUND), after["run"].head(_RUNS_AROUND)))
            first, previous = (rows.row(change.place - back, named=True) for back in (0, 1))
            levels_ms = {"before_ms": previous["level_ms"], "after_ms": first["level_ms"]}
            changes.append(
                first
                | levels_ms
                | change._asdict()
                | {"previous_run": previous["run"], "is_latest": end == rows.height}
            )
    runs = pl.concat(parts) if parts else periods.with_columns(level_ms=0.0, is_outlier=False)
    found = pl.DataFrame(changes, _CHANGES)
    found = found.hstack(change_causes.explain_changes(engine, windows, found["after_ms"] - found["before_ms"]))
    return Trend(runs, found, tuple(_notes(runs, set(listed["run"]) - set(periods["run"]))))


def _in_order(inventory: Inventory, by: str | None) -> pl.DataFrame:
    order, labels = inventory.order(), inventory.labels()
    if by is not None and by not in (keys := {key for own in labels.values() for key in own}):
        hint = f"the labels are {some_of(keys)}" if keys else "runs get their labels from `tfprof export --label`"
        raise ProfileError(f"no run has the label {by}; {hint}")
    names = {one.run_path: one.run for one in inventory.identities}
    rows = []
    for path in sorted(order, key=order.__getitem__):
        own = labels.get(path, {})
        series = ALL_RUNS if by is None else own.get(by, unnamed(by))
        rows.append({"run": names[path], "series": series, "seconds": order[path][0], "labels": label_text(own)})
    captured_at = (pl.col("seconds") * 1e6).cast(pl.Int64).cast(pl.Datetime("us"))
    return pl.DataFrame(rows, _RUNS).with_columns(captured_at=captured_at).drop("seconds")


def _notes(runs: pl.DataFrame, stepless: set[str]) -> Iterator[str]:
    if stepless:
        yield f"These runs have no complete step, and are left out: {some_of(stepless)}."
    for rows in runs.partition_by("series"):
        newest = rows.row(-1, named=True)
        if rows.height < LEAST_RUNS:
            yield f"{newest['series']}: a change needs {LEAST_RUNS} runs, and there are {rows.height}."
        elif newest["is_outlier"]:
            percent = 100 * (newest["period_ms"] / newest["level_ms"] - 1)
            yield (
                f"The newest run, {newest['run']}, is {percent:+.0f}% off its level. One run may be a bad night; "
                "the next will tell, and `tfprof diff` judges it now."
            )
