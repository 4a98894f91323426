"""Shares an XSpace's events out among threads of the compiled scanner."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from tfprof_polars import limits
from tfprof_polars.arrays import Longs
from tfprof_polars.formats import _scanner
from tfprof_polars.formats.contents import release_pages
from tfprof_polars.formats.scanned import ScannedMessages, reporting_damage
from tfprof_polars.formats.wire import to_text
from tfprof_polars.formats.xevents import OCCURRENCES, Projection, RawEvents, Sparse, describe_kinds
from tfprof_polars.formats.xspace import XSpace
from tfprof_polars.waiting import result_of

_BLOCK = 1 << 16
_SHARED = -2
_KEY_HEAD_BYTES = 16
_BYTES_PER_THREAD = 1 << 20


@dataclass
class _Share:
    """What one thread found in a run of consecutive pieces."""

    events: slice
    kind_keys: list[bytes] = field(default_factory=list)
    own: defaultdict[int, list[Sparse]] = field(default_factory=lambda: defaultdict(list))
    has_invalid_text: bool = False


class _Scan:
    def __init__(self, space: XSpace, lines: ScannedMessages, projection: Projection) -> None:
        self.data, self._is_abandoned = lines.data, False
        self.line_planes, self.line_groups = space.lines["plane_id"].to_numpy(), projection.line_groups
        self.own_names = [*dict.fromkeys(projection.own.values()), OCCURRENCES]
        self.real = projection.real
        self.roles: defaultdict[int, dict[int, int]] = defaultdict(dict)
        for plane, key, name in space.stat_keys(frozenset(projection.own).union(*projection.shared)):
            if name in projection.own:
                self.roles[plane][key] = self.own_names.index(projection.own[name])
            elif name in projection.shared[plane]:
                self.roles[plane][key] = _SHARED
        self.pieces = lines.cut(4)
        self.firsts = np.concatenate([[0], np.cumsum(self.pieces[:, 3])])
        total = int(self.firsts[-1])
        limits.refuse_above(total, limits.EVENTS, "events")
        self.kind = np.empty(total, np.int32)
        self.offset, self.duration = np.empty(total, np.int64), np.empty(total, np.int64)

    def run(self) -> list[_Share]:
        ends = np.cumsum(self.pieces[:, 2] - self.pieces[:, 1])
        size = ends.max(initial=0)
        threads = int(min(pl.thread_pool_size(), size // _BYTES_PER_THREAD + 1))
        runs = np.split(np.arange(len(ends)), np.searchsorted(ends, size * np.arange(1, threads) // threads))
        release_pages(self.data, 0, len(self.data))
        with ThreadPoolExecutor(threads) as pool, reporting_damage():
            try:
                return list(map(result_of, [pool.submit(self._scan, run) for run in runs if len(run)]))
            finally:
                self._is_abandoned = True

    def _scan(self, pieces: Longs) -> _Share:
        share = _Share(slice(self.firsts[pieces[0]], self.firsts[pieces[-1] + 1]))
        is_real = [name in self.real for name in self.own_names]
        scanner = _scanner.EventScanner(self.data, is_real, int(self.pieces[pieces, 3].max()))
        plane = None
        for (line, start, end, size), first in zip(self.pieces[pieces].tolist(), self.firsts[pieces], strict=True):
            if self._is_abandoned:
                break
            if plane != self.line_planes[line]:
                plane = self.line_planes[line]
                scanner.set_roles(self.roles.get(plane, {}))
            rows = slice(first, first + size)
            own = scanner.scan(
                start, end, self.line_groups[line], self.kind[rows], self.offset[rows], self.duration[rows]
            )
            for slot, (events, values) in own.items():
                share.own[slot].append(Sparse(events + np.int32(first), values.copy()))
            release_pages(self.data, start, end)
        share.kind_keys = scanner.kind_keys()
        share.has_invalid_text = any("\ufffd" in to_text(text) for text in scanner.non_ascii_texts())
        return share


def scan_events(space: XSpace, projection: Projection) -> RawEvents:
    assert isinstance(space.line_messages, ScannedMessages)
    scan = _Scan(space, space.line_messages, projection)
    shares = scan.run()
    numbers: dict[bytes, int] = {}
    for share in shares:
        renumbered = np.array([numbers.setdefault(key, len(numbers)) for key in share.kind_keys], np.int32)
        if share is not shares[0]:
            for start in range(share.events.start, share.events.stop, _BLOCK):  # In blocks that stay in the cache.
                block = scan.kind[start : min(start + _BLOCK, share.events.stop)]
                block[:] = renumbered.take(block)
    own = {}
    for slot, name in enumerate(scan.own_names):
        if parts := [part for share in shares for part in share.own.get(slot, ())]:
            dtype = np.float64 if name in projection.real else np.int64
            own[name] = [Sparse(events, values.view(dtype)) for events, values in parts]
    heads = np.frombuffer(b"".join(key[:_KEY_HEAD_BYTES] for key in numbers), np.int64).reshape(-1, 2)
    bounds = np.cumsum([0, *map(len, numbers)])
    messages = ScannedMessages.of_ranges(
        np.frombuffer(b"".join(numbers), np.uint8), bounds[:-1] + _KEY_HEAD_BYTES, bounds[1:]
    )
    kinds, kind_stats = describe_kinds(space, projection, heads[:, 0], heads[:, 1].copy(), messages)
    return RawEvents(
        line_sizes=np.bincount(scan.pieces[:, 0], scan.pieces[:, 3], space.lines.height).astype(np.int64),
        kind=scan.kind,
        offset_ps=scan.offset,
        duration_ps=scan.duration,
        own=own,
        kinds=kinds,
        kind_stats=kind_stats,
        has_invalid_text=any(share.has_invalid_text for share in shares),
    )
