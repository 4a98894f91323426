"""Sets of time, as sorted intervals that do not overlap."""

from typing import NamedTuple

import numpy as np

from tfprof_polars.columns import _sweeps
from tfprof_polars.columns.arrays import Array, Indices, Longs, appended, unset, where
from tfprof_polars.columns.gathering import take
from tfprof_polars.columns.threads import in_shares

_FEW_RUNS = 64


class Intervals(NamedTuple):
    start: Longs
    end: Longs

    @classmethod
    def covering(cls, start: Longs, end: Longs) -> "Intervals":
        start, end = _sorted(start), _sorted(end)
        is_edge = np.ones(len(start) + 1, np.bool_)
        np.greater(start[1:], end[:-1], out=is_edge[1:-1])
        edges = where(is_edge)
        return cls(take(start, edges[:-1]), take(end, edges[1:] - 1))

    @property
    def length(self) -> int:
        return int((self.end - self.start).sum())

    def union(self, other: "Intervals") -> "Intervals":
        return self.covering(appended(self.start, other.start), appended(self.end, other.end))

    def intersect(self, other: "Intervals") -> "Intervals":
        mine, theirs = overlapping_pairs(self.start, self.end, other)
        start = np.maximum(self.start[mine], other.start[theirs])
        return Intervals(start, np.minimum(self.end[mine], other.end[theirs]))

    def before(self, times: Array) -> Array:
        """How much of the set lies before each time."""
        done = np.searchsorted(self.end, times)
        under_way = (times - appended(self.start, times.max(initial=0))[done]).clip(0)
        total: Array = appended(0, np.cumsum(self.end - self.start))[done] + under_way
        return total

    def within(self, start: Longs, end: Longs) -> Longs:
        """How much of the set lies in each span."""
        return self.before(end) - self.before(start)


NO_TIME = Intervals(np.zeros(0, np.int64), np.zeros(0, np.int64))


def _sorted(times: Longs) -> Longs:
    """Times mostly come as a few runs that are in order, which the stable sort only has to merge."""
    runs = np.count_nonzero(times[1:] < times[:-1])
    return np.sort(times, kind="stable" if runs < _FEW_RUNS else None) if runs else np.ascontiguousarray(times)


def overlapping_pairs(start: Longs, end: Longs, others: Intervals) -> tuple[Indices, Indices]:
    """The rows of each pair of a span and one of `others` that share some time."""
    first = np.searchsorted(others.end, start, side="right")
    counts = np.maximum(np.searchsorted(others.start, end, side="left") - first, 0)
    rows = np.repeat(np.arange(len(start), dtype=np.int32), counts)
    return rows, (np.arange(len(rows)) - (np.cumsum(counts) - counts - first)[rows]).astype(np.int32)


def rows_by_stretch(rows: Indices, start: Longs, duration: Longs, edges: Longs) -> list[Indices]:
    """For each stretch between two edges, those of `rows` whose spans reach into it, in their order."""
    shares = in_shares(lambda share: _by_stretch(rows[share], start, duration, edges), len(rows))
    return shares[0] if len(shares) == 1 else [np.concatenate(own) for own in zip(*shares, strict=True)]


def _by_stretch(rows: Indices, start: Longs, duration: Longs, edges: Longs) -> list[Indices]:
    sizes = np.zeros(len(edges) - 1, np.int64)
    if len(sizes) == 1 and len(rows):  # No row is listed twice, so they need not be counted first.
        _sweeps.list_by_stretch(rows, start, duration, edges, sizes, listed := np.empty_like(rows))
        return [listed[: sizes[0]]]
    _sweeps.list_by_stretch(rows, start, duration, edges, sizes, unset(0))
    listed, ends = np.empty(sizes.sum(), np.int32), np.cumsum(sizes)
    _sweeps.list_by_stretch(rows, start, duration, edges, ends - sizes, listed)
    return np.split(listed, ends[:-1])


def containing(times: Longs, start: Longs, end: Longs) -> Indices:
    """The last of the spans, sorted by start, that begins by each time; -1 if it has ended before then."""
    if not len(start):
        return np.full(len(times), -1, np.int32)
    found = np.searchsorted(start, times, side="right").astype(np.int32) - 1
    found[times > end[found]] = -1
    return found
