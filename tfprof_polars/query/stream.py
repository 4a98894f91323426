"""Polars batches as a table that DuckDB can scan."""

from collections.abc import Callable, Iterable, Iterator
from typing import Self

import polars as pl

from tfprof_polars.columns.series import with_own_numbers
from tfprof_polars.deferred import pyarrow
from tfprof_polars.model.schema import conform


class Stream:
    """Each scan of a long table asks `batches` anew, and takes one at a time, only as many as its query needs."""

    def __init__(self, dtypes: pl.Schema, batches: Callable[[], Iterable[pl.DataFrame]], *, is_long: bool) -> None:
        self._dtypes, self._batches, self._is_long = dtypes, batches, is_long
        self._whole: pl.DataFrame | None = None
        self.error: Exception | None = None  # DuckDB would wrap it in one of its own.

    @classmethod
    def of(cls, frame: pl.DataFrame) -> Self:
        return cls(frame.schema, lambda: [frame], is_long=False)

    def frame(self) -> pl.DataFrame:
        return pl.concat(self._frames())

    def __arrow_c_schema__(self) -> object:
        return self._dtypes.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        if not self._is_long:
            self._whole = self.frame() if self._whole is None else self._whole
            return self._whole.__arrow_c_stream__()
        reader = pyarrow.RecordBatchReader
        # DuckDB frees a batch without the GIL, and Polars would then free NumPy's arrays without it too.
        batches = (batch for frame in self._frames() for batch in reader.from_stream(with_own_numbers(frame)))
        return reader.from_batches(pyarrow.schema(self), batches).__arrow_c_stream__()

    def _frames(self) -> Iterator[pl.DataFrame]:
        try:
            yield from (conform(batch, self._dtypes) for batch in self._batches())
        except Exception as error:
            self.error = error
            raise
