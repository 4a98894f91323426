"""Indexing of long columns. NumPy would first copy the indices to 64 bits, which costs more than the look-ups."""

import numpy as np

from tfprof_polars.arrays import NONE, Array
from tfprof_polars.formats.wire import IS_COMPILED
from tfprof_polars.ingest import _walks

_COMPILED_FROM_ROWS = 10_000
_BITS: dict[int, type] = {1: np.uint8, 4: np.int32, 8: np.int64}


def take(values: Array, indices: Array) -> Array:
    """`values[indices]`, for contiguous arrays."""
    if not IS_COMPILED or len(indices) < _COMPILED_FROM_ROWS or indices.dtype != np.int32:
        return values.take(indices)
    found, bits = np.empty(len(indices), values.dtype), _BITS[values.itemsize]
    if not _walks.gather(values.view(bits), indices, found.view(bits)):
        raise IndexError(f"an index is out of bounds for {len(values)} values")
    return found


def follow(values: Array, indices: Array) -> Array:
    """`values[indices]`, where an index of -1 gives -1."""
    if not len(values):
        return np.full(len(indices), NONE, values.dtype)
    found = take(values, indices)
    found[indices < 0] = NONE
    return found
