"""The events in which ops ran, each with the time that is its own."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import Flags, Indices, Longs, Mask, unset, where
from tfprof_polars.columns.gathering import follow, rows_with, take, tally
from tfprof_polars.columns.nesting import nest_any_order
from tfprof_polars.ingest.backends import backend_of
from tfprof_polars.ingest.backends.xla import CONTROL_FLOW
from tfprof_polars.ingest.timeline import clock, links
from tfprof_polars.ingest.timeline.kinds import named
from tfprof_polars.ingest.timeline.roles import Role, Runs, on
from tfprof_polars.ingest.timeline.timeline import Timeline
from tfprof_polars.ingest.timeline.vocabulary import HostEvent, Stat
from tfprof_polars.model import limits


@dataclass(frozen=True)
class OpSpans:
    """Columns with a row for each op event, in the order of events."""

    kinds: pl.DataFrame  # From `describe_ops`, with a row for every kind.
    devices: list[str]  # Those that ran something, `host` too.
    event: Indices
    kind: Indices
    device: Indices
    start: Longs
    duration: Longs
    own_time: Longs
    flaws: Flags
    launch: Indices

    def has(self, *ways: Runs) -> bool:
        return any(backend_of(device).runs in ways for device in self.devices)

    def rows_on(self, *ways: Runs) -> Indices:
        """The rows of the devices that run their ops in one of these ways."""
        is_wanted = np.array([backend_of(device).runs in ways for device in self.devices], np.bool_)
        return rows_with(self.device, is_wanted, self.device_sizes)

    @cached_property
    def device_sizes(self) -> Longs:
        return tally(self.device, len(self.devices))

    def placed(self, rows: Indices) -> Indices:
        return np.extract(take(self.flaws, rows) & clock.NO_START == 0, rows) if self.flaws.any() else rows

    def kinds_where(self, condition: pl.Expr) -> Mask:
        return self.kinds.select(condition.fill_null(False)).to_series().to_numpy()


def find_op_spans(timeline: Timeline, op_kinds: pl.DataFrame) -> OpSpans:
    launches = links.find_launches(timeline)  # For each event of a stream, all of which are ops.
    events = _without_wrappers(timeline, op_kinds, timeline.select(op_kinds["side"].is_not_null().to_numpy()))
    kind = take(timeline.kind, events)
    sizes = tally(kind, op_kinds.height)
    devices = sorted(op_kinds["device"].filter(sizes > 0).unique(), key=lambda device: (len(device), device))
    numbers = op_kinds["device"].replace_strict(devices, range(len(devices)), default=-1, return_dtype=pl.Int32)
    start, duration, flaws = take(timeline.start, events), take(timeline.duration, events), take(timeline.flaws, events)
    _use_device_clock(timeline, events, start, duration)
    is_kernel = timeline.are(on(Role.STREAM), events)
    rows = where(~is_kernel) if len(launches) else slice(None)  # Kernels do not nest.
    own_time = duration.copy()
    _, own_time[rows] = nest_any_order(take(timeline.line, events[rows]), start[rows], duration[rows], flaws[rows])
    if timeline.has(Stat.SELF_DURATION_PS):
        stated, is_stated = timeline.lookup(Stat.SELF_DURATION_PS, events)
        own_time[is_stated] = np.clip(stated[is_stated], 0, duration[is_stated])
    launch = unset(len(events))
    launch[is_kernel] = launches
    spans = OpSpans(
        op_kinds, devices, events, kind, take(numbers.to_numpy(), kind), start, duration, own_time, flaws, launch
    )
    _extend_to_completion(timeline, spans)
    return spans


def _without_wrappers(timeline: Timeline, op_kinds: pl.DataFrame, events: Indices) -> Indices:
    """Drop host events that launch kernels, and each EagerExecute whose op has an event of its own inside it."""
    if timeline.has(Stat.CORRELATION_ID):
        events = events[~(timeline.lookup(Stat.CORRELATION_ID, events)[1] & timeline.are(on(Role.HOST), events))]
    is_wrapper = timeline.are(on(Role.HOST) & named(HostEvent.EAGER_EXECUTE), events)
    if not is_wrapper.any():
        return events
    wrappers, inner = events[is_wrapper], events[~is_wrapper]
    around = follow(wrappers, timeline.nearest(wrappers)[inner])
    op_type = op_kinds["op_type"].rank("dense").fill_null(0).to_numpy()
    is_twin = (around >= 0) & (op_type[timeline.kind[around]] == op_type[timeline.kind[inner]])
    return events[~np.isin(events, around[is_twin])]


def _use_device_clock(timeline: Timeline, events: Indices, start: Longs, duration: Longs) -> None:
    """A core's own clock is finer. It counts from the line's origin only where that is the profile's."""
    offset, has_offset = timeline.lookup(Stat.DEVICE_OFFSET_PS, events)
    if has_offset.any():
        length = timeline.ints(Stat.DEVICE_DURATION_PS, events)
        is_sound = has_offset & (length >= 0) & (offset >= 0) & (np.maximum(length, offset) <= limits.TIME_PS)
        np.copyto(start, offset, where=is_sound)
        np.copyto(duration, length, where=is_sound)


def _extend_to_completion(timeline: Timeline, spans: OpSpans) -> None:
    """An XLA op on the CPU may hand its work to a pool and return. An `end:` event tells when that was done."""
    rows = spans.placed(spans.rows_on(Runs.ON_POOL))
    if not len(rows):
        return
    finishes = timeline.placed(timeline.select(pl.col("name").str.starts_with("end: ")))
    ids, has_id = timeline.lookup(Stat.PRODUCER_ID, take(spans.event, rows))
    finish_ids, is_linked = timeline.lookup(Stat.CONSUMER_ID, finishes)
    rows, finishes = rows[has_id], finishes[is_linked]
    finish = links.match(links.keyed(finishes, finish_ids[is_linked]), links.keyed(rows, ids[has_id]))[1]
    rows, finishes = rows[finish >= 0], finishes[finish[finish >= 0]]
    extra = np.maximum(timeline.end(finishes) - take(spans.start, rows) - take(spans.duration, rows), 0)
    spans.duration[rows] += extra
    # The rest of a loop or call is the ops of its body, which have rows of their own.
    is_container = spans.kinds_where(
        pl.col("hlo_category").is_in(CONTROL_FLOW)
        | (pl.col("hlo_category").is_null() & pl.col("name").str.contains(rf"^({'|'.join(CONTROL_FLOW)})\b"))
    )
    spans.own_time[rows] += np.where(is_container[take(spans.kind, rows)], 0, extra)
