"""Steps for a capture without markers: each runs from one repetition's start to the next."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import Indices, Longs, Mask, appended, unset, where
from tfprof_polars.columns.gathering import follow, take
from tfprof_polars.columns.series import is_set
from tfprof_polars.ingest.frameworks import frameworks
from tfprof_polars.ingest.ops.programs import MODULE_NAME, count_openings
from tfprof_polars.ingest.ops.spans import OpSpans
from tfprof_polars.ingest.steps.host_events import HostEvents
from tfprof_polars.ingest.steps.periods import Steps, back_to_back
from tfprof_polars.ingest.timeline import clock
from tfprof_polars.ingest.timeline.kinds import named, stat
from tfprof_polars.ingest.timeline.links import GET_NEXT
from tfprof_polars.ingest.timeline.roles import Role, on
from tfprof_polars.ingest.timeline.timeline import Timeline
from tfprof_polars.ingest.timeline.vocabulary import HostEvent, Stat

_CONVINCING = 3
_WITHOUT_NUMBERS = pl.col("name").str.replace_all(r"\d+", "N")
_CLIMB_LEVELS = 16
_MOST_UPDATES = 8  # In one batch. With more, a request to the loader is rather the start of an epoch.


class Repetition(NamedTuple):
    name: str
    starts: Longs


def inferred_steps(timeline: Timeline, spans: OpSpans, host: HostEvents) -> Steps | None:
    repetition = _find_repetition(timeline, spans, host)
    if repetition is None:
        return None
    starts = repetition.starts
    end = int((spans.start + spans.duration).max(initial=max(starts[-1], 0), where=spans.flaws & clock.NO_START == 0))
    if end == starts[-1]:
        starts = starts[:-1]
    position = pl.row_index()
    table = pl.DataFrame({"start_ps": starts, "duration_ps": np.diff(starts, append=end)}).with_columns(
        step_id=position,
        step_num=pl.lit(None, pl.Int64),
        name=pl.lit(repetition.name),
        kind=pl.lit(repetition.name),
        source=pl.lit("inferred"),
        is_complete=position < len(repetition.starts) - 1,  # Nothing tells where the last one ends.
    )
    return Steps(back_to_back(table), _assign_by_time(timeline, appended(starts, end + 1), host.is_loader_line))


def _assign_by_time(timeline: Timeline, edges: Longs, is_loader_line: Mask) -> Indices:
    """Lines are in order of time, so each needs one search for each edge. A loader's workers serve no one step."""
    step = unset(len(timeline))
    ends = np.cumsum(timeline.line_sizes)
    for line in np.flatnonzero(~is_loader_line & (timeline.line_sizes > 0)):
        events = slice(ends[line] - timeline.line_sizes[line], ends[line])
        times = timeline.start[events]
        if len(times) < len(edges):
            found = np.searchsorted(edges, times, side="right") - 1
            step[events] = np.where(found < len(edges) - 1, found, -1)
        else:
            cuts = np.searchsorted(times, edges)
            step[events][cuts[0] : cuts[-1]] = np.repeat(np.arange(len(edges) - 1, dtype=np.int32), np.diff(cuts))
    if not timeline.are_all_placed:
        step[timeline.flaws & clock.NO_START != 0] = -1
    return step


def _find_repetition(timeline: Timeline, spans: OpSpans, host: HostEvents) -> Repetition | None:
    finders: list[Callable[[Timeline, OpSpans], Repetition | None]] = [
        _iterator_calls,
        _core_modules,
        _xla_modules,
        _function_calls,
        partial(_updates, host),
        *(partial(_named_calls, is_call) for framework in frameworks() for is_call in framework.repetitions),
    ]
    fallback = None
    for find in finders:
        if (found := find(timeline, spans)) is not None:
            found = Repetition(found.name, pl.Series(found.starts).unique().sort().to_numpy())
            if len(found.starts) >= _CONVINCING:
                return found
            if len(found.starts) > 1:
                fallback = fallback or found
    return fallback


def _dominant(timeline: Timeline, events: Indices, key: pl.Series, weight: Longs) -> Indices:
    """The events with the heaviest key among those that repeat."""
    totals = pl.DataFrame({"key": key, "weight": weight, "start": timeline.start[events]})
    totals = totals.group_by("key").agg(pl.col("weight").sum(), pl.col("start").min(), pl.len())
    best = totals.filter(pl.col("len") > 1).sort(-pl.col("weight"), "start", "key")["key"].head(1)
    return np.extract(key.is_in(best.implode()).fill_null(False).to_numpy(), events)


def _iterator_calls(timeline: Timeline, _: OpSpans) -> Repetition | None:
    """The program's requests to the pipeline that it asks most often."""
    calls = timeline.placed(timeline.select(named(*GET_NEXT)))
    if len(calls) < 2:
        return None
    first_inside = np.minimum(calls + 1, len(timeline) - 1)
    pipeline = np.where(timeline.parent[first_inside] == calls, timeline.ints(Stat.STEP_ID, first_inside, 0), 0)
    calls = _dominant(timeline, calls, pl.Series(pipeline), np.ones(len(calls), np.int64))
    for _level in range(_CLIMB_LEVELS):  # Out to the Python call that wraps each one.
        above = follow(timeline.parent, calls)
        if (above < 0).any() or pl.Series(above).n_unique() < len(calls):
            break
        calls = above
    return Repetition("IteratorGetNext", timeline.start[calls])


def _core_modules(timeline: Timeline, _: OpSpans) -> Repetition | None:
    runs = timeline.placed(timeline.select(timeline.has_role(Role.MODULES)))
    key = timeline.of_kinds(pl.struct("device", "name").rank("dense"), runs)
    runs = _dominant(timeline, runs, key, timeline.duration[runs])
    name = timeline.of_kinds(MODULE_NAME, runs[:1])
    return Repetition(name[0], timeline.start[runs]) if len(runs) else None


def _xla_modules(timeline: Timeline, spans: OpSpans) -> Repetition | None:
    """Executions of the module with most time."""
    rows = spans.placed(where(take(is_set(spans.kinds["hlo_module"]), spans.kind)))
    if not len(rows) or not (opens := count_openings(spans, rows) > 1).any():
        return None
    module = take(spans.module_ids, take(spans.kind, rows))
    time, candidates = np.bincount(module, take(spans.own_time, rows)), np.unique(module[opens])
    longest = candidates[time[candidates] == time[candidates].max()]
    names = spans.kinds["device", "hlo_module", "hlo_module_id"][longest]  # They decide a tie.
    chosen = int(names.with_columns(kind=longest).sort(names.columns)["kind"][0])
    return Repetition(spans.kinds["hlo_module"][chosen], spans.start[rows[opens & (module == chosen)]])


def _function_calls(timeline: Timeline, _: OpSpans) -> Repetition | None:
    name = pl.coalesce(stat(Stat.EAGER_OP), "name")
    is_call = (
        stat(Stat.TF_FUNCTION_CALL).is_not_null()
        | (stat(Stat.IS_FUNC) == 1)
        | named(HostEvent.SESSION_RUN)
        | pl.col("name").str.contains(r"^(PjitFunction\(|EagerExecute: __inference_)")
    )
    calls = timeline.placed(timeline.select(on(Role.HOST) & is_call))
    if len(calls) < 2:
        return None
    calls = timeline.outermost(calls)
    calls = _dominant(timeline, calls, timeline.of_kinds(name, calls), timeline.duration[calls])
    return Repetition(timeline.of_kinds(name, calls[:1])[0], timeline.start[calls]) if len(calls) else None


def _updates(host: HostEvents, timeline: Timeline, _: OpSpans) -> Repetition | None:
    """The optimizer's steps. A batch may have several, as where two models train against each other."""
    calls = _heaviest_calls(timeline, timeline.select(host.flag("updates")))
    calls = calls[np.argsort(timeline.start[calls], kind="stable")]
    if not len(calls):
        return None
    batch = np.searchsorted(np.sort(timeline.start[host.input_waits]), timeline.start[calls])
    batches, firsts, counts = np.unique(batch, return_index=True, return_counts=True)
    if len(batches) >= _CONVINCING and counts.max() <= _MOST_UPDATES:
        # The capture may have begun amid a batch.
        return _named(timeline, calls[firsts[1:] if batches[0] == 0 and counts[0] < counts[1] else firsts])
    return _named(timeline, calls[:: _cycle_length(timeline, calls)].copy())


def _cycle_length(timeline: Timeline, calls: Indices) -> int:
    """Two or three optimizers of one class differ in the ops that they run. Their first steps also make their state.

    One optimizer that does more in every few steps is told from those by its other steps, which are alike.
    """
    inside = timeline.nearest(calls)
    ops = np.bincount(inside[inside >= 0], minlength=len(calls))
    for length in (2, 3):
        repeats = len(ops) >= _CONVINCING * length and (ops[2 * length :] == ops[length:-length]).all()
        if repeats and len(set(ops[-length:])) == length:
            return length
    return 1


def _named_calls(is_call: pl.Expr, timeline: Timeline, _: OpSpans) -> Repetition | None:
    calls = _heaviest_calls(timeline, timeline.select(on(Role.HOST) & is_call))
    return _named(timeline, calls) if len(calls) else None


def _heaviest_calls(timeline: Timeline, events: Indices) -> Indices:
    """Of the outermost of the events, those with most time whose names differ at most in their numbers."""
    calls = timeline.outermost(timeline.placed(events))
    if len(calls) < 2:
        return calls[:0]
    return _dominant(timeline, calls, timeline.of_kinds(_WITHOUT_NUMBERS, calls), timeline.duration[calls])


def _named(timeline: Timeline, calls: Indices) -> Repetition:
    names = timeline.of_kinds("name", calls)
    name = names[0] if names.n_unique() == 1 else timeline.of_kinds(_WITHOUT_NUMBERS, calls[:1])[0]
    return Repetition(name, timeline.start[calls])
