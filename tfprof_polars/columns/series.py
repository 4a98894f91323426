"""From NumPy into Polars, without its query engine, whose fixed cost would dominate the import of a small profile."""

from functools import cache, lru_cache

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import NONE, Array, Indices, Mask

CODED_ROWS = 1 << 13  # In a column of fewer rows, making codes for its text costs more than they save.
_FEW_ROWS = 1 << 8  # Python goes through these in the time of one call of Polars.

_FALSE, _NO_ROWS = pl.Series([False]), pl.Series(dtype=pl.UInt32)


def repeated(value: object, dtype: pl.DataType, count: int) -> pl.Series:
    return _single(value, dtype).new_from_index(0, count)


def repeated_code(text: str, count: int) -> pl.Series:
    """As an Enum, for a long column."""
    return _single_code(text).new_from_index(0, count)


@lru_cache(maxsize=512)
def _single_code(text: str) -> pl.Series:
    return pl.Series([text], dtype=pl.Enum([text]))


@lru_cache(maxsize=256, typed=True)
def _single(value: object, dtype: pl.DataType) -> pl.Series:
    return pl.Series([value], dtype=dtype)


@lru_cache(maxsize=256)
def _single_text(text: str) -> pl.Series:
    return pl.Series([str(text)])


def nullable(values: Array, has_value: Mask | None = None) -> pl.Series:
    """The values as a Series: NULL where they are not known, which by default is where they are negative."""
    known = values >= 0 if has_value is None else has_value
    count = np.count_nonzero(known)
    if not count:
        return _null(values.dtype).new_from_index(0, len(values))
    return (
        pl.Series(values) if count == len(values) else pl.Series(values).zip_with(pl.Series(known), _null(values.dtype))
    )


@cache
def _null(dtype: np.dtype) -> pl.Series:
    return _single(None, pl.Series(np.zeros(1, dtype)).dtype)


def positions(rows: Array) -> pl.Series:
    """For indexing a Series or DataFrame. A row of -1 gives NULL."""
    if not len(rows):
        return _NO_ROWS
    unsigned = rows.astype(np.int32, copy=False).view(np.uint32)
    return pl.Series(unsigned) if rows.min() >= 0 else nullable(unsigned, rows >= 0)


def gather(column: pl.Series, rows: pl.Series) -> pl.Series:
    """`column[rows]`, for far more rows than it has. Most backends leave half of all columns NULL."""
    return column[rows] if column.count() else repeated(None, column.dtype, len(rows))


def rows_at(frame: pl.DataFrame, rows: Array) -> pl.DataFrame:
    """`frame[rows]`, where -1 gives NULL. For many rows it copies neither a run of them nor a column of NULLs."""
    if len(rows) <= CODED_ROWS:
        return frame[positions(rows)]
    if rows[0] >= 0 and (np.diff(rows) == 1).all():
        return frame.slice(int(rows[0]), len(rows))
    at, nulls = positions(rows), cache(lambda dtype: repeated(None, dtype, len(rows)))
    return pl.DataFrame([column[at] if column.count() else nulls(column.dtype).alias(column.name) for column in frame])


def is_true(flags: pl.Series) -> Mask:
    """NULL is not."""
    return (flags.zip_with(flags, _FALSE) if flags.has_nulls() else flags).to_numpy()


def is_set(series: pl.Series) -> Mask:
    """`is_not_null`, which Polars would run as a query."""
    return is_true(series == series)


def coalesce(first: pl.Series, second: pl.Series) -> pl.Series:
    return first.zip_with(first == first, second)


def filled(series: pl.Series, default: int) -> Array:
    """As an array, with `default` for NULL."""
    return (coalesce(series, _single(default, series.dtype)) if series.has_nulls() else series).to_numpy()


def without_empty(texts: pl.Series) -> pl.Series:
    """NULL in place of empty text."""
    return texts.zip_with(texts != _single_text(""), _single(None, pl.String()))


def choose(is_first: Mask, first: pl.Series, second: pl.Series | str | None) -> pl.Series:
    """`first` where the mask is set, else `second`."""
    return first.zip_with(
        pl.Series(is_first), second if isinstance(second, pl.Series) else _single(second, first.dtype)
    )


def mask_of(frame: pl.DataFrame, condition: pl.Expr) -> Mask:
    """For each row, whether it meets the condition. NULL does not."""
    return is_true(frame.select(condition).to_series())


def is_one_of(texts: pl.Series, *values: str) -> Mask:
    if not values:
        return np.zeros(len(texts), np.bool_)
    if len(texts) < _FEW_ROWS * min(len(values), 4):
        wanted = set(values)
        return np.array([text in wanted for text in texts.to_list()], np.bool_)
    return is_true(texts == _single_text(values[0]) if len(values) == 1 else texts.is_in([*map(str, values)]))


def distinct_texts(texts: pl.Series) -> set[str]:
    """Without NULL."""
    return set((texts if len(texts) < _FEW_ROWS else texts.unique()).to_list()) - {None}


def first_alike(frame: pl.DataFrame) -> Indices:
    """For each row, the first that is equal to it."""
    if frame.height < _FEW_ROWS:
        places: dict[tuple[object, ...], int] = {}
        return np.array([places.setdefault(row, place) for place, row in enumerate(frame.rows())], np.int32)
    first = frame.with_row_index("row").select(pl.col("row").min().over(frame.columns)).to_series()
    return first.to_numpy().astype(np.int32)


def as_codes(texts: pl.Series, rows: int) -> pl.Series:
    """For a column that is about to be gathered into so many rows: codes copy, group and write faster than text."""
    if rows <= CODED_ROWS or texts.dtype != pl.String:
        return texts
    return texts.cast(pl.Enum(texts.drop_nulls().unique().sort()))


def new_categorical() -> pl.Categorical:
    """With categories of its own, which are freed with its last column."""
    return pl.Categorical(pl.Categories.random())


def codes_of(column: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Of an Enum or Categorical column: each row's place among some texts, and those texts."""
    assert isinstance(column.dtype, pl.Enum | pl.Categorical)
    texts = column.dtype.categories
    return column.to_physical().cast(pl.UInt32), texts if isinstance(texts, pl.Series) else texts.to_series()


def recoded(column: pl.Series, dtype: pl.Categorical | pl.Enum) -> pl.Series:
    """Text or codes as these codes. A plain cast would look up the text of every row."""
    if not is_coded(column.dtype):
        return column.cast(dtype)
    codes, texts = codes_of(column)
    if len(texts) == 1 and not column.has_nulls():
        return texts.cast(dtype).new_from_index(0, len(codes)).alias(column.name)
    return texts.cast(dtype)[codes].alias(column.name) if len(texts) < len(codes) else column.cast(dtype)


def is_coded(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.Enum | pl.Categorical)


def table(**columns: pl.Series | Array) -> pl.DataFrame:
    first, *rest = (
        column.alias(name) if isinstance(column, pl.Series) else pl.Series(name, column)
        for name, column in columns.items()
    )
    return first.to_frame().hstack(rest)


def with_own_numbers(frame: pl.DataFrame) -> pl.DataFrame:
    """With copies of its columns of numbers, which may be views of another library's memory."""
    return frame.with_columns(pl.selectors.numeric().gather(pl.row_index()))


def indices_of(series: pl.Series) -> Indices:
    return filled(series.cast(pl.Int32), NONE).copy()
