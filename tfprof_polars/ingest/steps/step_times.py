"""The step breakdown of a timeline: one sweep over the work of the host and its streams, or the sums of each core."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl

from tfprof_polars.columns import _sweeps
from tfprof_polars.columns.arrays import Indices, Longs, unset, where
from tfprof_polars.columns.gathering import take
from tfprof_polars.columns.intervals import Intervals, overlapping_pairs, rows_by_stretch
from tfprof_polars.ingest.backends import backend_of
from tfprof_polars.ingest.ops.spans import OpSpans
from tfprof_polars.ingest.steps.breakdown import (
    ACTIVITY,
    HOST,
    Activities,
    fill_with_other,
    recorded_time,
    step_windows,
)
from tfprof_polars.ingest.steps.host_events import HostEvents
from tfprof_polars.ingest.steps.marked import Steps
from tfprof_polars.ingest.timeline.links import correlated_on_host
from tfprof_polars.ingest.timeline.roles import Role, Runs, on
from tfprof_polars.ingest.timeline.timeline import Timeline
from tfprof_polars.model.categories import STEP_CATEGORIES

_INPUT = [ACTIVITY["input_wait"], ACTIVITY["host_to_device"]]
_STRETCH_EVENTS = 1 << 18
_MOST_STRETCHES = 32  # Each goes through all steps.


class StepTimes:
    """The time of each [step, category]."""

    def __init__(
        self, timeline: Timeline, spans: OpSpans, steps: Steps, host: HostEvents, regions: tuple[Indices, Indices]
    ) -> None:
        self._timeline, self._spans, self._steps = timeline, spans, steps
        self._host, self._regions = host, regions
        self._duration = steps.table["duration_ps"].to_numpy()
        self._cores = [
            device
            for device in spans.devices
            if backend_of(device).runs is Runs.ON_CORE and not backend_of(device).is_helper
        ]

    def pooled(self) -> Longs:
        if not self._cores:
            return self._swept
        # The step waits for its slowest core: stalls count at their worst, and work at its least.
        times = np.stack([self._core_times[core] for core in self._cores])
        work = [ACTIVITY["device_compute"], ACTIVITY["collectives"], ACTIVITY["memory_wait"]]
        pooled: Longs = times.max(axis=0)
        pooled[:, ACTIVITY["output"]] = times[..., ACTIVITY["output"]].sum(axis=0) // len(times)
        least = times[..., work].sum(axis=2).min(axis=0)
        pooled[:, work[:2]] = times[..., work[:2]].min(axis=0)
        # What is left of the least busy core's time waits for memory, as far as any core did.
        rest = least - pooled[:, work[:2]].sum(axis=1)
        pooled[:, work[2]] = np.minimum(pooled[:, work[2]], rest)
        pooled[:, work[0]] += rest - pooled[:, work[2]]
        return fill_with_other(pooled, self._duration)

    def by_device(self) -> dict[str, Longs]:
        if self._cores:
            return self._core_times
        devices = {name: number for number, name in enumerate(self._spans.devices) if name != "host"} or {"host": HOST}
        if len(devices) == 1:
            return dict.fromkeys(devices, self._swept)
        return dict(zip(devices, self._sweep(list(devices.values())), strict=True))

    @cached_property
    def _swept(self) -> Longs:
        return self._sweep([None])[0]

    def _sweep(self, devices: Sequence[int | None]) -> list[Longs]:
        """None stands for all devices pooled."""
        windows = step_windows(self._steps.table)
        totals = np.zeros((len(devices), len(self._duration), len(STEP_CATEGORIES)), np.int64)
        for (first, last), activities in self._stretches(int(windows.start.min()), int(windows.end.max())):
            clipped = Intervals(windows.start.clip(first, last), windows.end.clip(first, last))
            for own, device in zip(totals, devices, strict=True):
                own += recorded_time(activities, clipped, device)
        return [fill_with_other(own, self._duration) for own in totals]

    def _stretches(self, first: int, last: int) -> Iterator[tuple[tuple[int, int], Activities]]:
        """The work in one stretch of time after another, since all of it at once would outweigh the timeline."""
        timeline, spans = self._timeline, self._spans
        count = min(len(timeline) // _STRETCH_EVENTS + 1, _MOST_STRETCHES)
        edges = [first + (last - first) * number // count for number in range(count + 1)]
        starts, stops = map(self._host.off_loaders, self._regions)
        opened = take(timeline.start, starts)
        sources = [
            (spans.placed(spans.rows_on(Runs.ON_STREAMS, Runs.ON_POOL)), spans.start, spans.duration),
            (self._host_work(self._host.activity), timeline.start, timeline.duration),
            (self._launches(), timeline.start, timeline.duration),
            (np.arange(len(starts), dtype=np.int32), opened, take(timeline.start, stops) - opened),
        ]
        listed = [rows_by_stretch(*source, np.array(edges)) for source in sources]
        for stretch, ops, work, launches, regions in zip(pairwise(edges), *listed, strict=True):
            yield stretch, self._activities(ops, work, launches, take(starts, regions), take(stops, regions))

    def _activities(
        self, rows: Indices, work: Indices, launches: Indices, starts: Indices, stops: Indices
    ) -> Activities:
        """`rows` are of ops, and the others are events. Each pair of `starts` and `stops` is a region of a pool."""
        timeline, spans, step = self._timeline, self._spans, self._steps.of_event
        activity = self._host.activity
        on_host = [
            (work, activity),
            (launches, np.full_like(activity, ACTIVITY["kernel_launch"])),
            (starts, np.full_like(activity, ACTIVITY["host_compute"])),
        ]
        # The columns are long, so each part is written where it belongs.
        sizes = [len(rows), *(len(events) for events, _ in on_host)]
        activities = Activities.allocate(sum(sizes))
        ops, *parts = activities.split(sizes)
        ops.step[:], ops.device[:] = take(step, take(spans.event, rows)), take(spans.device, rows)
        _sweeps.list_work(rows, spans.kind, activity, spans.start, spans.duration, ops.activity, ops.start, ops.end)
        for part, (events, of_kind) in zip(parts, on_host, strict=True):
            part.step[:], part.device[:] = take(step, events), HOST
            columns = timeline.kind, of_kind, timeline.start, timeline.duration
            _sweeps.list_work(events, *columns, part.activity, part.start, part.end)
        parts[-1].end[:] = take(timeline.start, stops)
        return activities.carried_over(self._steps.table) if self._steps.is_inferred else activities

    def _launches(self) -> Indices:
        if not self._spans.has(Runs.ON_STREAMS):
            return unset(0)
        return self._timeline.placed(correlated_on_host(self._timeline).events)

    def _host_work(self, activity: Indices) -> Indices:
        """The host's events in steps whose kind has an activity, less those that another of them covers."""
        timeline = self._timeline
        is_host = timeline.kinds_where(on(Role.HOST)) & ~self._spans.kinds_where(pl.col("side") == "device")
        counted = np.where(is_host, activity, -1)
        if (counted < 0).all():
            return unset(0)
        step, kept = self._steps.of_event, np.zeros(len(timeline), np.uint8)
        kept[self._host.markers] = 1  # A marker is the step, not work in it.
        _sweeps.keep_outermost(timeline.kind, counted, timeline.line, step, timeline.start, timeline.duration, kept)
        return self._host.off_loaders(timeline.placed(where(kept.view(np.bool_))))

    @cached_property
    def _core_times(self) -> dict[str, Longs]:
        spans = self._spans
        rows = spans.rows_on(Runs.ON_CORE)
        step, activity = (
            self._steps.of_event[take(spans.event, rows)],
            take(self._host.activity, take(spans.kind, rows)),
        )
        # Ops outside steps fall into the extra last row.
        totals = np.zeros((len(spans.devices), len(self._duration) + 1, len(STEP_CATEGORIES)), np.int64)
        windows, is_crossing = step_windows(self._steps.table), np.empty(len(rows), np.bool_)
        limits = np.append(windows.end, windows.start[0])
        columns = spans.device, step, activity, spans.start, spans.duration, spans.own_time
        _sweeps.add_by_step(rows, *columns, limits, totals, is_crossing.view(np.uint8))
        if self._steps.is_inferred:
            self._move_overhang(totals, rows[is_crossing], step[is_crossing], activity[is_crossing], limits)
        times = {
            device: fill_with_other(totals[number, :-1], self._duration)
            for number, device in enumerate(spans.devices)
            if backend_of(device).runs is Runs.ON_CORE
        }
        if not totals[..., ACTIVITY["input_wait"]].any():
            self._blame_host_input(list(times.values()))
        return times

    def _move_overhang(self, totals: Longs, rows: Indices, step: Indices, activity: Indices, limits: Longs) -> None:
        """An inferred step ends on one core's clock, often in the middle of another core's op."""
        spans, windows = self._spans, step_windows(self._steps.table)
        end = spans.start[rows] + spans.duration[rows]
        ops, later = overlapping_pairs(limits[step], end, windows)
        moved = np.minimum(end[ops], windows.end[later]) - windows.start[later]
        np.add.at(totals, (spans.device[rows[ops]], later, activity[ops]), moved)
        np.subtract.at(totals, (spans.device[rows[ops]], step[ops], activity[ops]), moved)

    def _blame_host_input(self, cores: list[Longs]) -> None:
        """Without infeed ops, a core's idle time is input time as far as the host spent that long on input."""
        activity = self._host.activity
        events = self._host_work(np.where(np.isin(activity, _INPUT), activity, -1))
        waited = np.zeros(len(self._duration), np.int64)
        np.add.at(waited, self._steps.of_event[events], self._timeline.duration[events])
        for times in cores:
            moved = np.minimum(waited, times[:, ACTIVITY["other"]])
            times[:, ACTIVITY["input_wait"]] += moved
            times[:, ACTIVITY["other"]] -= moved
