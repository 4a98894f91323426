"""Names for the NumPy arrays that hold event columns, and their passage into Polars."""

from functools import lru_cache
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


def union(first: Indices, second: Indices) -> Indices:
    both = np.sort(np.concatenate([first, second]))
    return np.delete(both, np.flatnonzero(both[1:] == both[:-1]))


def follow(values: Array, indices: Array) -> Array:
    """`values[indices]`, where an index of -1 gives -1."""
    if not len(values):
        return np.full(len(indices), NONE, values.dtype)
    found: Array = values.take(indices)
    found[indices < 0] = NONE
    return found


# What follows spares Polars' query engine, whose fixed cost would dominate the import of a small profile.


def repeated(value: object, dtype: pl.DataType, count: int) -> pl.Series:
    return _single(value, dtype).new_from_index(0, count)


@lru_cache(maxsize=256, typed=True)
def _single(value: object, dtype: pl.DataType) -> pl.Series:
    return pl.Series([value], dtype=dtype)


def nullable(values: Array, is_known: Mask | None = None) -> pl.Series:
    """The values as a Series: NULL where they are not known, which by default is where they are negative."""
    known = values >= 0 if is_known is None else is_known
    series = pl.Series(values)
    if known.all():
        return series
    return (
        series.zip_with(pl.Series(known), _single(None, series.dtype))
        if known.any()
        else repeated(None, series.dtype, len(values))
    )


def positions(rows: Array) -> pl.Series:
    """For indexing a Series or DataFrame. A row of -1 gives NULL."""
    unsigned = rows.astype(np.int32, copy=False).view(np.uint32)
    return pl.Series(unsigned) if rows.min(initial=0) >= 0 else nullable(unsigned, rows >= 0)


def as_enum(texts: pl.Series) -> pl.Series:
    """For a small column that is about to be gathered into a long one: an Enum copies, groups and writes faster."""
    return texts.cast(pl.Enum(texts.drop_nulls().unique())) if texts.dtype == pl.String else texts


def table(**columns: pl.Series | Array) -> pl.DataFrame:
    first, *rest = (
        column.alias(name) if isinstance(column, pl.Series) else pl.Series(name, column)
        for name, column in columns.items()
    )
    return first.to_frame().hstack(rest)


def indices_of(series: pl.Series) -> Indices:
    return (series.cast(pl.Int32).fill_null(NONE) if series.has_nulls() else series.cast(pl.Int32)).to_numpy(
        writable=True
    )
