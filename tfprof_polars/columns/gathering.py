"""Indexing of long columns. NumPy would first copy the indices to 64 bits, which costs more than the look-ups."""

from functools import reduce

import numpy as np

from tfprof_polars.columns import _walks
from tfprof_polars.columns.arrays import NONE, Array, Indices, Longs, Mask
from tfprof_polars.columns.threads import in_shares

_FEW_ROWS = 1 << 12  # Their copy costs less than the call of a compiled pass.
_BITS: dict[int, type] = {1: np.uint8, 4: np.int32, 8: np.int64}


def take(values: Array, indices: Array) -> Array:
    """`values[indices]`, for contiguous arrays."""
    if len(indices) < _FEW_ROWS:
        return values.take(indices)
    found, bits = np.empty(len(indices), values.dtype), _BITS[values.itemsize]
    places = indices.astype(np.int32, copy=False)
    if not all(in_shares(lambda at: _walks.gather(values.view(bits), places[at], found[at].view(bits)), len(found))):
        raise IndexError(f"an index is out of bounds for {len(values)} values")
    return found


def follow(values: Array, indices: Array) -> Array:
    """`values[indices]`, where an index of -1 gives -1."""
    if not len(values):
        return np.full(len(indices), NONE, values.dtype)
    found = take(values, indices)
    found[indices < 0] = NONE
    return found


def tally(numbers: Indices, count: int) -> Longs:
    """How often each number below `count` occurs. No other may occur."""

    def of_share(rows: slice) -> Longs:
        _walks.count_kinds(numbers[rows], sizes := np.zeros(count, np.int64))
        return sizes

    return reduce(np.add, in_shares(of_share, len(numbers)))


def rows_with(numbers: Indices, is_wanted: Mask, sizes: Longs) -> Indices:
    """The rows that hold a wanted number. `sizes` is their `tally`."""
    rows = np.empty(sizes[is_wanted].sum(), np.int32)
    _walks.select(numbers, is_wanted.view(np.uint8), rows)
    return rows
