"""Batches as the input of a Polars query."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice

import polars as pl
from polars.io.plugins import register_io_source


@contextmanager
def lazily(batches: Iterator[pl.DataFrame]) -> Iterator[pl.LazyFrame]:
    """For one query, which holds only a few of them at a time. There must be at least one."""
    first, *more = islice(batches, 2)
    if not more:
        yield first.lazy()
        return
    failures: list[BaseException] = []

    def source(columns: list[str] | None, predicate: pl.Expr | None, *_: object) -> Iterator[pl.DataFrame]:
        try:
            for batch in chain([first], more, batches):
                rows = batch if predicate is None else batch.filter(predicate)
                yield rows if columns is None else rows[columns]
        except Exception as error:  # Polars would wrap it in one of its own.
            failures.append(error)

    yield register_io_source(source, schema=first.schema)
    if failures:
        raise failures[0]
