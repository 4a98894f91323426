"""Gives each event the group of the step marker that caused it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from tfprof_polars.columns import _walks
from tfprof_polars.columns.arrays import Indices, Longs, Mask, union, unset
from tfprof_polars.columns.gathering import follow, take
from tfprof_polars.columns.intervals import containing
from tfprof_polars.columns.series import filled, is_one_of, is_set
from tfprof_polars.columns.threads import both
from tfprof_polars.formats.sparse import Packed, Sparse
from tfprof_polars.ingest.backends import backends
from tfprof_polars.ingest.ops.spans import OpSpans
from tfprof_polars.ingest.steps.dispatches import find_dispatches
from tfprof_polars.ingest.steps.serving import Turns, find_turns
from tfprof_polars.ingest.timeline import links
from tfprof_polars.ingest.timeline.roles import Role, Runs, on
from tfprof_polars.ingest.timeline.timeline import Timeline
from tfprof_polars.ingest.timeline.vocabulary import HostEvent, Stat
from tfprof_polars.model.rules import STEP, is_step_by_rules

# The runtime marks these as roots, but they are calls, not steps.
_IMPLICIT_ROOTS = (HostEvent.FUNCTION_RUN, HostEvent.SESSION_RUN, HostEvent.RUN_GRAPH, HostEvent.EXECUTOR_STATE_PROCESS)
_ROOT_LEVELS = {
    HostEvent.TRACE_CONTEXT.value: 1,
    HostEvent.BATCHING_SESSION_RUN.value: 1,
    HostEvent.PROCESS_BATCH.value: 2,
    HostEvent.ORBAX_PROCESS_BATCH.value: 2,
}
_CORE_ROLES = (Role.DEVICE_STEPS, Role.MODULES, Role.CORE_OPS, Role.ASYNC_OPS, Role.CORE_DETAIL)


class Groups(NamedTuple):
    of_event: Indices
    host_markers: Indices
    is_stored: bool
    turns: Turns | None = None  # Where the markers are a server's.


def find_groups(timeline: Timeline, op_kinds: pl.DataFrame, regions: tuple[Indices, Indices]) -> Groups:
    """As far as links tell. `group_device_ops` completes them."""
    if (stored := _stored_groups(timeline)) is not None:
        return stored
    group, turns = unset(len(timeline)), find_turns(timeline, op_kinds)
    markers = roots = turns.markers if turns else _find_roots(timeline)
    if turns:
        later, turn = turns.later_work(timeline)
        _propagate(timeline, np.concatenate([markers, later]), regions, group)
        group[:] = follow(np.concatenate([np.arange(len(markers), dtype=np.int32), turn]), group)
        group[markers] = np.arange(len(markers))
    elif len(roots):
        _propagate(timeline, roots, regions, group)
        markers = roots[group[roots] == np.arange(len(roots))]
        markers = markers[np.argsort(timeline.start[markers], kind="stable")]
    if len(markers):
        _join_ranks(timeline, markers, group)
    _group_cores(timeline, group, first_free=len(roots))
    return Groups(group, markers, is_stored=False, turns=turns)


def group_device_ops(timeline: Timeline, spans: OpSpans, groups: Groups) -> None:
    group, markers, is_stored, turns = groups
    if len(markers) and not is_stored:
        marked = _Marked(group[markers], timeline.start[markers], turns.until if turns else timeline.end(markers))
        _group_pool_ops(timeline, spans, marked, group)
        _group_kernels(timeline, spans, marked, group)


class _Marked(NamedTuple):
    """The time that each marker stands for, in order of start."""

    group: Indices
    start: Longs
    end: Longs

    def group_at(self, times: Longs) -> Indices:
        return follow(self.group, containing(times, self.start, self.end))


def declare_markers(timeline: Timeline, rules: Sequence[tuple[str, str]]) -> None:
    """Make the host's events that a rule calls steps the roots of the highest level."""
    if any(outcome == STEP for _, outcome in rules):
        is_marker, level = is_step_by_rules(rules, pl.col("name")) & on(Role.HOST), f"stat.{Stat.IS_ROOT}"
        highest = max(_ROOT_LEVELS.values()) + 1
        timeline.kinds = timeline.kinds.with_columns(pl.when(is_marker).then(highest).otherwise(level).alias(level))


def _stored_groups(timeline: Timeline) -> Groups | None:
    """TensorFlow used to group events before it wrote the file."""
    parts, is_host = timeline.pop_stat(Stat.GROUP_ID), timeline.has_role(Role.HOST)
    if not parts or (is_host.any() and not any(timeline.matches(is_host, one.events).any() for one in parts)):
        return None
    least, greatest = parts.bounds()
    if least < 0 or greatest > len(timeline):
        events, ids = parts.whole()
        parts = Packed.of(Sparse(events, np.unique_inverse(ids).inverse_indices))
    group = unset(len(timeline))
    for events, ids in parts:
        group[events.astype(np.intp)] = ids.astype(np.int32)  # Else NumPy converts them one by one.
    markers = union(
        timeline.select(is_host & is_set(timeline.kinds[f"stat.{Stat.STEP_NAME}"])),
        _find_roots(timeline),
    )
    if len(markers) and not (group[markers] >= 0).any():
        return None  # The program's own `group_id` on some events.
    return Groups(group, timeline.placed(markers[group[markers] >= 0]), is_stored=True)


def _find_roots(timeline: Timeline) -> Indices:
    """In the order in which they claim events: higher levels first, then by start."""
    may_mark = timeline.has_role(Role.HOST) & ~timeline.is_named(*_IMPLICIT_ROOTS)
    may_mark &= is_set(timeline.kinds["name"])
    level = filled(timeline.kinds[f"stat.{Stat.IS_ROOT}"], 0).copy()
    for name, own in _ROOT_LEVELS.items():
        level[timeline.is_named(name)] = own
    numbered = timeline.sparse(Stat.STEP_NUM, may_mark).events
    roots = timeline.placed(union(timeline.select(may_mark & (level > 0)), numbered))
    levels = np.maximum(level[timeline.kind[roots]], 1)
    ordered: Indices = roots[np.lexsort((-timeline.duration[roots], timeline.start[roots], -levels))]
    return ordered


def _propagate(timeline: Timeline, roots: Indices, regions: tuple[Indices, Indices], group: Indices) -> None:
    def measure_reach() -> Indices:
        reach = np.zeros(len(timeline), np.int32)
        reach[regions[0]] = regions[1]
        _walks.measure_reach(timeline.parent, reach)
        return reach

    implied = [pair for backend in backends() for pair in backend.links(timeline)]
    contexts, reach = both(lambda: links.find_contexts(timeline, implied), measure_reach)
    is_consumer = np.zeros(len(timeline), np.uint8)
    is_consumer[contexts.consumers] = 1
    first_output, next_output = unset(len(timeline)), np.empty_like(contexts.producers)
    _walks.chain_rows(contexts.producers, first_output, next_output)
    first_input, next_input = unset(len(contexts.producers)), np.empty_like(contexts.consumers)
    _walks.chain_rows(contexts.consumed, first_input, next_input)
    outputs = first_output, next_output, contexts.produced
    inputs = first_input, next_input, contexts.consumers
    _walks.propagate_groups(roots, timeline.parent, reach, timeline.flaws, is_consumer, *outputs, *inputs, group)


def _join_ranks(timeline: Timeline, markers: Indices, group: Indices) -> None:
    """Where a file holds several ranks, their markers of one name and number are one step."""
    if not timeline.has_ranks:
        return
    steps = pl.DataFrame({"group": group[markers], "number": timeline.series(Stat.STEP_NUM, markers)}).with_columns(
        name=timeline.of_kinds("name", markers), rank=timeline.of_kinds("rank", markers)
    )
    steps = steps.with_columns(turn=pl.int_range(pl.len()).over("name", "number", "rank"))
    renamed = np.arange(group.max() + 1, dtype=np.int32)
    renamed[group[markers]] = steps.select(pl.col("group").first().over("name", "number", "turn")).to_series()
    group[:] = follow(renamed, group)


def _group_pool_ops(timeline: Timeline, spans: OpSpans, marked: _Marked, group: Indices) -> None:
    """An op belongs where its dispatch does. Without one, links decide while its marker lasts, and then time."""
    rows = spans.placed(spans.rows_on(Runs.ON_POOL))
    events = spans.event[rows]
    marker_ends = np.full(marked.group.max() + 2, np.iinfo(np.int64).min)
    marker_ends[marked.group] = marked.end
    strays = events[take(timeline.start, events) > marker_ends[group[events]]]
    by_time = marked.group_at(timeline.start[strays])
    group[strays] = np.where(by_time >= 0, by_time, group[strays])
    if dispatched := find_dispatches(timeline, spans, rows):
        group[spans.event[dispatched[0]]] = follow(group, dispatched[1])


def _group_kernels(timeline: Timeline, spans: OpSpans, marked: _Marked, group: Indices) -> None:
    """A kernel belongs where its launch does. Without a recorded launch it follows the kernel before it."""
    rows = spans.placed(spans.rows_on(Runs.ON_STREAMS))
    launches = take(spans.launch, rows)
    strays = launches[(launches >= 0) & (group[launches] < 0)]
    group[strays] = marked.group_at(timeline.start[strays])
    group[take(spans.event, rows)] = follow(group, launches)
    for device in np.flatnonzero(np.bincount(spans.device[rows[launches < 0]])):
        own = rows[take(spans.device, rows) == device]
        if (spans.launch[own] < 0).all():  # Some tracers record no launches at all.
            group[spans.event[own]] = marked.group_at(spans.start[own])
            continue
        own = own[np.lexsort((spans.duration[own], spans.start[own]))]
        latest = np.maximum.accumulate(np.where(spans.launch[own] >= 0, np.arange(len(own)), -1))
        group[spans.event[own]] = follow(group[spans.event[own]], latest)
        # A stream keeps its order, so what precedes its first recorded launch was queued before the capture.
        line, is_launched = take(timeline.line, spans.event[own]), spans.launch[own] >= 0
        first_launched = np.zeros(timeline.lines.height, np.intp)
        lines, firsts = np.unique(line[is_launched], return_index=True)
        first_launched[lines] = np.flatnonzero(is_launched)[firsts]
        group[spans.event[own[np.arange(len(own)) < first_launched[line]]]] = -1


def _group_cores(timeline: Timeline, group: Indices, first_free: int) -> None:
    """A core's steps take the group of the modules inside them, and its other events that of their step."""
    if not (is_on_core := is_one_of(timeline.kinds["runs"], Runs.ON_CORE)).any():
        return
    is_core, device = timeline.has_role(*_CORE_ROLES) & is_on_core, timeline.kinds["device"]
    is_step, is_module = timeline.has_role(Role.DEVICE_STEPS), timeline.has_role(Role.MODULES)
    if not first_free and not is_step.any():
        return
    cores = [
        timeline.placed(timeline.select(is_core & is_one_of(device, one))) for one in device.filter(is_core).unique()
    ]
    is_reached = any((group[events] >= 0).any() for events in cores)
    for events in cores:
        steps = _by_start(timeline, events, is_step)
        if not is_reached:
            group[steps] = first_free + np.arange(len(steps))
        elif len(steps):
            reached = _by_start(timeline, events[group[events] >= 0], is_module)
            inside = _first_overlap(timeline, steps, reached)
            group[steps] = np.where(group[steps] >= 0, group[steps], follow(group[reached], inside))
        holders = steps if len(steps) else _by_start(timeline, events, is_module)
        others = events[~np.isin(events, holders)]
        group[others] = follow(group[holders], _first_overlap(timeline, others, holders))


def _by_start(timeline: Timeline, events: Indices, is_wanted: Mask) -> Indices:
    wanted = events[is_wanted[take(timeline.kind, events)]]
    return wanted[np.argsort(timeline.start[wanted], kind="stable")]


def _first_overlap(timeline: Timeline, events: Indices, holders: Indices) -> Indices:
    """The row of the earliest holder that is still under way at each event's start and begins by its end."""
    if not len(holders):
        return unset(len(events))
    found = np.searchsorted(np.maximum.accumulate(timeline.end(holders)), take(timeline.start, events), side="right")
    begins = timeline.start[holders][np.minimum(found, len(holders) - 1)]
    return np.where((found < len(holders)) & (begins <= timeline.end(events)), found, -1).astype(np.int32)
