"""Labelled intervals that compete for the same time."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from tfprof_polars.columns import _overlays
from tfprof_polars.columns.arrays import Indices, Longs
from tfprof_polars.columns.gathering import take
from tfprof_polars.columns.intervals import rows_by_stretch

BYTES_PER_CLAIM = 200  # While it is settled and added up.


class Track(NamedTuple):
    """Labelled pieces of time, in order, that do not overlap."""

    start: Longs
    end: Longs
    label: Indices


NO_TRACK = Track(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.int32))


class Claims(NamedTuple):
    """Intervals that may overlap. The lowest rank wins an instant, and of equals the one that began first."""

    start: Longs
    end: Longs
    rank: Indices
    began: Longs
    label: Indices

    @classmethod
    def alike(cls, start: Longs, end: Longs, rank: int, label: Indices | int) -> Self:
        return cls(start, end, np.full(len(start), rank, np.int32), start, np.full(len(start), label, np.int32))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        filled = [part for part in parts if len(part.start)] or parts
        return filled[0] if len(filled) == 1 else cls(*map(np.concatenate, zip(*filled, strict=True)))

    def as_source(self) -> "IntervalSource":
        def claims(rows: Indices) -> Claims:
            return Claims(*(take(column, rows) for column in self))

        return IntervalSource(np.arange(len(self.start), dtype=np.int32), self.start, self.end - self.start, claims)

    def settle(self) -> Track:
        room = 2 * len(self.start)
        won = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room, np.int32)
        order = np.argsort(self.start, kind="stable")  # Quick, as the input is a few sorted runs.
        count = _overlays.uppermost(order, *self, *won)
        return Track(won[0][:count], won[1][:count], won[2][:count])


class IntervalSource(NamedTuple):
    """Some `rows` of a table of spans, and how to get the claims of any of them."""

    rows: Indices
    start: Longs
    duration: Longs
    claims: Callable[[Indices], Claims]

    def by_stretch(self, edges: Longs) -> list[Callable[[], Claims]]:
        """For each stretch between two edges, how to get the claims of the spans that reach into it."""
        return [partial(self.claims, rows) for rows in rows_by_stretch(self.rows, self.start, self.duration, edges)]


def innermost(line: Indices, start: Longs, duration: Longs, rows: Indices) -> Track:
    """The pieces of each line in turn, labelled with the innermost of the spans at `rows`."""
    pieces = np.empty(2 * len(rows), np.int64), np.empty(2 * len(rows), np.int64), np.empty(2 * len(rows), np.int32)
    count = _overlays.flatten(line, start, duration, rows, *pieces)
    return Track(pieces[0][:count], pieces[1][:count], pieces[2][:count])


def add_up_overlaid(edges: Longs, upper: Track, lower: Track, label_count: int) -> tuple[Indices, Indices, Longs]:
    """Rows of (window, label, time). `lower` fills the gaps of `upper`, and label 0 those of both."""
    room = len(upper.label) + len(lower.label) + 3 * len(edges)
    window, label, time = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room, np.int64)
    count = _overlays.add_overlaid(edges, *upper, *lower, np.full(label_count, -1, np.int64), window, label, time)
    return window[:count], label[:count], time[:count]


def overlay(edges: Longs, upper: Track, lower: Track) -> tuple[Indices, Track]:
    """The pieces that `add_up_overlaid` adds up, and the window of each. Neighbours of one label are joined."""
    room = 2 * (len(upper.label) + len(lower.label) + len(edges))
    window, label, time = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room, np.int64)
    count = _overlays.add_overlaid(edges, *upper, *lower, np.zeros(0, np.int64), window, label, time)
    end = edges[0] + np.cumsum(time[:count])
    return window[:count], Track(end - time[:count], end, label[:count])
