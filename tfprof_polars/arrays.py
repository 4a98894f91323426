"""Names for the NumPy arrays that hold event columns, and their passage into Polars."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

Indices = NDArray[np.int32]  # Row numbers; -1 means none.
Longs = NDArray[np.int64]
Flags = NDArray[np.uint8]
Mask = NDArray[np.bool_]
Array = NDArray[Any]

NONE = -1


def where(mask: Mask) -> Indices:
    return np.flatnonzero(mask).astype(np.int32)


def unset(count: int) -> Indices:
    return np.full(count, NONE, np.int32)


def follow(values: Array, indices: Array) -> Array:
    """`values[indices]`, where an index of -1 gives -1."""
    if not len(values):
        return np.full(len(indices), NONE, values.dtype)
    return np.where(indices >= 0, values[indices], NONE)


def nullable(values: Array, is_known: Mask | None = None) -> pl.Series:
    """The values as a Series: NULL where they are not known, which by default is where they are negative."""
    known = values >= 0 if is_known is None else is_known
    series = pl.Series(values)
    return series if known.all() else series.zip_with(pl.Series(known), series.clear(1))


def indices_of(series: pl.Series) -> Indices:
    return series.fill_null(NONE).cast(pl.Int32).to_numpy(writable=True)
