"""The program's calls that may hold a device up: syncs, allocations, garbage collections and updates of weights."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import Indices, Longs, Mask, appended, where
from tfprof_polars.columns.gathering import follow, take
from tfprof_polars.columns.intervals import Intervals, containing
from tfprof_polars.columns.series import indices_of, is_one_of, nullable, positions, table
from tfprof_polars.ingest.frameworks.base import HostActivity
from tfprof_polars.ingest.profile import Request
from tfprof_polars.ingest.tables import Builder
from tfprof_polars.ingest.trace import Trace

_WAITS_FOR_DEVICE = ["Synchronize", "block_until_ready", "try_to_block"]
_LEAST_SYNC_PS = 10**7  # What returns sooner, such as `.item()` of a tensor on the host, has waited for no device.


def _host_calls(trace: Trace, _: Request) -> Iterator[pl.DataFrame]:
    timeline, host = trace.timeline, trace.host
    periods = trace.steps.table["step_id", "period_start_ps", "period_ps"].drop_nulls()
    step_ids, first = indices_of(periods["step_id"]), periods["period_start_ps"].to_numpy()
    is_users = np.isin(host.activity, [HostActivity.USER, HostActivity.UNKNOWN])
    for kind, events in _calls(trace).items() if periods.height else ():
        events = timeline.placed(events[take(host.is_program_line, take(timeline.line, events))])
        step = follow(step_ids, containing(timeline.start[events], first, first + periods["period_ps"].to_numpy()))
        if not len(events := events[step >= 0]):
            continue
        is_outermost = _around(trace, events, partial(np.isin, test_elements=events)) < 0
        events, step = events[is_outermost], step[step >= 0][is_outermost]
        caller = _around(trace, events, partial(timeline.matches, is_users))
        caller[np.isin(caller, host.markers)] = -1
        kinds = follow(timeline.kind, appended(events, caller))
        names = host.cause_names(kinds)
        calls = table(step_id=step, name=names[: len(events)], caller=names[len(events) :])
        times = table(time_ps=timeline.duration[events], idle_ps=nullable(_idle_time(trace, kind, events)))
        yield (
            calls.hstack(times)
            .group_by("step_id", "name", "caller", maintain_order=True)
            .agg(
                pl.col("time_ps").sum(),
                pl.when(pl.col("idle_ps").count() > 0).then(pl.col("idle_ps").sum()),
                calls=pl.len(),
            )
            .with_columns(kind=pl.lit(kind))
        )


def _calls(trace: Trace) -> dict[str, Indices]:
    timeline, spans, activity = trace.timeline, trace.spans, trace.host.activity
    is_sync = activity == HostActivity.SYNC
    waits = where(activity == HostActivity.WAIT)
    is_sync[waits] = [
        any(one in name for one in _WAITS_FOR_DEVICE) for name in timeline.kinds["name"][positions(waits)]
    ]
    syncs = timeline.select(is_sync)
    if (is_fetch := spans.in_category("output")).any():
        fetches = spans.launch[take(is_fetch, spans.kind)]
        syncs = np.union1d(syncs, fetches[fetches >= 0])
    return {
        "sync": syncs[take(timeline.duration, syncs) >= _LEAST_SYNC_PS],
        "allocation": timeline.select(activity == HostActivity.ALLOCATOR),
        "collection": timeline.select(activity == HostActivity.COLLECTOR),
        "update": timeline.select(trace.host.flag("updates")),
    }


def _around(trace: Trace, events: Indices, is_wanted: Callable[[Indices], Mask]) -> Indices:
    """The nearest wanted ancestor of each event; -1 if it has none. They are too few for a pass over the timeline."""
    parent = trace.timeline.parent
    found = parent[events]
    rows = where(found >= 0)
    while len(rows := rows[~is_wanted(found[rows])]):
        found[rows] = parent[found[rows]]
        rows = rows[found[rows] >= 0]
    return found


def _idle_time(trace: Trace, kind: str, events: Indices) -> Longs:
    """It takes a sort of all kernels, so it is worked out only where a checker needs it; -1 elsewhere."""
    spans, on_device = trace.spans, is_one_of(trace.spans.kinds["side"], "device")
    if kind != "update" or not (on_device & is_one_of(spans.kinds["inefficiency"], "per_tensor_update")).any():
        return np.full(len(events), -1)
    rows = spans.placed(where(take(on_device, spans.kind)))
    busy = Intervals.covering(spans.start[rows], spans.start[rows] + spans.duration[rows])
    return trace.timeline.duration[events] - busy.within(trace.timeline.start[events], trace.timeline.end(events))


BUILDERS: dict[str, Builder] = {"host_calls": _host_calls}
