"""All events of a recording as arrays in span order, and the ways to look things up in them."""

from collections.abc import Sequence
from copy import copy
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from tfprof_polars.columns import _walks
from tfprof_polars.columns.arrays import NONE, Array, Indices, Longs, Mask, blocks, unset
from tfprof_polars.columns.gathering import follow, rows_with, take, tally
from tfprof_polars.columns.nesting import find_parents, span_moves
from tfprof_polars.columns.series import is_one_of, mask_of, nullable, positions
from tfprof_polars.columns.threads import both, parallel_map, shared_property
from tfprof_polars.formats.projection import Projection, RawEvents, own_stats
from tfprof_polars.formats.recording import Recording
from tfprof_polars.formats.sparse import Packed, Sparse
from tfprof_polars.ingest.timeline import clock
from tfprof_polars.ingest.timeline.annotations import annotation_stats
from tfprof_polars.ingest.timeline.kinds import describe_event_types, describe_kinds, stat
from tfprof_polars.ingest.timeline.roles import Layout, Role
from tfprof_polars.ingest.timeline.vocabulary import Stat
from tfprof_polars.ingest.timeline.wanted_stats import ExtraStats, project


class Timeline:
    """An event is an index into `line`, `kind`, `start`, `duration` and `flaws`; it is also the `event_id`."""

    def __init__(self, recording: Recording, layout: Layout, type_stats: pl.DataFrame, extra: ExtraStats) -> None:
        self.planes, self.lines, self.plane_stats = layout
        self.has_ranks = bool((self.planes["rank"] > 0).any())  # It merges the captures of several processes.
        projection = project(layout, extra)
        raw = recording.events(projection)
        self.name_stats = annotation_stats(recording.event_types["name"])
        if self.name_stats.height:
            _add_name_stats(raw, self.name_stats, projection)
        self.event_types = describe_event_types(recording)
        self.kinds = describe_kinds(raw, self.planes, self.lines, self.event_types, type_stats, extra)
        self.has_invalid_text = raw.has_invalid_text

        origins, self.started_at = clock.line_origins(layout, raw.line_sizes)
        placed, self.line = both(
            lambda: clock.place_events(raw, origins),
            lambda: np.repeat(np.arange(self.lines.height, dtype=np.int32), raw.line_sizes),
        )
        self.flaws, self.flaw_counts = placed
        self.are_all_placed = not self.flaws.any()
        self.line_sizes = raw.line_sizes
        self.kind, self.start, self.duration = raw.kind, raw.offset_ps, raw.duration_ps
        self._own = raw.own
        self.event_at: Indices | None = None  # The event at each position in the file, if they differ.
        self._reorder(*span_moves(self.line, self.start, self.duration))
        self.kind_sizes = tally(self.kind, self.kinds.height)
        if self.has_on_kinds(Stat.IS_ASYNC):
            self.flaws[self.select(stat(Stat.IS_ASYNC) != 0)] |= clock.ASYNC

    def __len__(self) -> int:
        return len(self.kind)

    @shared_property
    def parent(self) -> Indices:
        return find_parents(self.line, self.start, self.duration, self.flaws)

    @shared_property
    def length(self) -> int | None:
        """From the first start to the last end. None if no event has a start."""
        start, duration = self.start, self.duration
        if not self.are_all_placed:
            is_placed = self.flaws & clock.NO_START == 0
            start, duration = start[is_placed], duration[is_placed]
        spans = parallel_map(lambda at: (start[at].min(), (start[at] + duration[at]).max()), blocks(len(start)))
        return int(np.max(spans)) - int(np.min(spans)) if spans else None

    def nested_without(self, events: Indices) -> Self:
        """The same timeline, in which these events hold nothing and so cut no other event short."""
        if not len(events):
            return self
        other, is_loose = copy(self), self.flaws.copy()
        is_loose[events] |= clock.ASYNC
        other.parent = find_parents(self.line, self.start, self.duration, is_loose)
        return other

    def kinds_where(self, condition: pl.Expr) -> Mask:
        return mask_of(self.kinds, condition)

    def has_role(self, *roles: Role) -> Mask:
        """For each kind, whether its line has one of these roles. It is `kinds_where(on(...))`, without a query."""
        return is_one_of(self.kinds["role"], *roles)

    def is_named(self, *names: str) -> Mask:
        """`kinds_where(named(...))`, without a query."""
        return is_one_of(self.kinds["name"], *names)

    def select(self, condition: pl.Expr | Mask) -> Indices:
        """The events whose kind meets a condition."""
        is_wanted = self.kinds_where(condition) if isinstance(condition, pl.Expr) else condition
        return rows_with(self.kind, is_wanted, self.kind_sizes)

    def matches(self, condition: pl.Expr | Mask, events: Indices) -> Mask:
        """Whether the kind of each event meets a condition."""
        is_wanted = self.kinds_where(condition) if isinstance(condition, pl.Expr) else condition
        marks = np.zeros(len(events), np.bool_)
        if is_wanted.any():
            _walks.mark_kinds(self.kind, is_wanted.view(np.uint8), events, marks.view(np.uint8))
        return marks

    def outermost(self, events: Indices) -> Indices:
        """Those of the events that have no other of them as an ancestor."""
        if len(events) < 2:
            return events
        return np.extract(follow(self.nearest(events), self.parent[events]) < 0, events)

    def touching(self, spans: Sequence[tuple[int, int]]) -> Mask | None:
        """For each event, whether it touches one of these spans of time; None without any."""
        if not spans:
            return None
        is_near = np.zeros(len(self), np.bool_)

        def mark(rows: slice) -> None:
            start, end = self.start[rows], self.start[rows] + self.duration[rows]
            for since, until in spans:
                is_near[rows] |= (start <= until) & (end >= since)

        parallel_map(mark, blocks(len(self)))
        return is_near

    def placed(self, events: Indices) -> Indices:
        """Those of the events that have a start."""
        return events if self.are_all_placed else np.extract(take(self.flaws, events) & clock.NO_START == 0, events)

    def end(self, events: Indices) -> Longs:
        return take(self.start, events) + take(self.duration, events)

    def of_kinds(self, column: pl.Expr | str, events: Indices) -> pl.Series:
        """A column of the kinds, for each of these events."""
        values = self.kinds[column] if isinstance(column, str) else self.kinds.select(column).to_series()
        return values[positions(take(self.kind, events))]

    def sparse(self, name: str, condition: pl.Expr | Mask | None = None) -> Sparse:
        """An own stat, of all events that have it or of those whose kind meets a condition."""
        packed = self._own.get(name, Packed())
        if condition is None or not packed:
            return packed.whole()
        is_wanted = self.kinds_where(condition) if isinstance(condition, pl.Expr) else condition
        return packed.keeping(partial(self.matches, is_wanted))

    def set_sparse(self, name: str, values: Sparse) -> None:
        """An own stat that the file lacks and a backend worked out."""
        self._own[name] = Packed.of(values)

    def has(self, name: str) -> bool:
        return bool(self._own.get(name))

    def has_on_kinds(self, name: str) -> bool:
        """Whether any kind has this shared stat."""
        return self.kinds[f"stat.{name}"].count() > 0

    def pop_stat(self, name: str) -> Packed:
        """An own stat, for its only reader."""
        return self._own.pop(name, Packed())

    def lookup(self, name: str, events: Indices) -> tuple[Array, Mask]:
        """An own stat of each event, and whether the event has it."""
        return self._own.get(name, Packed()).look_up(events)

    def ints(self, name: str, events: Indices, default: int = NONE) -> Longs:
        if not self.has(name):
            return np.full(len(events), default, np.int64)
        values, is_known = self.lookup(name, events)
        if default and not is_known.all():
            values[~is_known] = default
        return values

    def series(self, name: str, events: Indices) -> pl.Series:
        return nullable(*self.lookup(name, events))

    def nearest(self, holders: Indices) -> Indices:
        """For every event, the position in `holders` of itself or its nearest ancestor that is among them."""
        found = unset(len(self))
        found[holders] = np.arange(len(holders))
        if len(holders):
            _walks.inherit(self.parent, found)
        return found

    def split_kinds(self, events: Indices, first: Indices, variant: Indices, columns: pl.DataFrame) -> None:
        """Give each variant of these events a copy of the kind of its `first` one, with its row of `columns`."""
        copies = self.kinds[positions(self.kind[events[first]])].with_columns(columns)
        self.kind[events] = self.kinds.height + variant
        self.kinds = pl.concat([self.kinds, copies], how="diagonal", rechunk=True)
        self.kind_sizes = tally(self.kind, self.kinds.height)

    def _reorder(self, rows: Indices, sources: Indices) -> None:
        if not len(rows):
            return
        for column in (self.kind, self.start, self.duration, self.flaws):
            column[rows] = column[sources]
        self.event_at = np.arange(len(self), dtype=np.int32)
        self.event_at[sources] = rows
        for name, in_file in self._own.items():
            self._own[name] = in_file.moved(self.event_at)


def _add_name_stats(raw: RawEvents, name_stats: pl.DataFrame, projection: Projection) -> None:
    """Treat the stats in names like recorded ones, which win where an event has both."""
    by_type = name_stats.rename({"owner": "event_type_id"}).cast({"event_type_id": pl.UInt32})
    kinds = raw.kinds.select("event_type_id", owner=pl.row_index().cast(pl.Int32))
    on_kinds = kinds.join(by_type, on="event_type_id").drop("event_type_id")
    raw.kind_stats = pl.concat([on_kinds, raw.kind_stats], how="diagonal")
    events = pl.DataFrame({"kind": raw.kind}).with_columns(owner=pl.row_index())
    on_events = events.join(on_kinds.rename({"owner": "kind"}), on="kind")
    for name, added in own_stats(on_events, projection).items():
        recorded = raw.own.get(name, Packed()).whole()
        merged, first = np.unique(np.concatenate([recorded.events, added.events]), return_index=True)
        raw.own[name] = Packed.of(Sparse(merged, np.concatenate([recorded.values, added.values])[first]))
