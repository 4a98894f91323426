"""Equal rows of integer columns, and ranges laid end to end."""

import numpy as np

from tfprof_polars.columns import _walks
from tfprof_polars.columns.arrays import Array, Indices, Longs, unset, where
from tfprof_polars.columns.gathering import take
from tfprof_polars.columns.threads import in_shares

_MIXER = 0x2545F4914F6CDD1D  # Odd, so it keeps values distinct while it spreads them over the slots.


class FirstRows:
    """Finds the first row that has a (space, key). `own` holds that for each row itself."""

    def __init__(self, space: Indices, key: Longs) -> None:
        self._table = space, key, unset(len(key) | 1), np.empty(len(key), np.int32)
        self.own: Indices = np.empty(len(key), np.int32)
        _walks.first_equal(*self._table, self.own)

    def find(self, space: Indices, key: Longs) -> Indices:
        """-1 where no row has it."""
        found = np.empty(len(key), np.int32)
        in_shares(lambda rows: _walks.find_equal(*self._table, space[rows], key[rows], found[rows]), len(key))
        return found


def first_pairs(left: Indices, right: Array) -> Indices:
    """For each row, the first with the same two values."""
    return FirstRows(left, right.astype(np.int64) * _MIXER).own


def distinct_rows(*columns: Array) -> tuple[Indices, Indices]:
    """The first row of each combination of values, and for every row the number of its combination."""
    count = len(columns[0])
    first = np.zeros(count, np.int32)
    for column in columns:
        first = first_pairs(first, column)
    is_first = first == np.arange(count, dtype=np.int32)
    return where(is_first), take(np.cumsum(is_first, dtype=np.int32) - 1, first)


def sum_by(space: Indices, key: Indices, amounts: Array) -> tuple[Indices, Indices, Array]:
    """Each (space, key) once, with the sum of its amounts."""
    first, totals = FirstRows(space, key.astype(np.int64)).own, np.zeros_like(amounts)
    np.add.at(totals, first, amounts)
    rows = where(first == np.arange(len(key), dtype=np.int32))
    return take(space, rows), take(key, rows), take(totals, rows)


def ranges(starts: Array, sizes: Array) -> Longs:
    """The numbers from each start on, as many as its size."""
    sizes = sizes.astype(np.int64, copy=False)
    numbers: Longs = np.repeat(starts - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())
    return numbers
