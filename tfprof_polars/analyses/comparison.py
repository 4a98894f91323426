"""What changed between two sets of profiles, and whether that is more than noise."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from tfprof_polars.analyses import comparison_notes, samples
from tfprof_polars.analyses.comparison_notes import SIDES, SLOWED_ALIKE, slowed_alike
from tfprof_polars.analyses.gate import Decision, Doubt, decide
from tfprof_polars.analyses.layers import NAMING_HINTS, unnamed
from tfprof_polars.analyses.like_sizes import match_sizes, without_size_effect
from tfprof_polars.analyses.stalls import amortize_stalls, with_recurring_stalls
from tfprof_polars.analyses.statistics import (
    CANNOT_TELL,
    LEAST_SAMPLES,
    TOO_LITTLE_DATA,
    bad_runs,
    contrast,
    estimate,
    judge,
)
from tfprof_polars.columns.threads import parallel_map
from tfprof_polars.engine.engine import Engine

_ALL_STEPS = "step"
_NO_STEPS = "A side has no complete steps, so ops are compared per call and step time is not judged."
_NO_STEPS_FOR_POOLS = "A side has no complete steps, so neither layers, classes nor step time are compared."
_CHANGED = ["slower", "faster", CANNOT_TELL]
_MOST_UNMATCHED = 0.75  # Of NEW's time. With more, a pass would say little.
_LEAST_EXPLAINED = 0.25  # Of the step's change.


@dataclass(frozen=True, kw_only=True)
class Changes:
    """The kind of step that regressed comes first, and its rows are ranked by `change_ms`. See docs/diff.md."""

    step: pl.DataFrame
    categories: pl.DataFrame
    causes: pl.DataFrame
    ops: pl.DataFrame
    notes: tuple[str, ...]
    clocks_ms: tuple[float | None, ...]  # Each side's step without a profiler.
    _gaps: tuple[str, ...] = field(repr=False)
    _doubts: tuple[Doubt, ...] = field(repr=False)

    def decide(self, percent: float) -> Decision:
        """The gate's result at this limit, with its reason."""
        return decide(self.step, percent, self._gaps, self._doubts)

    def is_judged(self, by: str) -> bool:
        """Whether no input is missing, and the steps or the rows of that kind, such as `op`, have an interval."""
        has_ops = by in ("op", "layer", "class") and self.ops["low_ms"].count()
        return not self._gaps and bool(self.step["low_ms"].count() or has_ops)


class _Kind(NamedTuple):
    """The rows of one kind of step in each table of a Changes."""

    step: pl.DataFrame
    categories: pl.DataFrame
    causes: pl.DataFrame
    ops: pl.DataFrame
    notes: list[str]
    kept: list[pl.DataFrame]  # Each side's steps, without the runs that were set aside.
    unmatched_ms: float  # NEW's time in steps of a size that BASE lacks.


class Measurements(NamedTuple):
    """What comparisons read of two sides. Each list has BASE's and NEW's."""

    sides: list[Engine]
    steps: list[pl.DataFrame]
    causes: list[pl.DataFrame]
    ops: list[pl.DataFrame] | None  # None if an export left them out.


def measure(base: Engine, new: Engine) -> Measurements:
    sides = [base, new]
    steps = parallel_map(samples.step_times, sides)
    per_step = all(not times.is_empty() for times in steps)
    causes = parallel_map(samples.cause_times, sides)
    ops = [own for own in parallel_map(partial(samples.op_lists, per_step=per_step), sides) if own is not None]
    return Measurements(sides, steps, causes, ops if len(ops) == len(sides) else None)


def compare(measured: Measurements, *, by: str = "op", depth: int | None = None) -> Changes:
    """By `class` the rows of `ops` are classes, and by `layer` they are layers, cut to `depth`."""
    is_pooled = by in ("layer", "class")
    sides, steps, causes, op_lists = measured
    per_step, is_left_out, op_rows = all(not times.is_empty() for times in steps), op_lists is None, None
    if op_lists and (per_step or not is_pooled):  # The calls of a layer's many ops are no sample of anything.
        rename = partial(samples.pooled, by=by, depth=depth) if is_pooled else samples.with_stable_modules
        op_rows = samples.op_rows(list(map(rename, op_lists)), steps if per_step else None)
    kinds = sorted((_compare_kind(kind, steps, causes, op_rows) for kind in _kinds(steps)), key=_urgency)
    step, categories = pl.concat(kind.step for kind in kinds), pl.concat(kind.categories for kind in kinds)
    by_cause, ops = pl.concat(kind.causes for kind in kinds), pl.concat(kind.ops for kind in kinds)
    if is_pooled:
        ops = ops.drop("hlo_module", "framework_op")
    elif not is_left_out:
        ops = samples.with_origins(ops, sides)

    gaps = tuple(comparison_notes.input_gaps(*sides))
    kept = [pl.concat((kind.kept[side] for kind in kinds), how="diagonal") for side in range(2)]
    doubts = tuple(comparison_notes.doubts(sides, kept, step))
    if (unmatched_ms := sum(kind.unmatched_ms for kind in kinds)) > _MOST_UNMATCHED * (
        all_ms := float(steps[1]["ms"].sum())
    ):
        reason = f"{100 * unmatched_ms / all_ms:.0f}% of NEW's time is in steps of sizes that BASE lacks"
        doubts += (Doubt(math.inf, reason),)
    notes = [note for kind in kinds for note in kind.notes]
    notes += [f"{doubt.reason[0].upper()}{doubt.reason[1:]}." for doubt in doubts]
    notes += _step_notes(sides, steps) if per_step else [_NO_STEPS_FOR_POOLS if is_pooled else _NO_STEPS]
    if by == "layer" and set(ops["name"]) == {unnamed("layer")}:
        notes.append(NAMING_HINTS["layer"])
    if by == "class" and unnamed("class") in ops["name"]:
        notes.append("An export was made before ops had classes; export its profiles again to compare those.")
    if slowed_alike(ops) and not _mixes_step_sources(sides):
        notes.append(SLOWED_ALIKE)
    if is_left_out:
        notes.append("An export was made without the table ops, so ops are not compared.")
    notes += [f"The comparison is incomplete: {gap}." for gap in gaps]
    return Changes(
        step=step,
        categories=categories,
        causes=by_cause,
        ops=ops,
        notes=tuple(notes),
        clocks_ms=tuple(map(comparison_notes.mean_clock_ms, sides)),
        _gaps=gaps,
        _doubts=doubts,
    )


def why_unjudged(comparison: Changes) -> str:
    return next(iter(comparison._gaps), "too little data to judge")


def explain_change(comparison: Changes, kind: str) -> list[tuple[dict[str, Any], dict[str, Any] | None]]:
    """The categories that hold a quarter of a step's change or more, each with a cause that holds half of that.

    Nothing that is within noise is named.
    """

    def holding(rows: pl.DataFrame, whole: dict[str, Any], least: float) -> list[dict[str, Any]]:
        share = pl.col("change_ms") / whole["change_ms"]
        return rows.filter(pl.col("verdict").is_in(_CHANGED), share >= least, kind=kind).sort(-share).to_dicts()

    if (step := comparison.step.filter(name=kind).row(0, named=True))["verdict"] not in _CHANGED:
        return []
    return [
        (category, next(iter(holding(comparison.causes.filter(category=category["name"]), category, 0.5)), None))
        for category in holding(comparison.categories, step, _LEAST_EXPLAINED)
    ]


def _kinds(steps: list[pl.DataFrame]) -> list[str | None]:
    """Steps are compared kind by kind if a side has several, and the two have some in common. None stands for all."""
    base, new = (set(side["kind"]) for side in steps)
    return sorted(base | new) if base & new and len(base | new) > 1 else [None]


def _urgency(kind: _Kind) -> tuple[bool, float]:
    """What is surely slower comes first, the surest ahead; then the largest change."""
    row = kind.step.row(0, named=True)
    is_slower = row["verdict"] == "slower"
    return not is_slower, -(row["low_percent" if is_slower else "change_percent"] or 0)


def _compare_kind(
    kind: str | None, steps: list[pl.DataFrame], causes: list[pl.DataFrame], op_rows: list[pl.DataFrame] | None
) -> _Kind:
    per_step, of_kind = all(not side.is_empty() for side in steps), f" of the kind {kind}" if kind else ""
    if kind:
        steps, causes = ([side.filter(kind=kind) for side in sides] for sides in (steps, causes))
        op_rows = op_rows and [side.filter(kind=kind) for side in op_rows]
    matched, size_notes = match_sizes(steps), list[str]()
    has_likes, all_ms = not matched or matched.is_enough, float(steps[1]["ms"].sum())
    unmatched_ms = 0.0 if not matched else all_ms * (1 - matched.covered) if has_likes else all_ms
    if matched:
        size_notes.append(comparison_notes.size_note(steps, matched, of_kind))
    if matched and has_likes:
        levelled = without_size_effect(matched.steps, matched.steps)
        steps = [
            own.drop("ms").join(ms, on=["key", "run", "place"]) for own, ms in zip(matched.steps, levelled, strict=True)
        ]
    steps, set_aside, step = compare_steps(steps)
    step = step.select(pl.lit(kind or _ALL_STEPS).alias("name"), pl.exclude("key"))
    if not has_likes:  # Any change could be that of the sizes.
        unknown = pl.col(r"^(change|low|high|mean_change)_.*$") * pl.lit(None, pl.Float64)
        step = step.with_columns(unknown, verdict=pl.lit(TOO_LITTLE_DATA))
        causes, op_rows, notes = (
            [side.clear() for side in causes],
            op_rows and [side.clear() for side in op_rows],
            size_notes,
        )
    elif per_step:
        notes = [*size_notes, *comparison_notes.bad_run_notes(set_aside, of_kind)]
        for side, own_steps, own_causes in reversed(list(zip(SIDES, steps, causes, strict=True))):
            notes += comparison_notes.stall_notes(side, own_steps, own_causes, of_kind)
        if step["verdict"][0] == TOO_LITTLE_DATA:
            notes.append(f"Each side needs at least {LEAST_SAMPLES} complete steps{of_kind}; record more.")
    else:  # A side without steps has not lost or gained one.
        unjudged = {"name": pl.lit(_ALL_STEPS), "verdict": pl.lit(TOO_LITTLE_DATA)}
        step = pl.concat([step, step.clear(1)]).head(1).with_columns(change_ms=pl.lit(None, pl.Float64), **unjudged)
        causes, notes = [side.clear() for side in causes], []
    step_ms = step["base_ms"][0] if per_step else None

    def by_key(sides: list[pl.DataFrame]) -> pl.DataFrame:
        base, new = samples.in_every_step(sides, steps, every_key=True)
        return contrast(base, new, step_ms)

    categories = by_key([side.rename({"category": "key"}) for side in causes]).rename({"key": "name"})
    keyed, named = samples.keyed_causes(causes)
    by_cause = named.join(by_key(keyed), on="key", maintain_order="right")
    op_samples, described = samples.op_times(op_rows)
    estimates = pl.concat(estimate(*some) for some in samples.by_keys(op_samples, steps if per_step else None))
    ops = described.join(judge(estimates, step_ms), on="key").with_columns(per=pl.lit("step" if per_step else "call"))
    ops = ops.sort(-pl.col("change_ms").round(9), "name", "side", "hlo_module", "framework_op", nulls_last=True)
    step, categories, by_cause, ops = (
        rows.drop("key", strict=False).with_columns(kind=pl.lit(kind or _ALL_STEPS))
        for rows in (step, categories, by_cause, ops)
    )
    return _Kind(step, categories, by_cause, ops, notes, steps, unmatched_ms)


def compare_steps(steps: list[pl.DataFrame]) -> tuple[list[pl.DataFrame], dict[str, float], pl.DataFrame]:
    """From each side's rows of (key, run, place, ms): the steps that count, BASE's bad runs, and the compared row.

    No run of NEW is set aside, since a slow one may be the regression.
    """
    base, new = with_recurring_stalls(steps)
    set_aside = bad_runs(amortize_stalls(base, base))
    base = base.filter(~pl.col("run").is_in(list(set_aside)))
    before, after = (side.select(pl.col("ms").mean()).item() for side in (base, new))
    plain_percent = pl.lit(100 * (after / before - 1) if before and after is not None else None, pl.Float64)
    row = contrast(amortize_stalls(base, base), amortize_stalls(new, new))
    return [base, new], set_aside, row.with_columns(mean_change_percent=plain_percent)


def _step_notes(sides: list[Engine], steps: list[pl.DataFrame]) -> Iterator[str]:
    yield from comparison_notes.recording_notes(sides)
    if _mixes_step_sources(sides):
        yield "Some steps are marked and some inferred, so they may not span the same work."
    if not all(side["is_period"].all() for side in steps):
        yield "Some runs have no periods, so their steps' spans are compared, without the time between them."


def _mixes_step_sources(sides: list[Engine]) -> bool:
    return len({source for side in sides for source in side.table("steps")["source"].unique()}) > 1
