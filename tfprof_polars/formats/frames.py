"""Decoded fields as Polars columns."""

import numpy as np
import polars as pl

from tfprof_polars.formats.wire import Scalars, Wire, to_text
from tfprof_polars.series import nullable, positions, table


def to_frame(scalars: Scalars, *, with_defaults: bool) -> pl.DataFrame:
    texts = text_series([*scalars.texts, b"" if with_defaults else None])  # The last stands for an absent field.

    def column(name: str, wire: Wire) -> pl.Series:
        values, is_set = scalars.values[name], scalars.is_set[name]
        if wire is Wire.INT:
            return pl.Series(values) if with_defaults else nullable(values, is_set)
        return texts[positions(np.where(is_set, values, len(texts) - 1))]

    return table(**{name: column(name, wire) for name, (_, wire) in scalars.fields.items()})


def text_series(texts: list[bytes | None]) -> pl.Series:
    try:
        return pl.Series(texts, dtype=pl.Binary).cast(pl.String)
    except (pl.exceptions.InvalidOperationError, pl.exceptions.ComputeError):
        return pl.Series([None if raw is None else to_text(raw) for raw in texts], dtype=pl.String)
