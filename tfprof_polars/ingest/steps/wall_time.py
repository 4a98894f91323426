"""Wall time: each instant of each period goes to one category and cause, on each device.

A device's ops claim the time in which they run. While they rest, the host's events claim it. Of several claims on one
instant the lowest rank wins.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import repeat
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from tfprof_polars.columns import _overlays
from tfprof_polars.columns.arrays import NONE, Flags, Indices, Longs, Mask, appended, blocks, rows_within, unset, where
from tfprof_polars.columns.distinct import sum_by
from tfprof_polars.columns.gathering import take, tally
from tfprof_polars.columns.overlays import (
    BYTES_PER_CLAIM,
    Claims,
    IntervalSource,
    Track,
    add_up_overlaid,
    innermost,
    overlay,
)
from tfprof_polars.columns.packing import pack
from tfprof_polars.columns.series import (
    as_codes,
    choose,
    first_alike,
    indices_of,
    is_one_of,
    is_set,
    nullable,
    positions,
    repeated,
    table,
    without_empty,
)
from tfprof_polars.columns.threads import both, parallel_map, shared_property
from tfprof_polars.ingest.backends import backend_of
from tfprof_polars.ingest.backends.layout import MERGED_RANK
from tfprof_polars.ingest.frameworks.base import HostActivity
from tfprof_polars.ingest.ops.categories import LOST_TO
from tfprof_polars.ingest.ops.programs import MODULE_NAME
from tfprof_polars.ingest.ops.spans import OpSpans
from tfprof_polars.ingest.steps.host_events import HostEvents
from tfprof_polars.ingest.steps.lost_kernels import LostKernels
from tfprof_polars.ingest.steps.pipelines import Pipelines
from tfprof_polars.ingest.timeline.roles import Role
from tfprof_polars.ingest.timeline.timeline import Timeline
from tfprof_polars.model.categories import OP_CLASSES

_COMPUTE, _COLLECTIVE, _WAIT_OR_COPY, _AROUND_OTHERS = range(4)  # The ranks of a device's ops.
_RANKS_APART = 1 << 16  # Room between two activities of the host, for the stages of an input pipeline.
_ACTIVITIES = len(HostActivity)
_COMPILING = (HostActivity.COMPILE, HostActivity.TRACING_CALL)
_AS_PARENT, _ITSELF, _USERS_NAME_OR_ITSELF = range(3)  # How `inherit_states` names an event.
_LOST_TO = pl.DataFrame(
    [LOST_TO.get(one, LOST_TO[HostActivity.WAIT]) for one in HostActivity], ["category", "origin"], orient="row"
)
_CAUSE = ["category", "cause", "origin"]
_STRETCH_ROWS = 1 << 17
_MOST_STRETCHES = 256  # A long span is in every stretch, so this keeps the work linear.
_BATCH_ROWS = 1 << 18

_Sums = tuple[Indices, Indices, Longs]  # Rows of (step, number of the cause, time).


class Causes:
    """Numbers the (category, cause, origin) that time can go to. Number 0 is time in which nothing was recorded."""

    def __init__(self) -> None:
        self._parts: list[pl.DataFrame] = []
        self.add(1, "other", None, None)

    def add(self, count: int, *columns: pl.Series | str | None) -> Indices:
        """Number `count` more. Their category, cause and origin are each a column, or one value for all."""
        first = sum(part.height for part in self._parts)
        whole = (
            one.cast(pl.String) if isinstance(one, pl.Series) else repeated(one, pl.String(), count) for one in columns
        )
        self._parts.append(table(**dict(zip(_CAUSE, whole, strict=True))))
        return np.arange(first, first + count, dtype=np.int32)

    def add_device_ops(self, category: pl.Series, name: pl.Series, op_class: pl.Series) -> tuple[Indices, Indices]:
        """The rank and the number of each op. The cause of compute is its class, which the table `ops` divides."""
        is_compute, is_collective = (is_one_of(category, one) for one in ("device_compute", "collectives"))
        rank = np.where(is_compute, _COMPUTE, np.where(is_collective, _COLLECTIVE, _WAIT_OR_COPY)).astype(np.int32)
        of_classes = self.add(len(OP_CLASSES), "device_compute", pl.Series(OP_CLASSES), "device_op")
        number = of_classes[indices_of(op_class.cast(pl.Enum(OP_CLASSES)).to_physical())]
        named = positions(where(~is_compute))
        number[~is_compute] = self.add(len(named), category[named], name[named], "device_op")
        return rank, number

    def distinct(self) -> tuple[pl.DataFrame, Indices]:
        """The row of each number, and the first number that is equal to it."""
        rows = pl.concat(self._parts, rechunk=True)
        return rows, first_alike(rows)


class Attribution(NamedTuple):
    """The cause that each event's time goes to, if it wins any."""

    counted: Indices  # The host's events that can win some.
    state: Flags  # For each event, the HostActivity that its time counts as.
    source: Indices  # For each event, the one that names its cause.
    host_causes: Callable[[Indices, Flags], Indices]  # The numbers of counted events' causes, by source and state.
    op_causes: Indices  # That number for each kind of op.


class _Stretch(NamedTuple):
    """Some periods that follow each other."""

    step_ids: Indices
    edges: Longs  # Every other window between them is the time between two periods, which a step without one may fill.
    host: list[Callable[[], Claims]]
    devices: list[Callable[[], Claims]]
    own_hosts: list[Callable[[], Claims]]


class WallTime:
    """Works through the periods a stretch at a time, since the claims of all would outweigh the timeline."""

    def __init__(
        self,
        steps: pl.DataFrame,
        causes: Causes,
        host: Sequence[IntervalSource],
        devices: Mapping[str, IntervalSource],
        own_hosts: Sequence[IntervalSource] = (),
        attribution: Attribution | None = None,
    ) -> None:
        """`own_hosts` has more claims of the host for each device, where a file merges several ranks."""
        self._numbered, self.devices, self._host, self._own_hosts = causes, devices, host, own_hosts
        self._sources = (*host, *devices.values(), *own_hosts)
        self._rows, self.attribution = sum(len(one.rows) for one in self._sources), attribution
        described, self._first = causes.distinct()
        self._causes = pl.DataFrame([as_codes(column, self._rows) for column in described])
        self._device_codes = as_codes(pl.Series(list(devices), dtype=pl.String), self._rows)
        periods = steps["step_id", "period_start_ps", "period_ps"][positions(where(is_set(steps["period_ps"])))]
        self._step_ids = indices_of(periods["step_id"])
        start = periods["period_start_ps"].to_numpy()
        self._edges = np.column_stack([start, start + periods["period_ps"].to_numpy()])

    def within(self, periods: pl.DataFrame) -> Self:
        """The same claims, on other times."""
        return type(self)(periods, self._numbered, self._host, self.devices, self._own_hosts)

    def described(self, numbers: Indices) -> tuple[pl.DataFrame, Indices]:
        """The distinct causes among these numbers, and the row of each."""
        used, rows = np.unique(take(self._first, numbers), return_inverse=True)
        causes = self._causes[positions(used)]
        return table(**{one.name: one.cast(pl.String) for one in causes}), rows.astype(np.int32)

    def batches(self) -> Iterator[pl.DataFrame]:
        """The table `wall_time`."""
        for device, stretches in self._sums.items():
            for batch in pack(stretches, lambda sums: len(sums[0]), _BATCH_ROWS):
                step, label, time = map(np.concatenate, zip(*batch, strict=True))
                yield self._described(label, device, step_id=nullable(step), time_ps=time)

    def sums(self, step_kinds: pl.Series, step_ids: range | None) -> Iterator[pl.DataFrame]:
        """The rows of sql/_wall_sums.sql, for these steps or for all."""
        names = choose(is_set(without_empty(step_kinds)), step_kinds, "step")
        kind = appended(first_alike(names.to_frame()), np.int32(NONE))  # The last is for time outside steps.
        for device, stretches in self._sums.items():
            parts = []
            for step, label, time in stretches:
                rows = rows_within(step, step_ids)
                parts.append(sum_by(take(kind, step[rows]), label[rows], time[rows]))
            kinds, labels, times = sum_by(*map(np.concatenate, zip(*parts, strict=True)))
            yield self._described(labels, device, kind=names[positions(kinds)], time_ps=times)

    def spans(self, during: Sequence[tuple[int, int]] = ()) -> Iterator[pl.DataFrame]:
        """The table `wall_spans`, or at least its rows during these times."""
        for stretch in self._stretches():
            if during and not any(since <= stretch.edges[-1] and until >= stretch.edges[0] for since, until in during):
                continue
            for device, (busy, host) in zip(self.devices, self._tracks(stretch), strict=True):
                window, (start, end, label) = overlay(stretch.edges, busy, host)
                kept = where(window & 1 == 0)
                step, start, end = take(stretch.step_ids, take(window, kept) >> 1), take(start, kept), take(end, kept)
                yield self._described(
                    take(label, kept), device, step_id=nullable(step), start_ps=start, duration_ps=end - start
                )

    def _described(self, labels: Indices, device: str, **columns: pl.Series | Indices | Longs) -> pl.DataFrame:
        devices = self._device_codes.new_from_index(list(self.devices).index(device), len(labels))
        return self._causes[positions(labels)].hstack(table(device=devices, **columns))

    @shared_property
    def _sums(self) -> dict[str, Sequence[_Sums]]:
        """For each device and stretch."""
        stretches = self._stretches()
        sums = parallel_map(self._add_up, stretches, BYTES_PER_CLAIM * self._rows // max(len(stretches), 1))
        return dict(zip(self.devices, zip(*sums, strict=True), strict=False))

    def _add_up(self, stretch: _Stretch) -> list[_Sums]:
        sums = []
        for busy, host in self._tracks(stretch):
            window, label, time = add_up_overlaid(stretch.edges, busy, host, self._causes.height)
            kept = where(window & 1 == 0)
            sums.append((take(stretch.step_ids, take(window, kept) >> 1), take(label, kept), take(time, kept)))
        return sums

    def _stretches(self) -> list[_Stretch]:
        if not len(self._step_ids):
            return []
        count = min(self._rows // _STRETCH_ROWS + 1, len(self._step_ids), _MOST_STRETCHES)
        step_ids, periods = np.array_split(self._step_ids, count), np.array_split(self._edges, count)
        edges = np.array([*(own[0, 0] for own in periods), self._edges[-1, 1]])
        hosts, devices = len(self._host), len(self._host) + len(self.devices)
        listed = parallel_map(lambda source: source.by_stretch(edges), self._sources)
        return [
            _Stretch(ids, own.ravel(), claims[:hosts], claims[hosts:devices], claims[devices:])
            for ids, own, *claims in zip(step_ids, periods, *listed, strict=True)
        ]

    def _tracks(self, stretch: _Stretch) -> Iterator[tuple[Track, Track]]:
        """For each device, its ops and the host's claims."""
        shared, busy = [claims() for claims in stretch.host], (self._settled(claims()) for claims in stretch.devices)
        if stretch.own_hosts:
            return zip(busy, (self._settled(Claims.joined([*shared, own()])) for own in stretch.own_hosts), strict=True)
        return zip(busy, repeat(self._settled(Claims.joined(shared))))

    def _settled(self, claims: Claims) -> Track:
        return claims._replace(label=take(self._first, claims.label)).settle()


def divide_wall_time(
    timeline: Timeline,
    spans: OpSpans,
    host: HostEvents,
    pipelines: Pipelines,
    steps: pl.DataFrame,
    step: Indices | None,
    lost: LostKernels | None,
) -> WallTime:
    """`step` is that of each event. Without it, the one row of `steps` stands for the whole capture."""
    causes = Causes()
    counted, state, source, host_causes = _host_states(timeline, spans, host, step, causes)
    category = choose(is_one_of(spans.kinds["side"], "device"), spans.kinds["category"], "device_compute")
    op_ranks, op_causes = causes.add_device_ops(category, spans.kinds["name"], spans.kinds["op_class"])
    attribution = Attribution(counted, state, source, host_causes, op_causes)
    on_host = [_host_events(timeline, attribution)]
    if timeline.has_role(Role.MODULES).any():
        on_host.append(_gaps_in_programs(timeline, causes).as_source())
    if lost:  # That outranks all that the host did, since the device need not have been idle.
        cause = causes.add(1, "other", "unrecorded kernels", "profiler")
        on_host.append(Claims.alike(*lost.unknown, 0, int(cause[0])).as_source())
    if not pipelines.stages.is_empty():
        on_host.append(_waits_for_stages(pipelines, causes).as_source())
    devices = _device_ops(spans, op_ranks, op_causes)
    if not timeline.has_ranks or "host" in devices or MERGED_RANK not in timeline.plane_stats["name"]:
        return WallTime(steps, causes, on_host, devices, attribution=attribution)
    # The file says whose each device is, so only that rank's host can have kept it waiting.
    events, ranks = on_host.pop(0), dict(timeline.planes["device", "rank"].iter_rows())
    rank = take(timeline.kinds["rank"].to_numpy(), take(timeline.kind, events.rows))
    own_hosts = [events._replace(rows=events.rows[rank == ranks[device]]) for device in devices]
    return WallTime(steps, causes, on_host, devices, own_hosts)


def _device_ops(spans: OpSpans, rank: Indices, label: Indices) -> dict[str, IntervalSource]:
    """Where no device ran anything, the host stands for one that is always idle."""

    def claims(rows: Indices) -> Claims:
        kind, start, duration = take(spans.kind, rows), take(spans.start, rows), take(spans.duration, rows)
        holds_others = spans.holds_others(rows)
        ranks = np.where(holds_others, np.int32(_AROUND_OTHERS), take(rank, kind))
        precedence = np.where(holds_others, duration, start)  # Of loops inside each other, the innermost.
        return Claims(start, start + duration, ranks, precedence, take(label, kind))

    rows = {
        device: spans.placed(where(spans.device == number))
        for number, device in enumerate(spans.devices)
        if device != "host" and not backend_of(device).is_helper
    } or {"host": unset(0)}
    return {device: IntervalSource(own, spans.start, spans.duration, claims) for device, own in rows.items()}


def _waits_for_stages(pipelines: Pipelines, causes: Causes) -> Claims:
    """A wait for input goes to the stage furthest upstream that is producing."""
    stage, waited = pipelines.waits[0]
    label = causes.add(pipelines.stages.height, "input_wait", pipelines.causes(), "input_stage")
    depth = np.array([name.count("::") for name in pipelines.stages["stage"]], np.int32).clip(1, _RANKS_APART - 1)
    return Claims(*waited, _rank_of(HostActivity.INPUT) - depth[stage], waited.start, label[stage])


def _gaps_in_programs(timeline: Timeline, causes: Causes) -> Claims:
    """While a core runs a program, the gaps between its ops are that program's, and not unexplained."""
    runs = timeline.placed(timeline.select(timeline.has_role(Role.MODULES)))
    kind = take(timeline.kind, runs)

    def add(kinds: Indices) -> Indices:
        names = timeline.kinds[positions(kinds)].select(MODULE_NAME).to_series()
        return causes.add(len(kinds), "other", names, "runtime")

    label = take(_numbered(tally(kind, timeline.kinds.height) > 0, add), kind)
    return Claims.alike(take(timeline.start, runs), timeline.end(runs), _rank_of(HostActivity.WAIT), label)


def _host_states(
    timeline: Timeline, spans: OpSpans, host: HostEvents, step: Indices | None, causes: Causes
) -> tuple[Indices, Flags, Indices, Callable[[Indices, Flags], Indices]]:
    """The host's part of an Attribution."""
    own = _own_activities(timeline, spans, host)
    state, source = np.empty(len(timeline), np.uint8), np.empty(len(timeline), np.int32)
    counted, _ = both(
        lambda: _counted(timeline, spans, host, step, own),
        lambda: _overlays.inherit_states(timeline.parent, own, _transitions(), state, source),
    )

    def keys(sources: Indices, states: Flags) -> Indices:
        return take(timeline.kind, sources) * np.int32(_ACTIVITIES) + states

    def mark_used(rows: slice) -> None:
        is_used.put(keys(take(source, counted[rows]), take(state, counted[rows])), True)

    is_used = np.zeros(timeline.kinds.height * _ACTIVITIES, np.bool_)
    parallel_map(mark_used, blocks(len(counted)))
    label = _numbered(is_used, partial(_add_host_causes, host, causes))
    return counted, state, source, lambda sources, states: take(label, keys(sources, states))


def _host_events(timeline: Timeline, attribution: Attribution) -> IntervalSource:
    counted, state, source, causes, _ = attribution
    ranks = np.array(list(map(_rank_of, HostActivity)), np.int32)

    def claims(events: Indices) -> Claims:
        start, end, owner = innermost(timeline.line, timeline.start, timeline.duration, events)
        activity = take(state, owner)
        if not activity.all():
            kept = where(activity > 0)
            start, end, activity, owner = (take(column, kept) for column in (start, end, activity, owner))
        named = take(source, owner)
        return Claims(start, end, take(ranks, activity), take(timeline.start, named), causes(named, activity))

    return IntervalSource(counted, timeline.start, timeline.duration, claims)


def _numbered(is_used: Mask, add: Callable[[Indices], Indices]) -> Indices:
    """The number of the cause for each possible key. Only those that are used are added."""
    used, numbers = where(is_used), np.zeros(len(is_used), np.int32)
    numbers[used] = add(used)
    return numbers


def _add_host_causes(host: HostEvents, causes: Causes, keys: Indices) -> Indices:
    kinds, activities = keys // _ACTIVITIES, keys % _ACTIVITIES
    functions, names = host.function_names(kinds), host.cause_names(kinds, activities == HostActivity.LAUNCH)
    names = choose(np.isin(activities, _COMPILING) & is_set(functions), functions, names)
    category, origin = _LOST_TO[positions(activities)]
    return causes.add(len(keys), category, names, origin)


def _rank_of(activity: HostActivity) -> int:
    """Ops and the user's code are both host work, so the one that began first decides."""
    return _RANKS_APART * (HostActivity.OP if activity is HostActivity.USER else activity)


def _own_activities(timeline: Timeline, spans: OpSpans, host: HostEvents) -> Flags:
    """For each event. That of an op or of a rule's match is moved up by _ACTIVITIES, as its name is the user's."""
    own: Flags = take((host.activity + host.flag("is_named_by_user") * _ACTIVITIES).astype(np.uint8), timeline.kind)
    launching = np.full(spans.kinds.height, HostActivity.LAUNCH, np.uint8)
    launching[spans.in_category("host_to_device")] = HostActivity.TO_DEVICE
    launching[spans.in_category("output")] = HostActivity.SYNC
    kernels = where(spans.launch >= 0)
    own[take(spans.launch, kernels)] = take(launching, take(spans.kind, kernels))
    # A call that compiles has been tracing before, which need not have an event of its own.
    calls = host.calls_around(timeline.select(host.activity == HostActivity.COMPILE))
    calls = calls[calls >= 0]
    own[calls[own[calls] == HostActivity.LAUNCH]] = HostActivity.COMPILE
    own[host.markers] = HostActivity.NOTHING
    return own


def _counted(timeline: Timeline, spans: OpSpans, host: HostEvents, step: Indices | None, own: Flags) -> Indices:
    """All events of the program's threads; on others, launches, what counts anywhere, and the ops of steps."""
    of_kind, is_anywhere = host.activity.astype(np.uint8), host.flag("on_any_thread")
    is_program_line = host.without_steps(spans) if step is None else host.is_program_line
    counts = np.empty(len(timeline), np.bool_)

    def mark(rows: slice) -> None:
        kind, line, activity = timeline.kind[rows], timeline.line[rows], own[rows]
        is_op = (activity >= _ACTIVITIES) & (step is None or step[rows] >= 0)
        is_launch = (activity != take(of_kind, kind)) & (activity < _ACTIVITIES)
        is_program = take(is_program_line, line) | take(is_anywhere, kind) | is_op | is_launch
        is_timed = (timeline.duration[rows] > 0) & (timeline.flaws[rows] == 0)
        counts[rows] = is_program & ~take(host.is_loader_line, line) & (activity > 0) & is_timed

    parallel_map(mark, blocks(len(timeline)))
    return where(counts)


@cache
def _transitions() -> Indices:
    cases = [(own, is_op) for is_op in (False, True) for own in HostActivity]
    return np.array([[_inside(around, own, is_op=is_op) for own, is_op in cases] for around in HostActivity], np.int32)


def _inside(around: HostActivity, own: HostActivity, *, is_op: bool) -> tuple[HostActivity, int]:
    """The activity that an event's time counts as, given that of the event around it, and what names its cause."""
    is_on_top = around is HostActivity.NOTHING
    if own is HostActivity.UNKNOWN:
        own = HostActivity.USER if is_on_top or around is HostActivity.USER else HostActivity.NOTHING
    elif own is HostActivity.LIBRARY:  # The frame that called it began before the capture did.
        return (HostActivity.USER, _USERS_NAME_OR_ITSELF) if is_on_top else (around, _AS_PARENT)
    elif own is HostActivity.RUNTIME and not is_on_top and around is not HostActivity.USER:
        own = HostActivity.NOTHING
    is_named_by_user = is_op or own in (HostActivity.USER, HostActivity.COLLECTOR, HostActivity.ALLOCATOR)
    if own is HostActivity.NOTHING or own is around or _covers(around, own):
        return around, _ITSELF if is_named_by_user and around not in _COMPILING else _AS_PARENT
    if own in _COMPILING:
        return own, _AS_PARENT if around in (*_COMPILING, HostActivity.CALL) else _ITSELF
    return own, _ITSELF if is_named_by_user else _USERS_NAME_OR_ITSELF


def _covers(around: HostActivity, own: HostActivity) -> bool:
    """Whether an activity also covers an event inside it, as a wait for input covers the ops that make the batch."""
    if around is HostActivity.OP:
        return own is HostActivity.CALL
    if around is HostActivity.SYNC:
        return own > HostActivity.COMPILE
    if around is HostActivity.TRACING_CALL:
        return own > HostActivity.OP
    return HostActivity.NOTHING < around <= HostActivity.COMPILE and (own > around or around is HostActivity.COMPILE)
