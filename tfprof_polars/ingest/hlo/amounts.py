"""From the doubles in which costs are worked out to the integers of tables."""

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import Array
from tfprof_polars.columns.series import nullable
from tfprof_polars.formats.hlo.shapes import LARGEST_AMOUNT


def as_integers(amounts: Array) -> pl.Series:
    """NULL for what is unknown or absurd."""
    return nullable(np.where((amounts >= 0) & (amounts <= LARGEST_AMOUNT), amounts, -1).round().astype(np.int64))
