"""The events in which ops ran, each with the time that is its own."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import Flags, Indices, Longs, Mask, appended, unset, where
from tfprof_polars.columns.distinct import first_pairs
from tfprof_polars.columns.gathering import follow, rows_with, take, tally
from tfprof_polars.columns.intervals import Intervals, containing
from tfprof_polars.columns.nesting import nest_any_order
from tfprof_polars.columns.row_cache import cached_select
from tfprof_polars.columns.series import distinct_texts, first_alike, is_one_of, is_set, mask_of
from tfprof_polars.columns.threads import both, shared_property
from tfprof_polars.ingest.backends import backend_of
from tfprof_polars.ingest.backends.xla import is_control_flow
from tfprof_polars.ingest.ops.clocks import find_overruns, use_device_clock
from tfprof_polars.ingest.timeline import clock, links
from tfprof_polars.ingest.timeline.roles import Role, Runs
from tfprof_polars.ingest.timeline.timeline import Timeline
from tfprof_polars.ingest.timeline.vocabulary import HostEvent, Stat

_control_flow = cached_select(is_control_flow=is_control_flow().fill_null(False))


@dataclass(frozen=True)
class OpSpans:
    """Columns with a row for each op event, in the order of events."""

    kinds: pl.DataFrame  # From `describe_ops`, with a row for every kind.
    devices: list[str]  # Those that ran something, `host` too.
    event: Indices
    kind: Indices
    kind_sizes: Longs
    device: Indices
    start: Longs
    duration: Longs
    own_time: Longs
    flaws: Flags
    launch: Indices
    overruns: Indices  # The events whose end is impossible. They have no duration here.
    driver_calls: Indices  # The host's events that have a correlation id, whether or not they launched an op.

    def has(self, *ways: Runs) -> bool:
        return any(backend_of(device).runs in ways for device in self.devices)

    def rows_on(self, *ways: Runs) -> Indices:
        """The rows of the devices that run their ops in one of these ways."""
        is_wanted = np.array([backend_of(device).runs in ways for device in self.devices], np.bool_)
        return rows_with(self.device, is_wanted, self.device_sizes)

    def rows_of(self, device: str, category: str | None = None) -> Indices:
        """A device's ops, or those of one category. What only holds other ops is no compute."""
        is_own = is_one_of(self.kinds["device"], device)
        rows = rows_with(self.kind, is_own & self.in_category(category) if category else is_own, self.kind_sizes)
        return rows[~self.holds_others(rows)] if category == "device_compute" else rows

    def covered(self, rows: Indices) -> Intervals:
        """The time in which any of these ops runs."""
        if self.flaws.any():
            rows = np.extract(take(self.flaws, rows) & (clock.NO_START | clock.NO_DURATION) == 0, rows)
        return Intervals.covering(start := take(self.start, rows), start + take(self.duration, rows))

    @shared_property
    def module_ids(self) -> Indices:
        """For each kind, a number for its program on its device: the first kind of that program."""
        return first_alike(self.kinds["device", "hlo_module", "hlo_module_id"])

    @shared_property
    def name_ids(self) -> Indices:
        """For each kind, the first that has its name."""
        return first_alike(self.kinds["name",])

    @shared_property
    def op_ids(self) -> Indices:
        """For each kind, a number for its op: the first kind of that op."""
        return first_pairs(self.module_ids, self.name_ids)

    @shared_property
    def kernel_ids(self) -> Indices:
        """Numbers that also tell an op's kernels and their grids apart."""
        return self.refined(self.op_ids, "kernel", "grid")

    def refined(self, ids: Indices, *columns: str) -> Indices:
        """Numbers that also tell apart the kinds that differ in these columns."""
        return first_alike(self.kinds[columns].hstack([pl.Series("id", ids)]))

    @shared_property
    def device_sizes(self) -> Longs:
        return tally(self.device, len(self.devices))

    def placed(self, rows: Indices) -> Indices:
        return np.extract(take(self.flaws, rows) & clock.NO_START == 0, rows) if self.flaws.any() else rows

    def kinds_where(self, condition: pl.Expr) -> Mask:
        return mask_of(self.kinds, condition)

    def in_category(self, category: str) -> Mask:
        """For each kind."""
        return is_one_of(self.kinds["category"], category)

    @shared_property
    def is_control_flow(self) -> Mask:
        """For each kind."""
        return _control_flow(self.kinds)["is_control_flow"].to_numpy()

    def holds_others(self, rows: Indices) -> Mask:
        """A loop or call around other ops does no work itself, so it hides no communication and no wait."""
        is_loop: Mask = take(self.is_control_flow, take(self.kind, rows))
        return is_loop | (take(self.own_time, rows) < take(self.duration, rows))


def find_op_spans(timeline: Timeline, op_kinds: pl.DataFrame, regions: tuple[Indices, Indices]) -> OpSpans:
    calls = links.correlated_on_host(timeline)
    spans, launches = both(
        lambda: _without_launches(timeline, op_kinds, calls.events), lambda: links.find_launches(timeline, calls)
    )
    spans.launch[take(timeline.has_role(Role.STREAM), spans.kind)] = launches  # All events of a stream are ops.
    _extend_to_completion(timeline, spans, regions)
    return spans


def _without_launches(timeline: Timeline, op_kinds: pl.DataFrame, driver_calls: Indices) -> OpSpans:
    events = _without_wrappers(timeline, op_kinds, driver_calls)
    kind = take(timeline.kind, events)
    sizes = tally(kind, op_kinds.height)
    devices = sorted(distinct_texts(op_kinds["device"].filter(sizes > 0)), key=lambda device: (len(device), device))
    numbers = unset(op_kinds.height)
    for number, device in enumerate(devices):
        numbers[is_one_of(op_kinds["device"], device)] = number
    start, duration, flaws = take(timeline.start, events), take(timeline.duration, events), take(timeline.flaws, events)
    use_device_clock(timeline, events, start, duration)
    line, is_kernel = take(timeline.line, events), timeline.matches(timeline.has_role(Role.STREAM), events)
    overruns = find_overruns(line, start, duration, is_kernel & (flaws == 0))
    flaws[overruns] |= clock.NO_DURATION
    duration[overruns] = 0
    _, own_time = nest_any_order(line, start, duration, np.maximum(flaws, is_kernel))  # Kernels do not nest.
    if timeline.has(Stat.SELF_DURATION_PS):
        stated, is_stated = timeline.lookup(Stat.SELF_DURATION_PS, events)
        own_time[is_stated] = np.clip(stated[is_stated], 0, duration[is_stated])
    return OpSpans(
        op_kinds,
        devices,
        events,
        kind,
        sizes,
        take(numbers, kind),
        start,
        duration,
        own_time,
        flaws,
        unset(len(events)),
        events[overruns],
        driver_calls,
    )


def _without_wrappers(timeline: Timeline, op_kinds: pl.DataFrame, driver_calls: Indices) -> Indices:
    """The events of ops, less those that launch kernels, and each EagerExecute whose op has an event inside it."""
    events, on_host = timeline.select(is_set(op_kinds["side"])), timeline.has_role(Role.HOST)
    if len(driver_calls):
        places = where(timeline.matches(on_host, events))
        own = take(events, places)
        events = np.delete(events, places[driver_calls.take(np.searchsorted(driver_calls, own), mode="clip") == own])
    is_wrapper = timeline.matches(on_host & timeline.is_named(HostEvent.EAGER_EXECUTE), events)
    if not is_wrapper.any():
        return events
    wrappers, inner = events[is_wrapper], events[~is_wrapper]
    around = follow(wrappers, timeline.nearest(wrappers)[inner])
    op_type = op_kinds["op_type"].rank("dense").fill_null(0).to_numpy()
    is_twin = (around >= 0) & (op_type[timeline.kind[around]] == op_type[timeline.kind[inner]])
    return events[~np.isin(events, around[is_twin])]


def _extend_to_completion(timeline: Timeline, spans: OpSpans, regions: tuple[Indices, Indices]) -> None:
    """An XLA op on the CPU may hand its work to a pool and return. An `end:` event tells when that was done."""
    rows = spans.placed(spans.rows_on(Runs.ON_POOL))
    if not len(rows):
        return
    finishes = timeline.placed(timeline.select(pl.col("name").str.starts_with("end: ")))
    ids, has_id = timeline.lookup(Stat.PRODUCER_ID, take(spans.event, rows))
    finish_ids, is_linked = timeline.lookup(Stat.CONSUMER_ID, finishes)
    ops, rows, finishes = take(spans.event, rows), rows[has_id], finishes[is_linked]
    finish = links.match(links.keyed(finishes, finish_ids[is_linked]), links.keyed(rows, ids[has_id]))[1]
    rows, finishes = rows[finish >= 0], finishes[finish[finish >= 0]]
    start, done = take(spans.start, rows), timeline.end(finishes)
    # The rest of a loop or call is the ops of its body, which have rows of their own.
    is_container = take(spans.is_control_flow, take(spans.kind, rows))
    successor = _first_op_in_region(timeline, ops, regions, finishes)
    is_overtaken = (successor >= 0) & ~is_container & (timeline.start[successor] > start)
    extra = np.maximum(np.where(is_overtaken, timeline.start[successor], done) - start - take(spans.duration, rows), 0)
    spans.duration[rows] += extra
    spans.own_time[rows] += np.where(is_container, 0, extra)


def _first_op_in_region(
    timeline: Timeline, ops: Indices, regions: tuple[Indices, Indices], finishes: Indices
) -> Indices:
    """An `end:` event may fire only after the op's successors have run on the thread that completed it."""
    opening = follow(regions[0], containing(finishes.astype(np.int64), *(edge.astype(np.int64) for edge in regions)))
    first = appended(ops, len(timeline))[np.searchsorted(ops, opening)]
    return np.where((opening >= 0) & (first < finishes), first, -1)
