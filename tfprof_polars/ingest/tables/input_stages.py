"""The stages of tf.data pipelines: what each works, and how long the program waits for it.

The program waits for a stage while it waits for the stage's consumer and the stage is producing. That holds across
the threads of a Prefetch too, without element ids, which old and low-level traces lack.
"""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import Indices, Longs
from tfprof_polars.columns.gathering import follow
from tfprof_polars.columns.intervals import Intervals, containing
from tfprof_polars.columns.nesting import nest_any_order
from tfprof_polars.columns.series import nullable
from tfprof_polars.ingest.profile import Request
from tfprof_polars.ingest.steps.breakdown import ACTIVITY, step_windows
from tfprof_polars.ingest.tables import Builder
from tfprof_polars.ingest.timeline import links
from tfprof_polars.ingest.timeline.kinds import named
from tfprof_polars.ingest.timeline.roles import Role, on
from tfprof_polars.ingest.timeline.timeline import Timeline
from tfprof_polars.ingest.timeline.vocabulary import HostEvent, OpCategory, Stat
from tfprof_polars.ingest.trace import Trace

# These work on other threads, so their own events only show a consumer waiting.
_ASYNCHRONOUS = re.compile(r"::(Prefetch|Parallel[A-Za-z0-9]*|MapAndBatch|ParseExample\w*|DataService\w*)$")


def _input_stage_steps(trace: Trace, _: Request) -> Iterator[pl.DataFrame]:
    timeline, spans, steps, step_of_event = trace.timeline, trace.spans, trace.steps.table, trace.steps.of_event
    is_iterator = on(Role.HOST) & (pl.col("op_category") == OpCategory.TF_DATA.value)
    events = timeline.placed(timeline.select(is_iterator))
    if not len(events):
        return
    names = timeline.of_kinds(pl.col("name"), events)
    stages = names.unique().sort().to_list()  # A consumer's name is a prefix, so it comes first.
    numbers = {name: number for number, name in enumerate(stages)}
    parents = np.array([_consumer(name, numbers) for name in stages], np.int32)
    stage = names.replace_strict(numbers, return_dtype=pl.Int32).to_numpy()
    start, end = timeline.start[events], timeline.end(events)
    enclosing, own_time = nest_any_order(timeline.line[events], start, end - start, timeline.flaws[events])
    is_synchronous = np.array([not _ASYNCHRONOUS.search(name) for name in stages])
    functions, producers = _background_functions(timeline, events[enclosing < 0], parents[stage[enclosing < 0]])

    def rows(stage: Indices, times: Longs, **amounts: Longs) -> pl.DataFrame:
        return pl.DataFrame({"stage": stage, "step_id": nullable(containing(times, *step_windows(steps))), **amounts})

    parts = [
        rows(stage, start, calls=np.ones(len(stage), np.int64), work_ps=np.where(is_synchronous[stage], own_time, 0)),
        rows(producers, timeline.start[functions], work_ps=timeline.duration[functions]),
    ]
    waits = timeline.select(spans.kinds["activity"].to_numpy() == ACTIVITY["input_wait"])
    waits = waits[step_of_event[waits] >= 0] if steps.height else timeline.placed(waits)
    waited = _blocking(Intervals.covering(timeline.start[waits], timeline.end(waits)), parents, stage, start, end)
    for sign, (owners, pieces) in zip((1, -1), waited, strict=True):
        parts.append(rows(owners, pieces.start, wait_ps=sign * (pieces.end - pieces.start)))
    totals = pl.concat(parts, how="diagonal").group_by("stage", "step_id").sum().sort("stage", "step_id")
    stage_names = pl.Series(stages)
    yield totals.with_columns(
        stage=stage_names.gather(totals["stage"]), parent=stage_names.gather(nullable(parents)).gather(totals["stage"])
    )


def _consumer(name: str, numbers: dict[str, int]) -> int:
    """The nearest stage whose name this one extends. `Zip[1]::Range` feeds `Zip`."""
    while "::" in name:
        name = name.rpartition("::")[0]
        for candidate in (name, re.sub(r"\[[^\[\]]*\]$", "", name)):
            if candidate in numbers:
                return numbers[candidate]
    return -1


def _blocking(
    waiting: Intervals, parents: Indices, stage: Indices, start: Longs, end: Longs
) -> list[tuple[Indices, Intervals]]:
    """The times at which the program waits for each stage; and those of them at which it waits for its inputs."""
    order = np.argsort(stage, kind="stable")
    blocked: list[Intervals] = []
    inputs: dict[int, list[Intervals]] = {}
    for parent, rows in zip(parents.tolist(), np.split(order, np.cumsum(np.bincount(stage))[:-1]), strict=True):
        blocked.append(
            Intervals.covering(start[rows], end[rows]).intersect(blocked[parent] if parent >= 0 else waiting)
        )
        inputs.setdefault(parent, []).append(blocked[-1])
    inputs.pop(-1)
    on_inputs = {parent: Intervals.covering(*_joined(parts)) for parent, parts in inputs.items()}
    return [
        (
            np.repeat(np.array(list(sets), np.int32), [len(one.start) for one in sets.values()]),
            _joined([*sets.values()]),
        )
        for sets in (dict(enumerate(blocked)), on_inputs)
    ]


def _joined(parts: list[Intervals]) -> Intervals:
    nothing = np.zeros(0, np.int64)
    return Intervals(*map(np.concatenate, zip(Intervals(nothing, nothing), *parts, strict=True)))


def _background_functions(timeline: Timeline, fetches: Indices, consumers: Indices) -> tuple[Indices, Indices]:
    """The executor's events that run the map functions of parallel stages, and the stage of each.

    A stage's thread fetches an element from its input and then starts the function on it.
    """
    calls = timeline.select(named(HostEvent.CAPTURED_FUNCTION_RUN_ASYNC))
    if not len(calls):
        return calls, calls
    before = np.searchsorted(fetches, calls) - 1
    stage = np.where(timeline.line[fetches[before]] == timeline.line[calls], follow(consumers, before), -1)
    work = timeline.placed(timeline.select(named(HostEvent.EXECUTOR_STATE_PROCESS)))
    call = links.match(
        links.keyed(calls, timeline.ints(Stat.STEP_ID, calls, -2)), links.keyed(work, timeline.ints(Stat.STEP_ID, work))
    )[1]
    owner = follow(stage, call)
    return work[owner >= 0], owner[owner >= 0]


BUILDERS: dict[str, Builder] = {"input_stage_steps": _input_stage_steps}
