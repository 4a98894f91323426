"""Labelled intervals that compete for the same time."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from tfprof_polars.columns import _overlays
from tfprof_polars.columns.arrays import Indices, Longs
from tfprof_polars.columns.intervals import Intervals, overlapping_pairs


class Track(NamedTuple):
    """Labelled pieces of time, in order, that do not overlap."""

    start: Longs
    end: Longs
    label: Indices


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
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))

    def settle(self) -> Track:
        room = 2 * len(self.start)
        won = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room, np.int32)
        order = np.argsort(self.start, kind="stable")  # Quick, as the input is a few sorted runs.
        count = _overlays.uppermost(order, *self, *won)
        return Track(won[0][:count], won[1][:count], won[2][:count])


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


def overlay(edges: Longs, upper: Track, lower: Track) -> tuple[Longs, Track]:
    """The pieces that `add_up_overlaid` adds up, and the window of each. Neighbours of one label are joined."""
    layers = upper, lower, Track(edges[:1], edges[-1:], np.zeros(1, np.int32))
    whole = Claims.joined(
        [Claims.alike(one.start, one.end, rank, one.label) for rank, one in enumerate(layers)]
    ).settle()
    pieces, window = overlapping_pairs(whole.start, whole.end, Intervals(edges[:-1], edges[1:]))
    start, end = np.maximum(whole.start[pieces], edges[window]), np.minimum(whole.end[pieces], edges[window + 1])
    kept = start < end
    window, start, end, label = window[kept], start[kept], end[kept], whole.label[pieces[kept]]
    is_first = np.ones(len(label), np.bool_)
    is_first[1:] = (label[1:] != label[:-1]) | (window[1:] != window[:-1])
    return window[is_first].astype(np.int64), Track(start[is_first], end[np.roll(is_first, -1)], label[is_first])
