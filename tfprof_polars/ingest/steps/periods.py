"""The wall time that each step cost the program, and the work that follows the last."""

from typing import NamedTuple

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import Indices, Longs, Mask, appended, unset
from tfprof_polars.columns.gathering import take
from tfprof_polars.columns.intervals import Intervals
from tfprof_polars.columns.series import filled, is_set, nullable, table
from tfprof_polars.ingest.frameworks.base import HostActivity
from tfprof_polars.ingest.ops.spans import OpSpans
from tfprof_polars.ingest.steps.host_events import HostEvents
from tfprof_polars.ingest.timeline.roles import Runs
from tfprof_polars.ingest.timeline.timeline import Timeline

_NOTABLE_GAPS = 0.05
_STEPS_FOR_QUEUE = 6
_LEAST_QUEUE_PS = 200_000_000  # Far more than a launch takes to reach an idle GPU.
_LEAST_QUEUE_SHARE = 0.02  # Of a period.
_NOTABLE_AFTERMATH = 0.1  # Of all periods.


class Steps(NamedTuple):
    table: pl.DataFrame  # The columns of `steps`.
    of_event: Indices
    left_out: int = 0  # Markers under which the accelerator ran nothing.

    @property
    def is_inferred(self) -> bool:
        return bool((self.table["source"] == "inferred").any())


class Aftermath(NamedTuple):
    """The program's work after its last period, such as a checkpoint."""

    time_ps: int  # Beyond what the steps in that time usually cost.
    cause: str


def step_windows(steps: pl.DataFrame) -> Intervals:
    """Their spans, which may overlap."""
    start = steps["start_ps"].to_numpy()
    return Intervals(start, start + steps["duration_ps"].to_numpy())


def find_periods(
    timeline: Timeline, spans: OpSpans, step_of_event: Indices, markers: Intervals, is_complete: Mask, may_idle: Mask
) -> pl.DataFrame:
    """The `period_start_ps` and `period_ps` of marked steps.

    A period ends when the next marker starts or, if that is later, when its own device work ends. After some
    steps a server `may_idle`, as it has no request. A long gap there is in no period, but for its usual part.
    """
    rows = spans.placed(spans.rows_on(Runs.ON_POOL, Runs.ON_STREAMS, Runs.ON_CORE))
    step, start = take(step_of_event, take(spans.event, rows)), take(spans.start, rows)
    end = start + take(spans.duration, rows)
    marker_start, marker_end = markers
    work_end = appended(marker_start, 0)  # The last entry serves the work outside steps.
    np.maximum.at(work_end, step, end)
    done = np.maximum(work_end[:-1], marker_end)
    begin = marker_start[0]
    if (step == 0).any():  # A host that runs ahead finds the device still busy with earlier work.
        begin = end[(step < 0) & (end <= start[step == 0].min())].max(initial=begin)
    edges = np.maximum.accumulate(appended(begin, np.maximum(appended(marker_start[1:], done[-1]), work_end[:-1])))
    is_early = (step >= 0) & (step < _STEPS_FOR_QUEUE)
    edges[0] = _end_of_queue(timeline, spans, rows[is_early], step[is_early], edges)
    period, is_known = np.diff(edges), is_complete.copy()
    gaps = (edges[1:] - np.maximum(done, edges[:-1])).clip(0)
    if may_idle.any():
        usual = int(np.median(gaps[:-1][~may_idle[:-1]])) if not may_idle[:-1].all() else 0
        idle = np.where(may_idle & (gaps - usual > np.median(period - gaps)), gaps - usual, 0)
        period, gaps = period - idle, gaps - idle
    is_known[-1] &= gaps[:-1][is_known[:-1]].sum() <= _NOTABLE_GAPS * period[:-1][is_known[:-1]].sum()
    return table(period_start_ps=edges[:-1], period_ps=nullable(period, is_known))


def _end_of_queue(timeline: Timeline, spans: OpSpans, rows: Indices, step: Indices, edges: Longs) -> int:
    """When the device was free for the first step. The work that was queued before it need not be recorded.

    It shows as a wait of that step's first kernel on the main stream, beyond the wait of the other steps' first.
    """
    is_launched = take(spans.launch, rows) >= 0
    rows, step, begin = rows[is_launched], step[is_launched], int(edges[0])
    if not len(rows):
        return begin
    computes = take(spans.in_category("device_compute"), take(spans.kind, rows))
    device, line, start = take(spans.device, rows), take(timeline.line, spans.event[rows]), take(spans.start, rows)
    duration, launched = take(spans.duration, rows), timeline.end(spans.launch[rows])
    least = max(_LEAST_QUEUE_PS, _LEAST_QUEUE_SHARE * np.median(np.diff(edges[: _STEPS_FOR_QUEUE + 1])))

    def longest_wait(stream: int, number: int) -> tuple[int, int] | None:
        """Up to the step's first kernel there, and when it ends. Waiting for the step's own copies is none."""
        own = np.flatnonzero((line == stream) & (step == number))
        if not computes[own].any():
            return None
        own = own[: computes[own].argmax() + 1]
        waits = start[own] - np.maximum(launched[own], appended(edges[number], (start + duration)[own[:-1]]))
        return int(waits.max()), int(start[own[waits.argmax()]])

    for number in np.unique(device[computes]):
        is_own = computes & (device == number)
        stream = int(np.bincount(line[is_own], duration[is_own]).argmax())
        first, *later = (longest_wait(stream, place) for place in range(int(step.max()) + 1))
        usual = max(0, int(np.median([wait for wait, _ in filter(None, later)] or [0])))
        if first and first[0] - usual > least:
            begin = max(begin, first[1] - (usual if usual > least else 0))
    return begin


def find_gaps(spans: OpSpans, steps: Steps) -> pl.DataFrame:
    """The time from each step's last op on a device to the first compute of the next, as if those were the periods.

    There is none after a step that a server's wait for requests follows.
    """
    rows = spans.placed(spans.rows_on(Runs.ON_POOL, Runs.ON_STREAMS, Runs.ON_CORE))
    step, start = take(steps.of_event, take(spans.event, rows)), take(spans.start, rows)
    count, never = steps.table.height, np.iinfo(np.int64)
    first, last = np.full(count + 1, never.max), np.full(count + 1, never.min)  # The last entry is for no step.
    computes = take(spans.in_category("device_compute"), take(spans.kind, rows))
    np.minimum.at(first, step[computes], start[computes])
    np.maximum.at(last, step, start + take(spans.duration, rows))
    since, until = np.maximum.accumulate(last[:count]), appended(first[1:count], never.max)
    is_known = (last[:count] > never.min) & (until < never.max) & (time_outside_periods(steps.table) == 0)
    is_complete = steps.table["is_complete"].to_numpy()
    is_known &= is_complete & appended(is_complete[1:], False)
    length = np.where(is_known, until, 0) - np.where(is_known, since, 0)
    return table(step_id=np.arange(count), period_start_ps=since, period_ps=nullable(length.clip(0), is_known))


def time_outside_periods(steps: pl.DataFrame) -> Longs:
    """For each step, from the end of its period to the start of the next. Only an idle server has any."""
    start, period = steps["period_start_ps"].to_numpy(), filled(steps["period_ps"], -1)
    return np.where(period >= 0, np.diff(start, append=start[-1] + period[-1]) - period, 0)


def whole_capture(timeline: Timeline, spans: OpSpans) -> pl.DataFrame | None:
    """From its first op or launch to the end of its last, as if that were a period. None if nothing ran."""
    rows = spans.placed(np.arange(len(spans.event), dtype=np.int32))
    launches = timeline.placed(spans.launch[spans.launch >= 0])
    if not len(rows):
        return None
    start = int(timeline.start[launches].min(initial=take(spans.start, rows).min()))
    end = int(timeline.end(launches).max(initial=(take(spans.start, rows) + take(spans.duration, rows)).max()))
    return (
        table(step_id=unset(1), period_start_ps=np.array([start]), period_ps=np.array([end - start]))
        if end > start
        else None
    )


def find_aftermath(timeline: Timeline, host: HostEvents, steps: pl.DataFrame) -> Aftermath | None:
    """None unless it outlasts a step, and a tenth of all periods."""
    if not len(timed := np.flatnonzero(is_set(steps["period_ps"]))):
        return None
    last, total = steps.row(int(timed[-1]), named=True), int(steps["period_ps"].sum())
    since, mean = last["period_start_ps"] + last["period_ps"], total / len(timed)
    ends = np.cumsum(timeline.line_sizes)
    lines = (range(ends[line] - timeline.line_sizes[line], ends[line]) for line in np.flatnonzero(host.is_program_line))
    late = [
        np.arange(own.start + np.searchsorted(timeline.start[own.start : own.stop], last["start_ps"]), own.stop)
        for own in lines
    ]
    work = timeline.placed(np.concatenate([np.zeros(0, np.int32), *late], dtype=np.int32))
    work = work[np.isin(host.activity[timeline.kind[work]], [HostActivity.USER, HostActivity.UNKNOWN, HostActivity.OP])]
    work = np.setdiff1d(work, host.markers, assume_unique=True)
    excess = timeline.end(work).max(initial=since) - since - mean * (steps.height - 1 - last["step_id"])
    if excess <= max(mean, _NOTABLE_AFTERMATH * total):
        return None
    longest = work[[(timeline.end(work) - np.maximum(timeline.start[work], since)).argmax()]]
    return Aftermath(int(excess), host.cause_names(timeline.kind[longest])[0] or "events without a name")


def back_to_back(steps: pl.DataFrame) -> pl.DataFrame:
    """For steps that are their own periods."""
    return steps.with_columns(period_start_ps="start_ps", period_ps=pl.when("is_complete").then("duration_ps"))


def with_input_after(steps: pl.DataFrame, waits: Intervals) -> pl.DataFrame:
    spans = step_windows(steps)
    gap_start = np.maximum.accumulate(spans.end)[:-1]
    waited = waits.within(gap_start, np.maximum(spans.start[1:], gap_start))
    return steps.hstack(table(input_after_ps=appended(waited, 0)))
