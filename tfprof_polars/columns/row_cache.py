"""Evaluates rules once for each distinct row that the process meets.

A query of regular expressions costs milliseconds however few rows it has, since Polars compiles them anew. The ranks
of a job and the runs of a program use the same names, so after the first profile most rows have been seen before.
"""

from collections.abc import Callable, Mapping
from threading import Lock
from typing import Any

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import slices
from tfprof_polars.columns.series import positions
from tfprof_polars.columns.threads import parallel_map

Describer = Callable[[pl.DataFrame], pl.DataFrame]

_MOST_ROWS = 1 << 12  # With more, the query's fixed cost is small beside that of looking them up.
_SLICE_ROWS = 1 << 15  # Polars gives an expression one thread, so more rows are divided among ours.
_MOST_BYTES = 1 << 21


class RowCache:
    """Wraps a function of frames, each of whose rows of output follows from the same row of input alone."""

    def __init__(self, describe: Describer) -> None:
        self._describe, self._lock = describe, Lock()
        self._places: dict[tuple[Any, ...], int] = {}
        self._answers, self._bytes = pl.DataFrame(), 0

    def __call__(self, frame: pl.DataFrame) -> pl.DataFrame:
        if frame.height > _MOST_ROWS:
            parts = parallel_map(lambda rows: self._describe(frame[rows]), slices(frame.height, _SLICE_ROWS))
            return pl.concat(parts, rechunk=True)
        rows = frame.rows()
        with self._lock:
            if self._bytes > _MOST_BYTES:
                self._places, self._answers, self._bytes = {}, pl.DataFrame(), 0
            unseen = {row: place for place, row in enumerate(rows) if row not in self._places}
            if unseen or not self._answers.width:
                asked = frame[positions(np.array([*unseen.values()], np.int32))]
                answers = self._describe(asked)
                self._answers = self._answers.vstack(answers).rechunk() if self._places else answers
                self._places |= {row: place for place, row in enumerate(unseen, len(self._places))}
                self._bytes += int(asked.estimated_size() + answers.estimated_size())
            return self._answers[positions(np.array([self._places[row] for row in rows], np.int32))]


def cached_select(*, then: Mapping[str, pl.Expr] | None = None, **columns: pl.Expr) -> Describer:
    """`frame.select(**columns)`, for expressions that work on each row by itself. `then` may use the others."""
    later = then or {}
    inputs = _inputs(columns) | (_inputs(later) - set(columns))
    describe = RowCache(lambda rows: rows.with_columns(**columns).select(*columns, **later))
    return lambda frame: describe(frame[sorted(inputs)])


def _inputs(columns: Mapping[str, pl.Expr]) -> set[str]:
    return {name for column in columns.values() for name in column.meta.root_names()}
