"""The one Parquet writer. It lets through only types that BI tools read."""

from collections.abc import Iterator
from functools import cache
from io import BytesIO
from itertools import chain
from typing import IO, Any

import polars as pl
from polars.io.plugins import register_io_source

from tfprof_polars.columns.series import is_coded

_SAFE_TYPES = {pl.Int64(), pl.Float64(), pl.Boolean(), pl.String(), pl.Binary(), pl.Datetime("us")}
_OPTIONS: dict[str, Any] = {"compression": "zstd", "compression_level": 1, "row_group_size": 1 << 17}


def write_parquet(file: IO[bytes], batches: Iterator[pl.DataFrame]) -> None:
    """Enum and Categorical columns are written as plain text."""
    first = next(batches)
    plain = tuple((name, pl.String() if is_coded(dtype) else dtype) for name, dtype in first.schema.items())
    if unsafe := {dtype for _, dtype in plain} - _SAFE_TYPES:
        raise TypeError(f"BI tools cannot read these types: {unsafe}")
    empty, metadata = _empty_file(plain)
    second = next(batches, None)
    if second is None and first.is_empty():
        file.write(empty)
        return
    # A file is one profile's, so statistics would let a reader skip little, and they take a third of the time.
    options: dict[str, Any] = _OPTIONS | {"metadata": metadata, "statistics": False}
    if second is None:
        first.write_parquet(file, **options)
        return
    failures: list[Exception] = []

    def source(*_: object) -> Iterator[pl.DataFrame]:
        try:
            yield from chain([first, second], batches)
        except Exception as error:  # Polars would wrap it in one of its own.
            failures.append(error)

    register_io_source(source, schema=first.schema).sink_parquet(file, engine="streaming", **options)
    if failures:
        raise failures[0]


@cache
def _empty_file(columns: tuple[tuple[str, pl.DataType], ...]) -> tuple[bytes, dict[str, str]]:
    """A file without rows, and the metadata that tells Arrow readers these types."""
    pl.DataFrame(schema=columns).write_parquet(buffer := BytesIO(), **_OPTIONS)
    return buffer.getvalue(), pl.read_parquet_metadata(BytesIO(buffer.getvalue()))
