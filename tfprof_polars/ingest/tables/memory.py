"""The table `memory_events`, the rows of it at which an allocator peaks, and those of what is live then."""

from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from tfprof_polars.columns import _walks
from tfprof_polars.columns.arrays import NONE, Indices, Longs, rows_within, union, unset
from tfprof_polars.columns.distinct import FirstRows
from tfprof_polars.columns.gathering import take
from tfprof_polars.columns.series import as_codes, indices_of, nullable
from tfprof_polars.columns.threads import parallel_map
from tfprof_polars.ingest.ops.allocations import ALLOCATING_OP, ALLOCATOR, IS_ALLOCATION
from tfprof_polars.ingest.profile import Request
from tfprof_polars.ingest.tables import Builder
from tfprof_polars.ingest.timeline.kinds import stat
from tfprof_polars.ingest.timeline.roles import Role
from tfprof_polars.ingest.timeline.timeline import Timeline
from tfprof_polars.ingest.timeline.vocabulary import HostEvent, Stat
from tfprof_polars.ingest.trace import Trace, batch_slices
from tfprof_polars.model.selection import WHOLE, Selection

# The columns of `memory_events` that are stats as they stand.
_OF_ALLOCATOR = {
    "available_bytes": Stat.BYTES_AVAILABLE,
    "lifetime_peak_bytes": Stat.PEAK_BYTES_IN_USE,
    "fragmentation": Stat.FRAGMENTATION,
}
_OF_BLOCK = {
    "address": Stat.ADDRESS,
    "requested_bytes": Stat.REQUESTED_BYTES,
    "allocation_bytes": Stat.ALLOCATION_BYTES,
}

_OF_KIND = {
    "allocator": ALLOCATOR,
    "is_allocation": IS_ALLOCATION,
    "framework_op": ALLOCATING_OP,
    "region": stat(Stat.REGION_TYPE).replace("(null)", None),
    "shape": stat(Stat.TENSOR_SHAPES),
}


def _find(trace: Trace, selection: Selection = WHOLE) -> Indices:
    timeline, names = trace.timeline, (HostEvent.MEMORY_ALLOCATION, HostEvent.MEMORY_DEALLOCATION)
    events = timeline.placed(timeline.select(timeline.has_role(Role.HOST) & timeline.is_named(*names)))
    ids = selection.step_ids(trace.steps.table.height)
    return events if ids is None else events[rows_within(take(trace.steps.of_event, events), ids)]


class _Allocators:
    """Finds a few of very many events, first in each batch of them and then among those."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._of_kind = indices_of(timeline.kinds.select(ALLOCATOR.rank("dense").fill_null(0)).to_series())

    def highs(self, events: Indices) -> Indices:
        """Those at which an allocator's use is last at its highest, or its lifetime peak is highest."""

        def among(some: Indices) -> Indices:
            lifetime = self._highest(some, self._timeline.ints(Stat.PEAK_BYTES_IN_USE, some))
            return union(self._peaks(some), lifetime)

        return _in_two_rounds(among, events)

    def last_changes(self, events: Indices) -> Indices:
        """The last of each address, up to its allocator's peak. Of two at one time, the later in the file counts."""
        timeline, peak_of = self._timeline, unset(self._of_kind.max() + 1)
        peaks = _in_two_rounds(self._peaks, events)
        peaks = peaks[timeline.lookup(Stat.BYTES_ALLOCATED, peaks)[1]]
        peak_of[self._of(peaks)], peak_of[0] = peaks, NONE

        def among(some: Indices) -> Indices:
            peak = take(peak_of, self._of(some))
            lead = take(timeline.start, peak) - take(timeline.start, some)
            some = some[(peak >= 0) & ((lead > 0) | ((lead == 0) & (some <= peak)))]
            address, is_known = timeline.lookup(Stat.ADDRESS, some)
            place = FirstRows(2 * self._of(some) + is_known, address).own
            return _last_highest(some, place, take(timeline.start, some))

        return _in_two_rounds(among, events)

    def _of(self, events: Indices) -> Indices:
        return take(self._of_kind, take(self._timeline.kind, events))

    def _peaks(self, events: Indices) -> Indices:
        allocated, is_known = self._timeline.lookup(Stat.BYTES_ALLOCATED, events)
        used = allocated + self._timeline.ints(Stat.BYTES_RESERVED, events, 0)
        return self._highest(events, np.where(is_known, used, NONE))

    def _highest(self, events: Indices, amount: Longs) -> Indices:
        return _last_highest(events, self._of(events), amount)


def _last_highest(events: Indices, group: Indices, amount: Longs) -> Indices:
    """Of each group, the last event with its highest amount."""
    last = unset(group.max(initial=0) + 1)
    _walks.find_highest(group, amount, last)
    return events[np.sort(last[last >= 0])]


def _in_two_rounds(among: Callable[[Indices], Indices], events: Indices) -> Indices:
    return among(np.concatenate(parallel_map(lambda rows: among(events[rows]), batch_slices(len(events)))))


def _memory_events(trace: Trace, _: Request) -> Iterator[pl.DataFrame]:
    if len(events := _find(trace)):
        yield from _describe(trace, [events[rows] for rows in batch_slices(len(events))], _OF_ALLOCATOR | _OF_BLOCK)


def _memory_highs(trace: Trace, request: Request) -> Iterator[pl.DataFrame]:
    if len(events := _find(trace, request.selection)):
        yield from _describe(trace, [_Allocators(trace.timeline).highs(events)], _OF_ALLOCATOR)


def _live_blocks(trace: Trace, request: Request) -> Iterator[pl.DataFrame]:
    if len(events := _find(trace, request.selection)):
        last = _Allocators(trace.timeline).last_changes(events)
        yield from _describe(trace, [last[trace.timeline.matches(IS_ALLOCATION, last)]], _OF_BLOCK)


def _describe(trace: Trace, batches: list[Indices], stats: dict[str, Stat]) -> Iterator[pl.DataFrame]:
    timeline, step_of_event = trace.timeline, trace.steps.of_event
    described = timeline.kinds.select(**_OF_KIND)
    described = pl.DataFrame([as_codes(column, sum(map(len, batches))) for column in described])
    for events in batches:
        yield described[take(timeline.kind, events).view(np.uint32)].with_columns(
            event_id=events,
            step_id=nullable(step_of_event[events]),
            start_ps=take(timeline.start, events),
            used_bytes=timeline.series(Stat.BYTES_ALLOCATED, events) + timeline.ints(Stat.BYTES_RESERVED, events, 0),
            **{column: timeline.series(name, events) for column, name in stats.items()},
        )


BUILDERS: dict[str, Builder] = {
    "memory_events": _memory_events,
    "_memory_highs": _memory_highs,
    "_live_blocks": _live_blocks,
}
