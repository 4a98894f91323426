"""Turns groups with markers into steps: their spans, names and numbers."""

from typing import NamedTuple, Self

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import Array, Indices, Longs, Mask, appended, union, unset, where
from tfprof_polars.columns.distinct import distinct_rows
from tfprof_polars.columns.gathering import follow, take, tally
from tfprof_polars.columns.intervals import Intervals
from tfprof_polars.columns.series import coalesce, is_one_of, is_set, positions, repeated, table
from tfprof_polars.columns.threads import both
from tfprof_polars.ingest.ops.spans import OpSpans
from tfprof_polars.ingest.steps.grouping import Groups
from tfprof_polars.ingest.steps.host_events import HostEvents
from tfprof_polars.ingest.steps.periods import Steps, find_periods
from tfprof_polars.ingest.steps.serving import has_no_request_after
from tfprof_polars.ingest.timeline.kinds import stat
from tfprof_polars.ingest.timeline.roles import Role, Runs
from tfprof_polars.ingest.timeline.timeline import Timeline
from tfprof_polars.ingest.timeline.vocabulary import Stat
from tfprof_polars.model.categories import STEP_CATEGORIES

_PREFIX = pl.coalesce(stat(Stat.GRAPH_TYPE), "name")
_NUMBER = pl.coalesce("host_number", "device_number", "core_number")
_NAME = pl.coalesce(
    stat(Stat.STEP_NAME),
    pl.when("has_host").then(pl.concat_str(_PREFIX, "host_number", separator=" ", ignore_nulls=True)),
    "device_name",
    pl.coalesce(_NUMBER, "step_id").cast(pl.String),
)
_KIND = _PREFIX.str.replace(r"[\s#:_-]*\d+$", "").replace("", None).fill_null("step")


class _Spans(NamedTuple):
    """Of groups. `event` is the first marker in each, and -1 for a span of work."""

    group: Indices
    event: Indices
    start: Longs
    end: Longs

    def at(self, rows: Array) -> Self:
        """A row of -1 gives -1."""
        return type(self)(*(follow(column, rows) for column in self))

    def longest(self, groups: Indices) -> Indices:
        """The row of each group's longest span, or of equals the earliest; -1 if it has none."""
        order = np.lexsort((-self.start, self.end - self.start))
        row = unset(max(groups.max(), self.group.max(initial=0)) + 1)
        row[self.group[order]] = order  # Of several the last stays.
        return row[groups]


def marked_steps(timeline: Timeline, spans: OpSpans, groups: Groups, host: HostEvents) -> Steps | None:
    if not len(groups.host_markers) and not timeline.has_role(Role.DEVICE_STEPS).any():
        return None
    group, markers, is_core = groups.of_event, groups.host_markers, spans.has(Runs.ON_CORE)
    on_host = _Spans(group[markers], markers, timeline.start[markers], timeline.end(markers))
    on_devices, has_work = both(
        lambda: _device_spans(timeline, spans, group), lambda: _has_work(timeline, spans, groups)
    )
    if not len(ids := union(on_host.group, on_devices.group)):
        return None
    own, row = on_host.at(on_host.longest(ids)), on_devices.longest(ids)
    device, has_host, has_device = on_devices.at(row), own.event >= 0, row >= 0
    # A step's span is its marker's if that holds its work on a GPU, and else that of the work.
    is_host_span = ~has_device | (has_host & (own.start <= device.start) & (own.end >= device.end) & (not is_core))
    start, end = np.where(is_host_span, own.start, device.start), np.where(is_host_span, own.end, device.end)
    kept = where((end > start) & has_work[ids])
    if not len(kept):
        return None
    left_out, kept = np.count_nonzero(end > start) - len(kept), kept[np.argsort(start[kept], kind="stable")]
    ids, start, end, has_host = ids[kept], start[kept], end[kept], has_host[kept]
    own, device = own.at(kept), device.at(kept)
    step_of_group = unset(group.max() + 2)  # The last entry serves the events without a group.
    step_of_group[ids] = np.arange(len(ids))
    step = take(step_of_group, group)
    if not groups.is_stored and spans.has(Runs.ON_STREAMS):
        start = _with_starving(timeline, host.input_waits, step, own, start, end)

    named = _name_steps(timeline, own.event, device.event)
    may_idle = np.zeros(len(ids), np.bool_)
    if groups.turns:
        turns = groups.turns.of(own.event)
        named = named.with_columns(turns["tokens"], turns["requests"], kind=turns["kind"].fill_null("execute"))
        may_idle = has_no_request_after(turns)
    # A marker is recorded only if it opens and closes during the capture. Else old files show just the call in it.
    is_explicit = is_set(named["host_number"]) & groups.is_stored
    is_cut = ~is_explicit & is_explicit.any()
    if is_core and len(on_devices.group):
        cores = np.bincount(on_devices.group, minlength=len(step_of_group))
        is_cut = (cores[ids] > 0) & (cores[ids] < cores.max())
    is_cut[1:-1] = False
    is_cut |= _is_short_of_ops(spans, step, named["kind"], has_host)
    marked = np.where(has_host, own.start, device.start), np.where(has_host, own.end, device.end)
    times = table(
        source=repeated("marker", pl.String(), len(ids)), start_ps=start, duration_ps=end - start, is_complete=~is_cut
    )
    periods = find_periods(timeline, spans, step, Intervals(*marked), ~is_cut, may_idle)
    return Steps(named.hstack(times).hstack(periods), step, int(left_out))


def _name_steps(timeline: Timeline, on_host: Indices, on_device: Indices) -> pl.DataFrame:
    """From each step's marker on the host and on a device, of which it may lack one."""
    kinds = timeline.kinds["name", "runs", f"stat.{Stat.GRAPH_TYPE}", f"stat.{Stat.STEP_NAME}"]
    of_host, of_device = (kinds[positions(follow(timeline.kind, events))] for events in (on_host, on_device))
    # A core's marker is named after its number.
    on_core = of_device["name"].zip_with(of_device["runs"] == Runs.ON_CORE.value, repeated(None, pl.String(), 1))
    numbers = table(
        step_id=np.arange(len(on_host)),
        has_host=on_host >= 0,
        host_number=coalesce(timeline.series(Stat.STEP_NUM, on_host), timeline.series(Stat.ITER_NUM, on_host)),
        device_number=timeline.series(Stat.STEP_NUM, on_device),
        core_number=on_core.cast(pl.Int64, strict=False),
        device_name=of_device[f"stat.{Stat.STEP_NAME}"],
    )
    return of_host.hstack(numbers).select("step_id", "host_number", step_num=_NUMBER, name=_NAME, kind=_KIND)


def _is_short_of_ops(spans: OpSpans, step: Indices, kinds: pl.Series, has_host: Mask) -> Mask:
    """A last step with under half the ops of its kind was cut, and so was such a first one that has no host marker."""
    rows = spans.rows_on(Runs.ON_STREAMS, Runs.ON_CORE)
    ops = tally(take(step, take(spans.event, rows)) + 1, len(kinds) + 1)[1:]
    is_short = np.zeros(len(kinds), np.bool_)
    for place in (-1,) if has_host[0] else (0, -1):
        is_short[place] = ops.any() and 2 * ops[place] < np.median(ops[is_one_of(kinds, kinds[place])])
    return is_short


def _device_spans(timeline: Timeline, spans: OpSpans, group: Indices) -> _Spans:
    """Each group's span on each device: from a `Steps` line, else from its first to its last work there."""
    kinds = timeline.kinds
    is_main = ~kinds["is_helper"].to_numpy()
    markers = timeline.placed(timeline.select(timeline.has_role(Role.DEVICE_STEPS) & is_main))
    if len(events := markers[group[markers] >= 0]):
        # A core's markers of one group merge. Those that TensorFlow stored for a GPU stand alone.
        alone = np.where(timeline.matches(is_one_of(kinds["runs"], Runs.ON_CORE), events), 0, events)
        return _merged(timeline, events, group, alone)
    events = timeline.placed(timeline.select(timeline.has_role(Role.STREAM, Role.MODULES) & is_main))
    events = events[take(group, events) >= 0]
    merged = _merged(
        timeline, np.setdiff1d(events, spans.overruns, assume_unique=True) if len(spans.overruns) else events, group
    )
    return merged._replace(event=unset(len(merged.event)))


def _merged(timeline: Timeline, events: Indices, group: Indices, *keys: Array) -> _Spans:
    """The span of the events of each group on each plane."""
    columns = take(group, events), take(timeline.kinds["plane_id"].to_numpy(), take(timeline.kind, events)), *keys
    # Neighbours mostly belong together, so each run of them is merged first.
    is_first = np.ones(len(events), np.bool_)
    is_first[1:] = np.logical_or.reduce([column[1:] != column[:-1] for column in columns])
    runs = where(is_first)
    starts, ends = (
        np.minimum.reduceat(take(timeline.start, events), runs),
        np.maximum.reduceat(timeline.end(events), runs),
    )
    first, number = distinct_rows(*(column[runs] for column in columns))
    start, end, markers = starts[first], ends[first], events[runs[first]]
    np.minimum.at(start, number, starts)
    np.maximum.at(end, number, ends)
    return _Spans(group[markers], markers, start, end)


def _with_starving(
    timeline: Timeline, waits: Indices, step: Indices, on_host: _Spans, start: Longs, end: Longs
) -> Longs:
    """A GPU that stood idle while its step waited for input: the step begins with that wait, not with its kernels."""
    never = np.iinfo(np.int64).min
    waited_until = np.full(len(start) + 1, never)  # The last entry serves the waits outside steps.
    np.maximum.at(waited_until, step[waits], timeline.end(waits))
    earliest = np.maximum(
        np.where(on_host.event >= 0, on_host.start, never), appended(never, np.maximum.accumulate(end)[:-1])
    )
    return np.where((waited_until[:-1] > earliest) & (earliest < start) & (earliest > never), earliest, start)


def _has_work(timeline: Timeline, spans: OpSpans, groups: Groups) -> Mask:
    """For each group. Where an accelerator worked in steps, a marker without its work is no step."""
    rows = spans.rows_on(Runs.ON_STREAMS, Runs.ON_CORE)
    workers = take(spans.event, rows[take(spans.in_category("device_compute"), take(spans.kind, rows))])
    has_work = np.zeros(groups.of_event.max(initial=0) + 2, np.bool_)
    has_work[take(groups.of_event, workers)] = True
    if not has_work[:-1].any():
        if not groups.is_stored:
            return np.ones_like(has_work)
        # Old recorders made a step of every function call, even one that only fetches input.
        computes = spans.kinds["span_category"].to_numpy() == STEP_CATEGORIES.index("host_compute")
        has_work[groups.of_event[timeline.select(computes)]] = True
    return has_work
