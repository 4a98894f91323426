"""Names for the NumPy arrays that hold event columns, and the commonest ways to make them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Indices = NDArray[np.int32]  # Row numbers; -1 means none.
Longs = NDArray[np.int64]
Flags = NDArray[np.uint8]
Mask = NDArray[np.bool_]
Array = NDArray[Any]

NONE = -1
_BLOCK_ROWS = 1 << 16


def slices(count: int, size: int) -> list[slice]:
    """So many rows, in runs of at most that size."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def blocks(count: int) -> list[slice]:
    """What is worked out a block at a time stays in the cache, and needs no fresh memory, which is slow to get."""
    return slices(count, _BLOCK_ROWS)


def where(mask: Mask) -> Indices:
    """NumPy's own indices take twice the room."""
    if len(mask) <= _BLOCK_ROWS:
        return mask.nonzero()[0].astype(np.int32)
    rows, count = np.empty(np.count_nonzero(mask), np.int32), 0
    for block in blocks(len(mask) if len(rows) else 0):
        found = np.flatnonzero(mask[block])
        rows[count : count + len(found)] = found + block.start
        count += len(found)
    return rows


def rows_within(numbers: Indices, wanted: range | None) -> slice | Indices:
    """The rows whose number is in the range; all without one."""
    return slice(None) if wanted is None else where((numbers >= wanted.start) & (numbers < wanted.stop))


def appended(first: ArrayLike, second: ArrayLike) -> Array:
    """`np.append`, with a Python integer as 64 bits. NumPy is changing that, and warns of it."""
    return np.concatenate([np.ravel(first), np.ravel(second)])


def unset(count: int) -> Indices:
    return np.full(count, NONE, np.int32)


def union(first: Indices, second: Indices) -> Indices:
    return distinct(np.concatenate([first, second]))


def distinct(values: Array) -> Array:
    """Sorted. `np.unique` would hash them first, which is far slower for values that are nearly in order."""
    ordered = np.sort(values)
    return np.delete(ordered, np.flatnonzero(ordered[1:] == ordered[:-1]))
