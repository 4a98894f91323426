"""An XSpace's planes and lines, without their events, which stay in the file until they are read."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tfprof_polars.columns.arrays import Indices, Longs, Mask, appended
from tfprof_polars.columns.threads import parallel_map, thread_count
from tfprof_polars.formats.file_bytes import Bytes, FileBytes
from tfprof_polars.formats.wire import _scanner
from tfprof_polars.formats.wire.scanned import ScannedMessages, reporting_damage
from tfprof_polars.formats.xspace.structure import LINE_EVENTS, Structure
from tfprof_polars.model import limits

_WINDOW_BYTES, _LEAST_SHARE_BYTES = 1 << 18, 16 << 20
_PIECE_EVENTS, _PIECE_BYTES = 1 << 15, 4 << 20


class _Share(NamedTuple):
    ranges: list[Longs]  # Of the other fields of the root, of all planes, and of its own lines.
    pieces: Longs
    line_planes: Indices
    planes: int


def _survey(data: Bytes, size: int, share: tuple[int, int]) -> _Share | ValueError:
    """The lines that begin in a range of the file."""
    surveyor, planes = _scanner.Surveyor(size, *share, _PIECE_EVENTS, _PIECE_BYTES), 0
    while surveyor.at < size:
        window = data[surveyor.at : min(surveyor.at + _WINDOW_BYTES, size)]
        try:
            planes, lines = surveyor.read(window)
        except ValueError as damage:
            return damage
        limits.refuse_above(planes, limits.PLANES, "planes")
        limits.refuse_above(lines, limits.LINES, "lines")
    return _Share(*surveyor.found(), planes)


class Survey(Structure):
    """`pieces` has rows of (line, start, end, events): the ranges of `data` that hold the events."""

    def __init__(self, data: Bytes, size: int) -> None:
        # Lines differ in size, so several threads get more shares than they are. Each share walks all planes.
        self.data, shares = data, min(size // _LEAST_SHARE_BYTES + 1, 4 * thread_count() - 3)
        found = parallel_map(
            partial(_survey, data, size), list(pairwise(size * one // shares for one in range(shares + 1)))
        )
        if damage := [one for one in found if isinstance(one, ValueError)]:
            with reporting_damage():
                raise min(damage, key=lambda error: error.args[0])  # The first in the file.
        parts = [one for one in found if isinstance(one, _Share)]
        (root, of_planes, _), _, self.line_planes, planes = parts[0]
        ranges, lines = (root, of_planes, np.concatenate([one.ranges[2] for one in parts])), len(self.line_planes)
        self.pieces = np.concatenate([one.pieces for one in parts])
        kept = data.only(*np.concatenate(ranges)[:, 1:3].T) if isinstance(data, FileBytes) else data
        self.root, self.planes, self.lines = (
            ScannedMessages(kept, rows[:, 1].copy(), rows[:, 2].copy(), rows[:, 0].astype(np.int32), count)
            for rows, count in zip(ranges, (1, planes, lines), strict=True)
        )

    def line_sizes(self) -> Longs:
        return np.bincount(self.pieces[:, 0], self.pieces[:, 3], len(self.line_planes)).astype(np.int64)

    def event_batches(self, is_wanted: Mask | None = None) -> Iterator[tuple[int, ScannedMessages, Indices]]:
        batches, last = (np.cumsum(self.pieces[:, 3]) - 1) // _PIECE_EVENTS, 0
        for batch in np.split(self.pieces, np.flatnonzero(np.diff(batches)) + 1):
            lines, starts, ends, sizes = batch.T
            first, last = last, last + int(sizes.sum())
            if is_wanted is not None and not is_wanted[first:last].any():
                continue
            parts = [self.data[start:end] for start, end in zip(starts, ends, strict=True)]
            joined = parts[0] if len(parts) == 1 else np.concatenate([np.zeros(0, np.uint8), *parts])
            bounds = appended(0, np.cumsum(ends - starts))
            events, pieces = ScannedMessages.of_ranges(joined, bounds[:-1], bounds[1:]).repeated(LINE_EVENTS)
            yield first, events, lines.astype(np.int32).take(pieces)
