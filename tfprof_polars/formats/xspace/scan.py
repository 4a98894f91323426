"""Shares an XSpace's events out among threads of the compiled scanner."""

from collections import defaultdict, deque
from typing import NamedTuple

import numpy as np

from tfprof_polars.columns.arrays import Indices, Longs
from tfprof_polars.columns.threads import parallel_map, pop_all, thread_count
from tfprof_polars.formats.projection import OCCURRENCES, Projection
from tfprof_polars.formats.sparse import Packed, Part, Sparse, piece_of
from tfprof_polars.formats.wire import _scanner
from tfprof_polars.formats.wire.messages import DamageError, to_text
from tfprof_polars.formats.wire.scanned import ScannedMessages, reporting_damage
from tfprof_polars.formats.xspace.outline import Outline
from tfprof_polars.formats.xspace.survey import Survey
from tfprof_polars.model import limits

_SHARED = -2


class Found(NamedTuple):
    # For each kind:
    groups: Longs
    metadata_ids: Longs
    kind_messages: ScannedMessages  # An XEvent with its shared stats.

    own: dict[str, Packed]
    has_invalid_text: bool


class _Piece(NamedTuple):
    scanner: _scanner.EventScanner
    rows: slice
    kinds_met: int  # By its scanner, up to its end.
    own: dict[str, Part | Sparse]


class Scan:
    def __init__(self, outline: Outline, projection: Projection) -> None:
        assert isinstance(outline.structure, Survey)
        self._data, self._line_planes, self._projection = outline.structure.data, outline.line_planes, projection
        self._own_names = [*dict.fromkeys(projection.own.values()), OCCURRENCES]
        self._roles: defaultdict[int, dict[int, int]] = defaultdict(dict)
        for plane, key, name in outline.stat_keys(frozenset(projection.own).union(*projection.shared)):
            if name in projection.own:
                self._roles[plane][key] = self._own_names.index(projection.own[name])
            elif name in projection.shared[plane]:
                self._roles[plane][key] = _SHARED
        pieces = outline.structure.pieces
        self.line_sizes = outline.structure.line_sizes()
        self._most_events = int(pieces[:, 3].max(initial=1))
        total = int(self.line_sizes.sum())
        limits.refuse_above(total, limits.EVENTS, "events")
        self.kind = np.empty(total, np.int32)
        self.offset, self.duration = np.empty(total, np.int64), np.empty(total, np.int64)
        self._waiting = deque(zip(pieces.tolist(), np.cumsum(pieces[:, 3]).tolist(), strict=True))
        self._done: dict[int, _Piece | DamageError] = {}  # By the row after its last.

    def run(self) -> Found:
        """Complete the columns. Kinds are numbered in the order of the file, whichever thread met them."""
        scanners = parallel_map(lambda _: self._work(), range(min(thread_count(), len(self._waiting))))
        merger = _scanner.KindMerger()
        own: defaultdict[str, list[Part | Sparse]] = defaultdict(list)
        pieces = []
        for end in sorted(self._done):
            if isinstance(piece := self._done.pop(end), DamageError):
                raise piece  # The first in the file, whichever was found first.
            merger.merge(piece.scanner, piece.kinds_met)
            pieces.append(piece)
            for name, part in piece.own.items():
                own[name].append(part)
        parallel_map(lambda piece: piece.scanner.renumber(self.kind[piece.rows]), pieces)
        groups, ids, shared_stats, bounds = merger.columns()
        messages = ScannedMessages.of_ranges(shared_stats, bounds[:-1], bounds[1:])
        texts = (to_text(text) for scanner in scanners for text in scanner.non_ascii_texts())
        packed = {name: Packed.joined(parts) for name, parts in own.items()}
        return Found(groups, ids, messages, packed, any("\ufffd" in text for text in texts))

    def _work(self) -> _scanner.EventScanner:
        scanner = _scanner.EventScanner([name in self._projection.real for name in self._own_names], self._most_events)
        plane = None
        try:
            for (line, start, stop, size), end in pop_all(self._waiting):
                if plane != self._line_planes[line]:
                    plane = self._line_planes[line]
                    scanner.set_roles(self._roles.get(plane, {}))
                group, columns = self._projection.line_groups[line], (self.kind[:end], self.offset, self.duration)
                with reporting_damage(start):
                    own = scanner.scan(self._data[start:stop], group, end - size, *columns)
                self._done[end] = _Piece(scanner, slice(end - size, end), scanner.kind_count(), self._as_parts(own))
        except DamageError as error:
            self._done[end] = error
        finally:
            self._waiting.clear()  # After damage or Ctrl-C, the other threads stop too.
        return scanner

    def _as_parts(self, by_slot: dict[int, tuple[Indices, Longs]]) -> dict[str, Part | Sparse]:
        by_name = ((self._own_names[slot], *columns) for slot, columns in by_slot.items())
        return {
            name: piece_of(events, values.view(np.float64) if name in self._projection.real else values)
            for name, events, values in by_name
        }
