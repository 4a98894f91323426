"""What changed between two sets of profiles, and whether that is more than noise."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import polars as pl

from tfprof_polars.analyses import by_runs, samples
from tfprof_polars.analyses.layers import NAMING_HINTS, unnamed
from tfprof_polars.analyses.statistics import LEAST_SAMPLES, TOO_LITTLE_DATA, contrast, estimate, judge, spread_stalls
from tfprof_polars.engine.engine import Engine

READS = ("_slowest_hosts", "_run_wall_time", "_pooled_ops")
SLOWED_ALIKE = "Nearly all ops slowed alike. That looks like the machine, not the program."

_ALL_STEPS = "step"
_NO_STEPS = "A side has no complete steps, so ops are compared per call and step time is not judged."
_NO_STEPS_FOR_LAYERS = "A side has no complete steps, so neither layers nor step time are compared."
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
    causes: pl.DataFrame = field(default_factory=pl.DataFrame)
    _mean_change_percent: float | None = None  # Of the plain mean period, over all kinds of step.

    def exceeds(self, percent: float) -> bool | None:
        """Whether the whole interval for some kind of step lies above this slowdown; None if that cannot be judged."""
        if (self.step["low_percent"] > percent).any():
            return True
        changes = [*self.step["change_percent"], *self.step["mean_change_percent"], self._mean_change_percent]
        is_gross = any(change > percent + _GROSS_EXCESS_PERCENT for change in changes if change is not None)
        return None if is_gross or not self._is_intact or not self.step["low_percent"].count() else False

    def is_judged(self, by: str) -> bool:
        """Whether all input was read, and some row of that kind (`op`, `category` or `step`) has an interval."""
        rows = self.ops if by in ("op", "layer") else self.step
        return self._is_intact and bool(rows["low_ms"].is_not_null().any())


def compare(base: Engine, new: Engine, *, by_layer: bool = False, depth: int | None = None) -> Comparison:
    """With `by_layer`, the rows of `ops` are layers, cut to `depth`."""
    sides = [base, new]
    steps = [samples.step_times(side) for side in sides]
    per_step = all(not times.is_empty() for times in steps)
    kinds = _kinds(steps) if per_step else [_ALL_STEPS]
    causes = [samples.cause_times(side) for side in sides]
    rename = partial(samples.as_layers, depth=depth) if by_layer and per_step else samples.with_stable_modules
    op_rows = samples.op_rows(sides, rename, per_step=per_step)
    is_left_out = op_rows is None
    if by_layer and not per_step:  # The calls of a layer's many ops are no sample of anything.
        op_rows = None
    tables = [_compare_kind(kind, steps, causes, op_rows) for kind in kinds]
    step, categories, by_cause, ops = (
        pl.concat(parts).sort(-pl.col("change_ms"), nulls_last=True, maintain_order=True)
        for parts in zip(*tables, strict=True)
    )
    if by_layer:
        ops = ops.drop("hlo_module", "framework_op")
    elif not is_left_out:
        ops = samples.with_origins(ops, sides)
    is_intact = not any(map(_is_broken, sides))
    notes = [
        *(_step_notes(sides, steps, step) if per_step else [_NO_STEPS_FOR_LAYERS if by_layer else _NO_STEPS]),
        *[NAMING_HINTS["layer"]] * (by_layer and set(ops["name"]) == {unnamed("layer")}),
        *[SLOWED_ALIKE] * (slowed_alike(ops) and not _mixes_step_sources(sides)),
        *["An export was made without the table ops, so ops are not compared."] * is_left_out,
        *["Some files were salvaged or unreadable, so the comparison is incomplete."] * (not is_intact),
    ]
    return Comparison(step, categories, ops, tuple(notes), is_intact, by_cause, _mean_change(steps))


def why_unjudged(comparison: Comparison) -> str:
    if not comparison._is_intact:
        return "some input was salvaged or could not be read"
    if comparison.step["low_percent"].count():
        return "the mean is far above the limit, but the steps vary too much to be sure"
    return "too little data to judge"


def explain_change(comparison: Comparison, kind: str) -> tuple[dict[str, Any], dict[str, Any] | None] | None:
    """For steps that surely changed: the row of the category that moved most, and of its cause if one is half of it."""
    sign = {"slower": 1, "faster": -1}.get(comparison.step.filter(name=kind)["verdict"][0], 0)
    moved = sign * pl.col("change_ms")
    categories = comparison.categories.filter(moved > 0, kind=kind).sort(-moved)
    if categories.is_empty():
        return None
    category = categories.row(0, named=True)
    causes = comparison.causes.filter(moved >= sign * category["change_ms"] / 2, kind=kind, category=category["name"])
    return category, next(causes.sort(-moved).iter_rows(named=True), None)


def _kinds(steps: list[pl.DataFrame]) -> list[str]:
    """Steps are compared kind by kind if a side has several, and the two have some in common."""
    base, new = (set(side["kind"]) for side in steps)
    return sorted(base | new) if base & new and len(base | new) > 1 else [_ALL_STEPS]


def _compare_kind(
    kind: str, steps: list[pl.DataFrame], causes: list[pl.DataFrame], op_rows: list[pl.DataFrame] | None
) -> list[pl.DataFrame]:
    """The rows of one kind of step in each table of a Comparison."""
    per_step = all(not side.is_empty() for side in steps)
    if kind != _ALL_STEPS or len(_kinds(steps)) > 1:
        steps, causes = ([side.filter(kind=kind) for side in sides] for sides in (steps, causes))
        op_rows = op_rows and [side.filter(kind=kind) for side in op_rows]
    step = contrast(*spread_stalls(steps)).select(pl.lit(kind).alias("name"), pl.exclude("key"))
    if not per_step:  # A side without steps has not lost or gained one.
        unjudged = {"name": pl.lit(kind), "verdict": pl.lit(TOO_LITTLE_DATA), "change_ms": None * pl.col("change_ms")}
        step = pl.concat([step, step.clear(1)]).head(1).with_columns(**unjudged)
        causes = [side.clear() for side in causes]
    step = step.with_columns(mean_change_percent=pl.lit(_mean_change(steps), pl.Float64))

    def by_key(sides: list[pl.DataFrame]) -> pl.DataFrame:
        keys = pl.concat(by_runs.plain(side.select("key").unique()) for side in sides)["key"]
        filled = (samples.in_every_step(side, own, keys) for side, own in zip(sides, steps, strict=True))
        return contrast(*spread_stalls(list(filled)))

    categories = by_key([side.rename({"category": "key"}) for side in causes]).rename({"key": "name"})
    largest = samples.largest_causes(causes)
    by_cause = by_key([samples.with_keys(side, largest) for side in causes])
    by_cause = largest.select("key", name="cause", category="category").join(by_cause, on="key", maintain_order="right")
    op_samples, described = samples.op_times(op_rows)
    estimates = pl.concat(estimate(*some) for some in samples.by_keys(op_samples, steps if per_step else None))
    ops = described.join(judge(estimates), on="key").sort("name", "side", "hlo_module", nulls_last=True)
    ops = ops.with_columns(per=pl.lit("step" if per_step else "call"))
    return [
        rows.drop("key", strict=False).with_columns(kind=pl.lit(kind)) for rows in (step, categories, by_cause, ops)
    ]


def _step_notes(sides: list[Engine], steps: list[pl.DataFrame], step: pl.DataFrame) -> Iterator[str]:
    for row in step.iter_rows(named=True):
        of_kind = f" of the kind {row['name']}" * (step.height > 1)
        if row["verdict"] == TOO_LITTLE_DATA:
            yield f"Each side needs at least {LEAST_SAMPLES} complete steps{of_kind}; record more."
        typical, mean = row["change_percent"], row["mean_change_percent"]
        if None not in (typical, mean) and abs((100 + mean) / (100 + typical) - 1) >= _NOTABLE_DISAGREEMENT:
            yield f"Counting the rare long steps{of_kind} that the method sets aside, the mean changed by {mean:+.0f}%."
    if _mixes_step_sources(sides):
        yield "Some steps are marked and some inferred, so they may not span the same work."
    if not all(side["is_period"].all() for side in steps):
        yield "Some runs have no periods, so their steps' spans are compared, without the time between them."


def _mixes_step_sources(sides: list[Engine]) -> bool:
    return len({source for side in sides for source in side.table("steps")["source"].unique()}) > 1


def _mean_change(steps: list[pl.DataFrame]) -> float | None:
    before, after = (side.select(pl.col("ms").mean()).item() for side in steps)
    return 100 * (after / before - 1) if before and after is not None else None


def _is_broken(side: Engine) -> bool:
    is_salvaged = side.table("profiles")["is_salvaged"].any()
    return bool(is_salvaged or side.failures or side.missing_hosts().height)


def slowed_alike(ops: pl.DataFrame) -> bool:
    """Whether nearly all notable ops, by number and by time, slowed by the median's amount give or take half."""
    base = pl.col("base_ms")
    notable = ops.filter(pl.col("new_ms") > 0, base > 0, base >= _NOTABLE_OP_SHARE * base.sum().over("side"))
    if notable.height < _LEAST_OPS:
        return False
    growth = (pl.col("new_ms") / base).log()
    is_alike = (growth - growth.median()).abs() <= growth.median() / 2
    added_ms = ops.filter(base.is_null())["new_ms"].sum()
    time_share = pl.col("new_ms").filter(is_alike).sum() / (pl.col("new_ms").sum() + added_ms)
    return bool(notable.select((growth.median() > 0.05) & (is_alike.mean() >= 0.8) & (time_share >= 0.8)).item())
