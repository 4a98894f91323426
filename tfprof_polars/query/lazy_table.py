"""A Polars table that DuckDB can scan."""

import threading
from collections.abc import Callable

import polars as pl

from tfprof_polars.errors import TfprofError


class LazyTable:
    """Rows that are built when DuckDB first scans them. Offering only Arrow's C interface keeps pyarrow unloaded."""

    def __init__(self, dtypes: pl.Schema, build: Callable[[], pl.DataFrame]) -> None:
        self._dtypes, self._build = dtypes, build
        self._frame: pl.DataFrame | None = None
        self._lock = threading.Lock()
        self.error: TfprofError | None = None  # DuckDB would wrap it in one of its own.

    def frame(self) -> pl.DataFrame:
        with self._lock:
            if self._frame is None:
                try:
                    self._frame = self._build()
                except TfprofError as error:
                    self.error = error
                    raise
            return self._frame

    def __arrow_c_schema__(self) -> object:
        return self._dtypes.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.frame().__arrow_c_stream__()
