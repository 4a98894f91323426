"""What changed between two sets of profiles, and whether that is more than noise."""

from dataclasses import dataclass

import polars as pl

from tfprof_polars.analyses import samples
from tfprof_polars.analyses.statistics import LEAST_SAMPLES, TOO_LITTLE_DATA, contrast
from tfprof_polars.engine.engine import Engine

READS = ("_slowest_hosts", "_run_categories")

_NOTABLE_OP_SHARE = 0.005
_LEAST_OPS = 5
_NOTABLE_DISAGREEMENT = 0.1
_GROSS_EXCESS_PERCENT = 50  # An interval that cannot confirm this much is too wide to acquit.


@dataclass(frozen=True)
class Comparison:
    """The rows of each table are ranked by `change_ms`. docs/diff.md describes the columns and the method."""

    step: pl.DataFrame
    categories: pl.DataFrame
    ops: pl.DataFrame
    notes: tuple[str, ...]
    _is_intact: bool

    def exceeds(self, percent: float) -> bool | None:
        """Whether the whole interval for step time lies above this slowdown; None if that cannot be judged."""
        low: float | None = self.step["low_percent"][0]
        if low is not None and low > percent:
            return True
        if low is None or not self._is_intact or self.step["change_percent"][0] > percent + _GROSS_EXCESS_PERCENT:
            return None
        return False

    def is_judged(self, by: str) -> bool:
        rows = self.ops if by == "op" else self.step
        return self._is_intact and bool(rows["low_ms"].is_not_null().any())


def compare(base: Engine, new: Engine) -> Comparison:
    sides = [base, new]
    steps = [samples.step_times(side) for side in sides]
    per_step = all(not times.is_empty() for times in steps)
    step = contrast(*steps).select(pl.lit("step").alias("name"), pl.exclude("key"))
    if not per_step:  # A side without steps has not lost or gained one.
        step = (
            pl.concat([step, step.clear(1)])
            .head(1)
            .with_columns(name=pl.lit("step"), verdict=pl.lit(TOO_LITTLE_DATA), change_ms=None * pl.col("change_ms"))
        )
    categories = contrast(*(samples.category_times(side) for side in sides)).rename({"key": "name"})
    categories = categories.filter(per_step & (pl.max_horizontal("base_ms", "new_ms") > 0))
    op_rows = samples.op_rows(sides, per_step=per_step)
    op_samples, described = samples.op_times(op_rows, steps if per_step else None)
    ops = described.join(contrast(*op_samples), on="key", maintain_order="right").drop("key")
    ops = ops.sort(-pl.col("change_ms"), "name", "side", "hlo_module", nulls_last=True)

    notes = []
    if not per_step:
        notes.append("A side has no complete steps, so ops are compared per call and step time is not judged.")
    elif step["verdict"][0] == TOO_LITTLE_DATA:
        notes.append(f"Each side needs at least {LEAST_SAMPLES} complete steps; record more.")
    if len({source for side in sides for source in side.table("steps")["source"].unique()}) > 1:
        notes.append("Some steps are marked and some inferred, so they may not span the same work.")
    if _slowed_alike(ops):
        notes.append("Nearly all ops slowed alike. That looks like the machine, not the program.")
    if op_rows is None:
        notes.append("An export was made without the table ops, so ops are not compared.")
    if per_step and (hidden := _trimmed_away(steps[0], steps[1], step["change_percent"][0])) is not None:
        notes.append(f"Counting the rare long steps that the method sets aside, the mean changed by {hidden:+.0f}%.")
    is_intact = not any(map(_is_broken, sides))
    if not is_intact:
        notes.append("Some files were salvaged or unreadable, so the comparison is incomplete.")
    return Comparison(
        step, categories, ops.with_columns(per=pl.lit("step" if per_step else "call")), tuple(notes), is_intact
    )


def _is_broken(side: Engine) -> bool:
    is_salvaged = side.table("profiles")["is_salvaged"].any()
    return bool(is_salvaged or side.failures or side.missing_hosts().height)


def _trimmed_away(base: pl.DataFrame, new: pl.DataFrame, change_percent: float | None) -> float | None:
    """The change of the plain mean, if it tells another story than the trimmed one."""
    before, after = (side.select(pl.col("ms").mean()).item() for side in (base, new))
    if change_percent is None or abs(after / before / (1 + change_percent / 100) - 1) < _NOTABLE_DISAGREEMENT:
        return None
    return float(100 * (after / before - 1))


def _slowed_alike(ops: pl.DataFrame) -> bool:
    """Whether nearly all notable ops, by number and by time, slowed by the median's amount give or take half."""
    base = pl.col("base_ms")
    notable = ops.filter(pl.col("new_ms") > 0, base > 0, base >= _NOTABLE_OP_SHARE * base.sum().over("side"))
    if notable.height < _LEAST_OPS:
        return False
    growth = (pl.col("new_ms") / base).log()
    is_alike = (growth - growth.median()).abs() <= growth.median() / 2
    time_share = pl.col("new_ms").filter(is_alike).sum() / pl.col("new_ms").sum()
    return bool(notable.select((growth.median() > 0.05) & (is_alike.mean() >= 0.8) & (time_share >= 0.8)).item())
