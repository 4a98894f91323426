"""Numbers that only some events have."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple, Self, cast

import numpy as np

from tfprof_polars.columns import _walks
from tfprof_polars.columns.arrays import Array, Indices, Mask, slices, where
from tfprof_polars.columns.gathering import take
from tfprof_polars.columns.threads import parallel_map

_PART_ROWS = 1 << 15
_PARTS_AT_ONCE = 4


class Sparse(NamedTuple):
    """The events ascend."""

    events: Indices
    values: Array  # Of 64 bits.


class Narrowed(NamedTuple):
    """Integers as their distances from the least, in as few bytes as those need."""

    least: int
    distances: Array

    @classmethod
    def of(cls, values: Array, least: int, greatest: int) -> Self:
        narrow = np.min_scalar_type(greatest - least)
        distances = values.astype(narrow)  # It wraps around, and so does the subtraction.
        distances -= least % (1 << 8 * narrow.itemsize)
        return cls(least, distances)

    def widen_into(self, target: Array) -> None:
        target[:] = self.distances
        target += self.least


class Part(NamedTuple):
    events: Narrowed
    bits: Narrowed
    dtype: np.dtype

    @classmethod
    def of(cls, events: Indices, values: Array) -> Self:
        bits = values.view(np.int64)
        return cls(
            Narrowed.of(events, int(events[0]), int(events[-1])),
            Narrowed.of(bits, int(bits.min()), int(bits.max())),
            values.dtype,
        )


def piece_of(events: Indices, values: Array) -> Part | Sparse:
    """A copy of some rows. Each part has a fixed cost, so a few rows wait to be packed with their neighbours."""
    return Part.of(events, values) if 8 * len(events) > _PART_ROWS else Sparse(events.copy(), values.copy())


class Packed:
    """A Sparse in consecutive parts. Neighbours have similar ids and sizes, so that takes far less memory."""

    def __init__(self, parts: Iterable[Part] = ()) -> None:
        self._parts = list(parts)
        self._firsts = [part.events.least for part in self._parts]

    @classmethod
    def of(cls, sparse: Sparse) -> Self:
        return cls(Part.of(sparse.events[rows], sparse.values[rows]) for rows in slices(len(sparse.events), _PART_ROWS))

    @classmethod
    def joined(cls, pieces: Iterable[Part | Sparse]) -> Self:
        """Of consecutive pieces from `piece_of`. Short ones that follow each other become one part."""
        parts: list[Part] = []
        for is_short, run in groupby(pieces, lambda piece: isinstance(piece, Sparse)):
            if is_short:
                parts += cls.of(Sparse(*map(np.concatenate, zip(*run, strict=True))))._parts
            else:
                parts += cast("Iterable[Part]", run)
        return cls(parts)

    def __bool__(self) -> bool:
        return bool(self._parts)

    def __iter__(self) -> Iterator[Sparse]:
        return (_unpacked([part]) for part in self._parts)

    def bounds(self) -> tuple[int, int]:
        """The least and the greatest of its integers. It must have some."""
        bits = [part.bits for part in self._parts]
        return min(one.least for one in bits), max(one.least + int(one.distances.max()) for one in bits)

    def whole(self) -> Sparse:
        return _unpacked(self._parts)

    def moved(self, event_at: Indices) -> Self:
        """For events that were put in another order. `event_at` holds the new number of each."""
        events, values = self.whole()
        events = event_at[events]
        ascending = np.argsort(events, kind="stable")
        return self.of(Sparse(events[ascending], values[ascending]))

    def keeping(self, is_kept: Callable[[Indices], Mask]) -> Sparse:
        """The rows of the events that pass a test."""

        def of_parts(parts: Sequence[Part]) -> Sparse:
            events, values = _unpacked(parts)
            rows = where(is_kept(events))
            return (
                Sparse(events, values) if len(rows) == len(events) else Sparse(take(events, rows), take(values, rows))
            )

        kept = parallel_map(of_parts, [self._parts[some] for some in slices(len(self._parts), _PARTS_AT_ONCE)])
        return Sparse(*map(np.concatenate, zip(*kept, strict=True))) if kept else self.whole()

    def look_up(self, events: Indices) -> tuple[Array, Mask]:
        """The value of each event, else 0, and whether it has one. For ascending events little is unpacked at once."""
        found, is_known = np.zeros(len(events), np.int64), np.zeros(len(events), np.uint8)

        def of_rows(rows: slice) -> None:
            having, values = self._around(events[rows])
            _walks.look_up(having, values.view(np.int64), events[rows], found[rows], is_known[rows])

        if self._parts and len(events):
            size = _PARTS_AT_ONCE * _PART_ROWS if (events[1:] >= events[:-1]).all() else len(events)
            parallel_map(of_rows, slices(len(events), size))
        return found.view(self._parts[0].dtype if self._parts else np.int64), is_known.view(np.bool_)

    def _around(self, events: Indices) -> Sparse:
        """The rows of these events, and some others."""
        first = max(bisect_right(self._firsts, events.min()) - 1, 0)
        return _unpacked(self._parts[first : max(bisect_left(self._firsts, events.max() + 1), first + 1)])


def _unpacked(parts: Sequence[Part]) -> Sparse:
    count = sum(len(part.events.distances) for part in parts)
    events, bits, start = np.empty(count, np.int32), np.empty(count, np.int64), 0
    for part in parts:
        rows = slice(start, start := start + len(part.events.distances))
        part.events.widen_into(events[rows])
        part.bits.widen_into(bits[rows])
    return Sparse(events, bits.view(parts[0].dtype) if parts else bits)
