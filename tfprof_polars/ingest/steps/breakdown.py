"""The step breakdown: each step's span divided among the categories, as xprof ranks them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from tfprof_polars.columns import _sweeps
from tfprof_polars.columns.arrays import Indices, Longs, appended, unset, where
from tfprof_polars.columns.gathering import take
from tfprof_polars.columns.intervals import Intervals, overlapping_pairs, rows_by_stretch
from tfprof_polars.columns.overlays import BYTES_PER_CLAIM, NO_TRACK, Claims, add_up_overlaid
from tfprof_polars.columns.series import is_one_of, positions, repeated, table
from tfprof_polars.columns.threads import parallel_map, shared_property
from tfprof_polars.ingest.backends import backend_of
from tfprof_polars.ingest.ops.spans import OpSpans
from tfprof_polars.ingest.steps.host_events import HostEvents
from tfprof_polars.ingest.steps.periods import Steps, step_windows
from tfprof_polars.ingest.timeline import clock
from tfprof_polars.ingest.timeline.roles import Role, Runs
from tfprof_polars.ingest.timeline.timeline import Timeline
from tfprof_polars.model import limits
from tfprof_polars.model.categories import STEP_CATEGORIES

CATEGORY = {category: place for place, category in enumerate(STEP_CATEGORIES)}
_NAMES = pl.Series(STEP_CATEGORIES)
_INPUT = [CATEGORY["input_wait"], CATEGORY["host_to_device"]]
_STRETCH_EVENTS = 1 << 16
_MOST_STRETCHES = 32  # Each goes through all steps.


class Work(NamedTuple):
    """Some `rows` of a table of spans, which may overlap in any way."""

    rows: Indices
    kind: Indices
    category_of_kind: Indices  # A place in STEP_CATEGORIES.
    step: Indices
    start: Longs
    duration: Longs


def sweep(work: Sequence[Work], windows: Intervals, *, carries_over: bool = False) -> Longs:
    """The time of each [step, category]. An instant goes to the first category that the step has under way.

    Work counts only in its own step's window or, with `carries_over`, also in the windows that follow without a gap.
    """
    length = windows.end - windows.start
    limits.refuse_above(int(length.sum(dtype=np.float64)), 7 * limits.TIME_PS, "picoseconds in all its steps")
    totals = np.zeros((len(length), len(STEP_CATEGORIES)), np.int64)
    # In stretches of time, since all the work at once would outweigh the timeline.
    first, last = int(windows.start.min()), int(windows.end.max())
    spans = sum(len(one.rows) for one in work)
    count = min(spans // _STRETCH_EVENTS + 1, _MOST_STRETCHES)
    edges = np.array([first + (last - first) * number // count for number in range(count + 1)])
    listed = parallel_map(lambda one: rows_by_stretch(one.rows, one.start, one.duration, edges), work)

    def add_up(stretch: int) -> tuple[Indices, Indices, Longs]:
        (since, until), rows = edges[stretch : stretch + 2], [one[stretch] for one in listed]
        start, end = windows.start.clip(since, until), windows.end.clip(since, until)
        # Windows may overlap, so they are laid end to end, each with its own work.
        laid = appended(0, np.cumsum(end - start))
        limit = np.full_like(end, end[-1]) if carries_over else end
        room, filled = sum(map(len, rows)), 0
        category, (begins, ends) = np.empty(room, np.int32), np.empty((2, room), np.int64)
        for own, one in zip(rows, work, strict=True):
            filled = _sweeps.list_work(own, *one[1:], start, limit, laid, filled, category, begins, ends)
        category, begins, ends = category[:filled], begins[:filled], ends[:filled]
        track = Claims(begins, ends, category, begins, category + np.int32(1)).settle()
        return add_up_overlaid(laid, track, NO_TRACK, len(STEP_CATEGORIES) + 1)

    for step, label, time in parallel_map(add_up, range(count), BYTES_PER_CLAIM * spans // count):
        totals[step[label > 0], label[label > 0] - 1] += time[label > 0]
    return _fill_with_other(totals, length)


def as_rows(totals: Longs) -> pl.DataFrame:
    steps, count = totals.shape
    category = _NAMES[positions(np.tile(np.arange(count), steps))]
    return table(step_id=np.repeat(np.arange(steps), count), category=category, time_ps=totals.ravel())


def as_device_rows(totals: dict[str, Longs]) -> pl.DataFrame:
    return pl.concat(
        as_rows(times).hstack(table(device=repeated(device, pl.String(), times.size)))
        for device, times in totals.items()
    )


class Breakdown:
    """For a timeline: a sweep over the work of the host and its streams, or the sums of each core."""

    def __init__(
        self, timeline: Timeline, spans: OpSpans, steps: Steps, host: HostEvents, regions: tuple[Indices, Indices]
    ) -> None:
        self._timeline, self._spans, self._steps = timeline, spans, steps
        self._host, self._regions = host, regions
        self._category: Indices = spans.kinds["span_category"].to_numpy()
        self._windows, self._duration = step_windows(steps.table), steps.table["duration_ps"].to_numpy()
        self._cores = [
            device
            for device in spans.devices
            if backend_of(device).runs is Runs.ON_CORE and not backend_of(device).is_helper
        ]

    def pooled(self) -> Longs:
        """The time of each [step, category]."""
        if not self._cores:
            return self._swept
        # The step waits for its slowest core: stalls count at their worst, and work at its least.
        times = np.stack([self._core_times[core] for core in self._cores])
        work = [CATEGORY["device_compute"], CATEGORY["collectives"], CATEGORY["memory_wait"]]
        pooled: Longs = times.max(axis=0)
        pooled[:, CATEGORY["output"]] = times[..., CATEGORY["output"]].sum(axis=0) // len(times)
        least = times[..., work].sum(axis=2).min(axis=0)
        pooled[:, work[:2]] = times[..., work[:2]].min(axis=0)
        # What is left of the least busy core's time waits for memory, as far as any core did.
        rest = least - pooled[:, work[:2]].sum(axis=1)
        pooled[:, work[2]] = np.minimum(pooled[:, work[2]], rest)
        pooled[:, work[0]] += rest - pooled[:, work[2]]
        return _fill_with_other(pooled, self._duration)

    def by_device(self) -> dict[str, Longs]:
        if self._cores:
            return self._core_times
        devices = {name: number for number, name in enumerate(self._spans.devices) if name != "host"}
        if len(devices) < 2:
            return dict.fromkeys(devices or ["host"], self._swept)
        ops, host = self._ops(), self._host_work()
        device = take(self._spans.device, ops.rows)
        return {name: self._sweep([ops._replace(rows=ops.rows[device == own]), *host]) for name, own in devices.items()}

    @shared_property
    def _swept(self) -> Longs:
        return self._sweep([self._ops(), *self._host_work()])

    def _sweep(self, work: Sequence[Work]) -> Longs:
        return sweep(work, self._windows, carries_over=self._steps.is_inferred)

    def _ops(self) -> Work:
        spans = self._spans
        rows, step = spans.placed(spans.rows_on(Runs.ON_STREAMS, Runs.ON_POOL)), take(self._steps.of_event, spans.event)
        return Work(rows, spans.kind, self._category, step, spans.start, spans.duration)

    def _host_work(self) -> list[Work]:
        """Its events, its launches, and the regions of its pools."""
        timeline, step = self._timeline, self._steps.of_event
        launches = self._spans.driver_calls if self._spans.has(Runs.ON_STREAMS) else unset(0)
        events, launches = self._uncovered(self._category, launches)
        launching, computing = (
            np.full_like(self._category, CATEGORY[one]) for one in ("kernel_launch", "host_compute")
        )
        starts, stops = map(self._host.off_loaders, self._regions)
        opened = take(timeline.start, starts)
        regions, lasted = np.arange(len(starts), dtype=np.int32), take(timeline.start, stops) - opened
        return [
            Work(events, timeline.kind, self._category, step, timeline.start, timeline.duration),
            Work(launches, timeline.kind, launching, step, timeline.start, timeline.duration),
            Work(regions, take(timeline.kind, starts), computing, take(step, starts), opened, lasted),
        ]

    def _uncovered(self, category: Indices, launches: Indices) -> tuple[Indices, Indices]:
        """The host's events in steps whose kind has a category, and the launches, less those that others hide."""
        timeline = self._timeline
        is_host = timeline.has_role(Role.HOST) & ~is_one_of(self._spans.kinds["side"], "device")
        marks = np.repeat(~self._host.is_loader_line, timeline.line_sizes).view(np.uint8)
        marks[self._host.markers] = 0  # A marker is the step, not work in it.
        marks[launches] |= 2
        if not timeline.are_all_placed:
            marks[timeline.flaws & clock.NO_START != 0] = 0
        columns = timeline.line, self._steps.of_event, timeline.start, timeline.duration
        _sweeps.keep_uncovered(
            timeline.kind, np.where(is_host, category, -1), CATEGORY["kernel_launch"], *columns, marks
        )
        return where((marks & 1).view(np.bool_)), where(marks > 1)

    @shared_property
    def _core_times(self) -> dict[str, Longs]:
        spans, windows = self._spans, self._windows
        rows = spans.rows_on(Runs.ON_CORE)
        step, category = (
            take(self._steps.of_event, take(spans.event, rows)),
            take(self._category, take(spans.kind, rows)),
        )
        # Ops outside steps fall into the extra last row.
        totals = np.zeros((len(spans.devices), len(self._duration) + 1, len(STEP_CATEGORIES)), np.int64)
        ends, is_crossing = appended(windows.end, windows.start[0]), np.empty(len(rows), np.bool_)
        columns = spans.device, step, category, spans.start, spans.duration, spans.own_time
        _sweeps.add_by_step(rows, *columns, ends, totals, is_crossing.view(np.uint8))
        if self._steps.is_inferred:
            self._move_overhang(totals, rows[is_crossing], step[is_crossing], category[is_crossing], ends)
        times = {
            device: _fill_with_other(totals[number, :-1], self._duration)
            for number, device in enumerate(spans.devices)
            if backend_of(device).runs is Runs.ON_CORE
        }
        if not totals[..., CATEGORY["input_wait"]].any():
            self._blame_host_input(list(times.values()))
        return times

    def _move_overhang(self, totals: Longs, rows: Indices, step: Indices, category: Indices, ends: Longs) -> None:
        """An inferred step ends on one core's clock, often in the middle of another core's op."""
        spans, windows = self._spans, self._windows
        end = spans.start[rows] + spans.duration[rows]
        ops, later = overlapping_pairs(ends[step], end, windows)
        moved = np.minimum(end[ops], windows.end[later]) - windows.start[later]
        np.add.at(totals, (spans.device[rows[ops]], later, category[ops]), moved)
        np.subtract.at(totals, (spans.device[rows[ops]], step[ops], category[ops]), moved)

    def _blame_host_input(self, cores: list[Longs]) -> None:
        """Without infeed ops, a core's idle time is input time as far as the host spent that long on input."""
        events, _ = self._uncovered(np.where(np.isin(self._category, _INPUT), self._category, -1), unset(0))
        waited = np.zeros(len(self._duration), np.int64)
        np.add.at(waited, self._steps.of_event[events], self._timeline.duration[events])
        for times in cores:
            moved = np.minimum(waited, times[:, CATEGORY["other"]])
            times[:, CATEGORY["input_wait"]] += moved
            times[:, CATEGORY["other"]] -= moved


def _fill_with_other(totals: Longs, duration: Longs) -> Longs:
    """Cut the categories down to the step's duration, the last first, and call the rest `other`."""
    reached = np.minimum(np.cumsum(totals, axis=1), duration[:, None])
    reached[:, CATEGORY["other"]] = duration
    return np.diff(reached, axis=1, prepend=0)
