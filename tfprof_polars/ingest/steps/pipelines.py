"""The stages of tf.data pipelines: what each works, and how long the program waits for it.

The program waits for a stage while it waits for the stage's consumer and the stage is producing. That holds across
the threads of a Prefetch too, without element ids, which old and low-level traces lack.
"""

import re

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import Indices, Longs, unset, where
from tfprof_polars.columns.gathering import follow, take, tally
from tfprof_polars.columns.intervals import Intervals
from tfprof_polars.columns.nesting import nest_any_order
from tfprof_polars.columns.series import is_one_of, positions
from tfprof_polars.columns.threads import shared_property
from tfprof_polars.ingest.timeline import links
from tfprof_polars.ingest.timeline.kinds import stat
from tfprof_polars.ingest.timeline.roles import Role
from tfprof_polars.ingest.timeline.timeline import Timeline
from tfprof_polars.ingest.timeline.vocabulary import HostEvent, OpCategory, Stat

# These work on other threads, so their own events only show a consumer waiting.
_ASYNCHRONOUS = re.compile(r"::(Prefetch|Parallel[A-Za-z0-9]*|MapAndBatch|ParseExample\w*|DataService\w*)$")
# tf.data names a stage that the user did not, after its op. Fusing two stages joins their names.
_USERS_NAME = r"^(?:fused\()*([^,():]+)(?:$|[,)])"
_OF_STAGE = {"label": stat("name").str.extract(_USERS_NAME).min(), "parallelism": stat("parallelism").max()}
_NO_STAGES = pl.Schema({"stage": pl.String}).to_frame()


class Pipelines:
    """`stages` has a row for each stage, its consumer before it. The other arrays have one for each event."""

    def __init__(self, timeline: Timeline, input_waits: Indices) -> None:
        self._timeline = timeline
        is_stage = timeline.has_role(Role.HOST) & is_one_of(timeline.kinds["op_category"], OpCategory.TF_DATA)
        self._events = events = timeline.placed(timeline.select(is_stage))
        used = where(tally(take(timeline.kind, events), timeline.kinds.height) > 0)
        kinds = timeline.kinds["name", "stat.name", "stat.parallelism"][positions(used)]
        # A consumer's name is a prefix, so it comes first.
        self.stages = kinds.group_by(stage="name").agg(**_OF_STAGE).sort("stage") if len(used) else _NO_STAGES
        numbers = {name: number for number, name in enumerate(self.stages["stage"])}
        self.parents = np.array([_consumer(name, numbers) for name in numbers], np.int32)
        stage_of_kind = unset(timeline.kinds.height)
        stage_of_kind[used] = [numbers[name] for name in kinds["name"].to_list()]
        self._stage = take(stage_of_kind, take(timeline.kind, events))
        self._waiting = Intervals.covering(timeline.start[input_waits], timeline.end(input_waits))

    def work(self) -> tuple[Indices, Longs, Longs, Longs]:
        """Rows of (stage, start, calls, time)."""
        timeline, events, stage = self._timeline, self._events, self._stage
        start = timeline.start[events]
        enclosing, own_time = nest_any_order(
            timeline.line[events], start, timeline.duration[events], timeline.flaws[events]
        )
        is_synchronous = np.array([not _ASYNCHRONOUS.search(name) for name in self.stages["stage"]])
        functions, producers = _background_functions(
            timeline, events[enclosing < 0], self.parents[stage[enclosing < 0]]
        )
        return (
            np.concatenate([stage, producers]),
            np.concatenate([start, timeline.start[functions]]),
            np.repeat([1, 0], [len(events), len(functions)]),
            np.concatenate([np.where(is_synchronous[stage], own_time, 0), timeline.duration[functions]]),
        )

    @shared_property
    def waits(self) -> list[tuple[Indices, Intervals]]:
        """The times at which the program waits for each stage; and those of them at which it waits for its inputs."""
        start, end = self._timeline.start[self._events], self._timeline.end(self._events)
        return _blocking(self._waiting, self.parents, self._stage, start, end)

    def causes(self) -> pl.Series:
        """The user's name for each stage, with its type; else its full name."""
        stages = self.stages["stage", "label"].rows()
        return pl.Series([f"{label} ({stage.rpartition('::')[2]})" if label else stage for stage, label in stages])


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
    calls = timeline.select(timeline.is_named(HostEvent.CAPTURED_FUNCTION_RUN_ASYNC))
    if not len(calls):
        return calls, calls
    before = np.searchsorted(fetches, calls) - 1
    stage = np.where(timeline.line[fetches[before]] == timeline.line[calls], follow(consumers, before), -1)
    work = timeline.placed(timeline.select(timeline.is_named(HostEvent.EXECUTOR_STATE_PROCESS)))
    call = links.match(
        links.keyed(calls, timeline.ints(Stat.STEP_ID, calls, -2)), links.keyed(work, timeline.ints(Stat.STEP_ID, work))
    )[1]
    owner = follow(stage, call)
    return work[owner >= 0], owner[owner >= 0]
