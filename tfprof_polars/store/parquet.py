"""Writes a profile's Parquet files, in only such types as BI tools read, and reads the short ones back."""

import os
from collections.abc import Iterator, Sequence
from functools import cache
from io import BytesIO
from itertools import chain
from typing import IO, Any

import polars as pl

from tfprof_polars.columns.series import is_coded
from tfprof_polars.columns.streaming import lazily

LEAST_BYTES = 12  # The mark at each end, and the length of the footer.

_MARK = b"PAR1"
_SAFE_TYPES = {pl.Int64(), pl.Float64(), pl.Boolean(), pl.String(), pl.Binary(), pl.Datetime("us")}
# Level 2 packs start times a fifth smaller than level 1, and is as quick.
_OPTIONS: dict[str, Any] = {"compression": "zstd", "compression_level": 2, "row_group_size": 1 << 18}


def is_whole(path: str) -> bool:
    """Whether it starts and ends as Parquet does. That finds a file that was emptied, cut short or overwritten."""
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            head, size = file.read(4), file.seek(-8, os.SEEK_END) + 8
            tail = file.read(8)
    except OSError:
        return False
    return head == tail[4:] == _MARK and 0 < int.from_bytes(tail[:4], "little") <= size - LEAST_BYTES


def read_all(paths: Sequence[str], columns: pl.Schema) -> pl.DataFrame:
    """These columns of these files. What a file lacks is NULL."""
    if not paths:
        return columns.to_frame()
    options: dict[str, Any] = {"missing_columns": "insert", "extra_columns": "ignore", "hive_partitioning": False}
    return pl.scan_parquet(list(paths), schema=columns, glob=False, **options).collect()


def write_parquet(file: IO[bytes], batches: Iterator[pl.DataFrame]) -> bool:
    """Returns whether it may have rows. Enum and Categorical columns are written as plain text."""
    first = next(batches)
    plain = tuple((name, pl.String() if is_coded(dtype) else dtype) for name, dtype in first.schema.items())
    if unsafe := {dtype for _, dtype in plain} - _SAFE_TYPES:
        raise TypeError(f"BI tools cannot read these types: {unsafe}")
    second = next(batches, None)
    if second is None and first.is_empty():
        file.write(_empty_file(plain)[0])
        return False
    metadata = _empty_file(plain)[1] if any(map(is_coded, first.dtypes)) else None
    # A file is one profile's, so statistics would let a reader skip little, and they take a third of the time.
    options: dict[str, Any] = _OPTIONS | {"metadata": metadata, "statistics": False}
    if second is None:
        first.write_parquet(file, **options)
        return True
    with lazily(chain([first, second], batches)) as rows:
        rows.sink_parquet(file, engine="streaming", **options)
    return True


@cache
def _empty_file(columns: tuple[tuple[str, pl.DataType], ...]) -> tuple[bytes, dict[str, str]]:
    """A file without rows, and the metadata that tells Arrow readers these types."""
    pl.DataFrame(schema=columns).write_parquet(buffer := BytesIO(), **_OPTIONS)
    return buffer.getvalue(), pl.read_parquet_metadata(BytesIO(buffer.getvalue()))
