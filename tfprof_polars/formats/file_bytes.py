"""The bytes of a large file, read a range at a time.

It is not mapped: touching a mapping kills the process if someone has truncated the file meanwhile.
"""

import io
import mmap
import os
import threading
import weakref

import numpy as np

from tfprof_polars.columns.arrays import Flags, Longs
from tfprof_polars.columns.intervals import Intervals
from tfprof_polars.errors import ProfileError

CHANGED = "changed while it was being read; try again once it is complete"
_NEGLIGIBLE_GAP = 1 << 12
_MOST_AT_ONCE = 1 << 30  # One call of the system reads under 2 GB.


class FileBytes:
    """It is sliced like an array. It keeps the file open, so that may be moved or deleted, but not written to."""

    def __init__(self, descriptor: int) -> None:
        self._file = io.BufferedReader(io.FileIO(os.dup(descriptor)))
        weakref.finalize(self, self._file.close)
        self._first_state, self._turn = self._state(), threading.Lock()

    def __len__(self) -> int:
        return self._first_state[0]

    def __getitem__(self, part: slice) -> Flags:
        start, stop, _ = part.indices(len(self))
        return self._read_into(np.empty(max(stop - start, 0), np.uint8), start)

    def only(self, starts: Longs, ends: Longs) -> Flags:
        """An array as long as the file, with these ranges filled in. The rest of it takes no memory."""
        data = np.frombuffer(mmap.mmap(-1, len(self)), np.uint8)
        for start, end in zip(*Intervals.covering(starts, ends + _NEGLIGIBLE_GAP), strict=True):
            self._read_into(data[start:end], int(start))
        return data

    def _read_into(self, target: Flags, start: int) -> Flags:
        if hasattr(os, "preadv") and len(target) < _MOST_AT_ONCE:  # Threads then need not take turns.
            count = os.preadv(self._file.fileno(), [target.data], start)
        else:
            with self._turn:
                self._file.seek(start)
                count = self._file.readinto(target.data)
        if count != len(target) or self._state() != self._first_state:
            raise ProfileError(CHANGED)
        return target

    def _state(self) -> tuple[int, int]:
        status = os.fstat(self._file.fileno())
        return status.st_size, status.st_mtime_ns


Bytes = Flags | FileBytes
