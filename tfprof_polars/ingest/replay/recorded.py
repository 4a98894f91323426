"""Turns some steps of a trace into the tasks of a replay."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import NONE, Indices, Longs, Mask, appended, distinct, unset, where
from tfprof_polars.columns.gathering import follow, take
from tfprof_polars.columns.intervals import rows_by_stretch
from tfprof_polars.columns.row_cache import Describer, cached_select
from tfprof_polars.columns.series import filled, positions
from tfprof_polars.columns.task_graph import Edges
from tfprof_polars.ingest.backends import backend_of
from tfprof_polars.ingest.frameworks import frameworks
from tfprof_polars.ingest.frameworks.base import HostActivity, Waiting
from tfprof_polars.ingest.replay import waits
from tfprof_polars.ingest.replay.clock import CLOCKED_EVENTS, Correction, fit_to_clock
from tfprof_polars.ingest.replay.devices import NEVER, Lane, Window, device_edges
from tfprof_polars.ingest.replay.host import HostLane, events_between, host_lane, is_inside, profiler_shares
from tfprof_polars.ingest.replay.model import HOST, NO_CLASS, NoPredictionError, Tasks
from tfprof_polars.ingest.replay.samples import choose_samples
from tfprof_polars.ingest.steps.dispatches import find_dispatches
from tfprof_polars.ingest.steps.periods import whole_capture
from tfprof_polars.ingest.timeline.roles import Role, Runs
from tfprof_polars.ingest.trace import Trace
from tfprof_polars.model.categories import OP_CLASSES

_MOST_UNKNOWN = 0.01  # Of the periods.


class RecordedSteps:
    """Raises NoPredictionError for a trace that cannot be replayed."""

    def __init__(self, trace: Trace) -> None:
        if trace.wall_time is None:
            raise NoPredictionError("nothing ran in the capture")
        if trace.timeline.has_ranks or trace.wall_time.attribution is None:
            raise NoPredictionError("the file merges several ranks; give the file of each")
        self.trace, self._wall_time, self._states = trace, trace.wall_time, trace.wall_time.attribution
        self._devices = {
            trace.spans.devices.index(name): own for name, own in self._wall_time.devices.items() if name != "host"
        }
        if trace.spans.has(Runs.ON_STREAMS) and trace.spans.launch.max() < 0:
            raise NoPredictionError("the launches of the kernels were not recorded")

    def steps_within(self, events: int) -> int:
        """How many steps have about so many events to replay."""
        count = len(self._states.counted) + sum(len(own.rows) for own in self._devices.values())
        return max(1, events * self.trace.steps.table.height // max(count, 1))

    def tasks(self, step_ids: range) -> Tasks:
        """Of these steps, or without any of the whole capture."""
        tasks = self._with_estimated_costs(step_ids)
        return self._correction.apply(tasks) if self._correction else tasks

    @cached_property
    def _correction(self) -> Correction | None:
        """Where the step was timed without a profiler, that outranks our estimate of what each event costs."""
        steps, note = self.trace.steps.table, self.trace.note
        if not (note and note.clock_ms and steps["period_ps"].count()):
            return None
        samples = choose_samples(steps, self.steps_within(CLOCKED_EVENTS))
        return fit_to_clock({one: self._with_estimated_costs(one.step_ids) for one in samples}, note.clock_ms)

    def _with_estimated_costs(self, step_ids: range) -> Tasks:
        trace, timeline, window = self.trace, self.trace.timeline, self._window(step_ids)
        edges = np.array([window.start]), np.array([window.end])
        if trace.lost and trace.lost.unknown.within(*edges)[0] > _MOST_UNKNOWN * (window.end - window.start):
            raise NoPredictionError("kernels are missing from the capture")
        events = events_between(trace, self._states, window.host_start, window.host_end)
        lanes = list(self._lanes(window, step_ids, events))
        markers = trace.host.markers
        cuts = np.concatenate(
            [window[:2], timeline.start[markers], timeline.end(markers), *(one.launched for one in lanes)]
        )
        host = host_lane(trace, self._states, events, distinct(cuts.clip(window.host_start, window.host_end)))
        # Where nothing shows what the host gave a device, each keeps its own gaps and the host is left out.
        if lanes and not any(lane.is_launch[lane.earlier :].any() for lane in lanes):
            host = HostLane._make(column[:1] for column in host)
        first_tasks = len(host.cuts) + np.cumsum([0, *(lane.size for lane in lanes)])
        lanes = [replace(lane, first_task=int(first)) for lane, first in zip(lanes, first_tasks, strict=False)]
        return self._joined(window, len(step_ids), events, host, lanes)

    def _joined(self, window: Window, steps: int, events: Indices, host: HostLane, lanes: list[Lane]) -> Tasks:
        trace, spans, timeline = self.trace, self.trace.spans, self.trace.timeline
        work, in_order = host.cuts - host.start, np.arange(len(host.cuts))
        # Without a device, only a long wait can matter.
        named = waits.describe_waits(trace, np.where(bool(lanes) | (work >= waits.LEAST_FOR_WORKERS), host.event, NONE))
        edges = [
            Edges.of(in_order, np.roll(in_order, 1), in_order == 0),
            *waits.wait_for_queues(host, lanes, work),
            *waits.wait_for_devices(trace, host, named, lanes, window, work),
        ]
        starved = waits.wait_for_workers(named, window, steps, work)
        is_collective, joins = (
            spans.in_category("collectives"),
            _next_launches(lanes, host.cuts[named[Waiting.OF_STREAM]]),
        )
        lanes_in_use = [lane for lane in lanes if lane.size]
        for lane in lanes_in_use:
            own = slice(lane.earlier, None)
            follows_join = np.searchsorted(joins, lane.launched[own]) < np.searchsorted(
                joins, lane.launched[own], "right"
            )
            peers = [peer for peer in lanes if peer.device == lane.device and peer is not lane]
            is_join = (follows_join & lane.is_launch[own]) | take(is_collective, take(spans.kind, lane.row[own]))
            edges += device_edges(lane, peers, window, host.cuts, is_join)

        def of_ops(*columns: str) -> Iterator[Longs]:
            return (_joined([getattr(lane, name)[lane.earlier :] for lane in lanes]) for name in columns)

        row, start, end, launched = of_ops("row", "start", "end", "launched")
        kind, is_recorded = take(spans.kind, row), host.event >= 0
        cause = np.zeros(len(work), np.int32)
        source = follow(self._states.source, host.event)
        cause[is_recorded] = self._states.host_causes(source[is_recorded], self._states.state[host.event[is_recorded]])
        columns = {
            "work": [work, end - start],
            "profiler": [profiler_shares(work, self._profiler_cost(window, events)), np.zeros(len(row), np.int64)],
            "time": [host.start, launched],
            "device": [np.full(len(work), HOST), take(spans.device, row)],
            "cause": [cause, take(self._states.op_causes, kind)],
            "kind": [follow(timeline.kind, source), kind],
        }
        if starved is not None:  # The workers are a lane of one task, which is named like the wait for them.
            task = np.array([len(work) + len(row)])
            edges.append(Edges.of(task, task, 1))
            for name, parts in columns.items():
                parts.append(np.array([window.host_end - window.host_start]) if name == "work" else parts[0][[starved]])
        whole = {name: np.concatenate(parts) for name, parts in columns.items()}
        is_op = whole["device"] != HOST
        is_op[: len(work)] = (host.state == HostActivity.OP) | (host.state == HostActivity.LAUNCH)
        whole["kind"][~is_op] = NONE
        ops = np.concatenate([np.where(host.state == HostActivity.PEERS, source, -1), take(spans.event, row)])
        ops[len(work) :][~take(is_collective, kind)] = -1
        causes, cause = self._wall_time.described(whole.pop("cause"))
        return Tasks(
            **whole,
            op_class=self._classes(whole["kind"], whole["time"], whole["device"]),
            cause=cause,
            causes=causes,
            edges=Edges.joined(edges),
            collectives=_collectives(ops, whole["device"], whole["time"], whole["work"]),
            recorded_ps=window.end - window.start,
        )

    def _classes(self, kind: Indices, time: Longs, device: Longs) -> Indices:
        """All the host's time in an optimizer's step is the optimizer's, between its ops too."""
        timeline = self.trace.timeline
        op_class, updates = (
            take(self._class_of_kind, kind),
            timeline.placed(timeline.select(self.trace.host.flag("updates"))),
        )
        if len(updates):
            op_class[is_inside(timeline, updates, time) & (device == HOST)] = OP_CLASSES.index("optimizer")
        return op_class

    @cached_property
    def _class_of_kind(self) -> Indices:
        """One more entry serves tasks without a kind."""
        places = self.trace.spans.kinds["op_class"].cast(pl.Enum(OP_CLASSES)).to_physical()
        return appended(filled(places, NO_CLASS), NO_CLASS).astype(np.int32)

    def _window(self, step_ids: range) -> Window:
        timeline, steps = self.trace.timeline, self.trace.steps.table
        if not step_ids:
            whole = whole_capture(timeline, self.trace.spans)
            assert whole is not None
            start, period = whole["period_start_ps"][0], whole["period_ps"][0]
            # After its last event, the host is not known to wait.
            host_end = int(timeline.end(self._states.counted).max(initial=start + 1))
            return Window(start, min(host_end, start + period), start, start + period)
        start, last = steps["period_start_ps"][step_ids.start], step_ids.stop - 1
        end = start + steps["period_ps"][step_ids.start : step_ids.stop].sum()
        host_start, host_end = self._host_span(step_ids.start)[0], self._host_span(last)[1]
        if step_ids.stop < steps.height:
            host_end = self._host_span(step_ids.stop)[0]
        if not host_start < (host_end := min(host_end, end)):
            host_start, host_end = start, end
        return Window(int(host_start), int(host_end), int(start), int(end))

    def _host_span(self, step_id: int) -> tuple[int, int]:
        """A step's marker; else from its first launch, or else from its start, to the end of its period."""
        timeline, spans, steps = self.trace.timeline, self.trace.spans, self.trace.steps
        start = steps.table["period_start_ps"][step_id]
        end = start + (steps.table["period_ps"][step_id] or 0)
        markers = self.trace.host.markers
        if len(markers := markers[steps.of_event[markers] == step_id]):
            end = timeline.end(markers).max()
            if self.trace.gaps is not None:  # A server samples after its annotation has ended.
                end = timeline.end(self._launches_of(step_id)).max(initial=end)
            return int(timeline.start[markers].min()), int(end)
        if spans.kinds["hlo_module"].count():  # Its steps may have been inferred from the device's programs.
            start = timeline.start[self._launches_of(step_id)].min(initial=start)
        return int(start), end

    def _launches_of(self, step_id: int) -> Indices:
        launches: Indices = self._launches[take(self.trace.steps.of_event, self.trace.spans.event) == step_id]
        return launches[launches >= 0]

    @cached_property
    def _launches(self) -> Indices:
        """For each op, the host's event that launched or dispatched it; -1 if that is unknown."""
        timeline, spans = self.trace.timeline, self.trace.spans
        if not spans.has(Runs.ON_POOL) or not (
            found := find_dispatches(timeline, spans, spans.placed(spans.rows_on(Runs.ON_POOL)))
        ):
            return spans.launch
        launches = unset(len(spans.event))
        launches[found[0]] = found[1]
        return launches

    def _lanes(self, window: Window, step_ids: range, events: Indices) -> Iterator[Lane]:
        timeline, spans = self.trace.timeline, self.trace.spans
        # The period of a marked step holds all that it launched. That of an inferred step need not.
        edges = np.array([window.host_start, window.end + 1 if len(self.trace.host.markers) else -NEVER])
        for device, source in self._devices.items():
            (rows,) = rows_by_stretch(source.rows, spans.start, spans.duration, edges)
            launch = take(self._launches, rows)
            is_known = launch >= 0
            is_early = take(timeline.start, launch) < window.host_end
            rows = rows[np.where(is_known, is_early, take(spans.start, rows) < window.end)]
            if is_stream := backend_of(spans.devices[device]).runs is Runs.ON_STREAMS:
                lines = np.split(rows, np.flatnonzero(np.diff(take(timeline.line, take(spans.event, rows)))) + 1)
                tracks = [
                    (take(spans.start, own), take(spans.start, own) + take(spans.duration, own), own) for own in lines
                ]
            else:  # Of ops that overlap, the one that wall time names has the time.
                tracks = [source.claims(rows)._replace(label=rows).settle()]
            for start, end, row in (track for track in tracks if len(track[2])):
                launch = take(self._launches, row)
                launched, is_launch = np.where(launch >= 0, take(timeline.start, launch), NEVER), launch >= 0
                if not is_launch.any() and is_stream:
                    launched = np.where(start >= window.start, np.minimum(start, window.host_end - 1), NEVER)
                elif not is_known.any():
                    launched, is_launch = self._guess_launches(window, step_ids, events, row, start)
                launched = np.maximum.accumulate(launched)
                is_launch &= np.diff(launched, prepend=NEVER) > 0
                end = np.maximum.accumulate(end)  # Kernels of one stream may overlap a little.
                start = np.maximum(start, appended(NEVER, end[:-1]))
                earlier, count = np.searchsorted(launched, window[:2])
                if count:
                    times = start[:count], end[:count], launched[:count]
                    yield Lane(device, is_stream, row[:count], *times, is_launch[:count], int(earlier))

    def _guess_launches(
        self, window: Window, step_ids: range, events: Indices, rows: Indices, start: Longs
    ) -> tuple[Longs, Mask]:
        """An op that names no launch came with the last dispatch, or end of a compilation, before it in its step."""
        timeline, steps = self.trace.timeline, self.trace.steps
        state = take(self._states.state, events)
        is_dispatch = state == HostActivity.LAUNCH
        if not is_dispatch.any():
            is_dispatch = (state == HostActivity.CALL) | (state == HostActivity.OP)
        compiled = timeline.end(
            events[take(self.trace.host.activity, take(timeline.kind, events)) == HostActivity.COMPILE]
        )
        dispatches = np.sort(appended(take(timeline.start, events[is_dispatch]), compiled))
        dispatches = appended(window.host_start, dispatches[dispatches >= window.host_start])
        latest = np.minimum(start, window.host_end - 1)
        is_earlier, is_later = start < window.start, np.zeros(len(rows), np.bool_)
        if step_ids and len(self.trace.host.markers):
            step = take(steps.of_event, take(self.trace.spans.event, rows))
            ends = np.array([*(self._host_span(one)[0] for one in step_ids[1:]), window.host_end]) - 1
            latest = np.where(step < 0, latest, np.minimum(start, ends[(step - step_ids.start).clip(0, len(ends) - 1)]))
            is_earlier, is_later = np.where(step < 0, is_earlier, step < step_ids.start), step >= step_ids.stop
        place = (np.searchsorted(dispatches, latest, "right") - 1).clip(0)
        return np.where(is_earlier, NEVER, np.where(is_later, window.host_end, dispatches[place])), place > 0

    def _profiler_cost(self, window: Window, events: Indices) -> float:
        """Of all that was recorded on the program's threads."""
        timeline, cost = self.trace.timeline, 0.0
        ends = np.cumsum(timeline.line_sizes)
        for line in np.flatnonzero(
            self.trace.host.is_program_line
            if self.trace.steps.table.height
            else self.trace.host.without_steps(self.trace.spans)
        ):
            own = slice(ends[line] - timeline.line_sizes[line], ends[line])
            first, last = np.searchsorted(timeline.start[own], window[:2])
            cost += take(self._event_costs, timeline.kind[own][first:last]).sum()
        return cost

    @cached_property
    def _event_costs(self) -> Longs:
        """For each kind, in picoseconds."""
        timeline = self.trace.timeline
        rows, costs = where(timeline.has_role(Role.HOST)), np.zeros(timeline.kinds.height, np.int64)
        costs[rows] = filled(_event_cost()(timeline.kinds[positions(rows)])["ps"], 0)
        return costs


def _joined(parts: list[Longs]) -> Longs:
    return np.concatenate([np.zeros(0, np.int32), *parts])


def _next_launches(lanes: list[Lane], times: Longs) -> Longs:
    """The first launch at or after each time."""
    if not len(times):
        return times
    launches = np.sort(_joined([lane.launched for lane in lanes]))
    return take(launches, np.searchsorted(launches, times).clip(None, len(launches) - 1))


def _collectives(op: Longs, device: Longs, time: Longs, work: Longs) -> list[Longs]:
    """For each device, or for the host, its collectives in the order of their launches. `op` is -1 for other tasks.

    Of one that other work cuts into several tasks, the longest stands for it.
    """
    tasks = np.flatnonzero(op >= 0)
    tasks = tasks[np.argsort(-work[tasks], kind="stable")]
    tasks = np.sort(tasks[np.unique(op[tasks], return_index=True)[1]])
    tasks = tasks[np.argsort(time[tasks], kind="stable")]
    return [tasks[device[tasks] == one] for one in np.unique(device[tasks])]


@cache
def _event_cost() -> Describer:
    cases = (pl.when(test).then(round(us * 1e6)) for one in frameworks() for test, us in one.event_costs)
    return cached_select(ps=pl.coalesce(cases).cast(pl.Int64))
