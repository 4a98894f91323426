"""Columns whose rows are lists of integers, and references between rows that may lead nowhere."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from tfprof_polars.columns.arrays import NONE, Array, Longs
from tfprof_polars.formats.wire.messages import Messages, Wire

_LOW_HALF = (1 << 32) - 1


@dataclass(frozen=True)
class Lists:
    values: Array
    owners: Array  # The row of each value. They ascend.
    rows: int

    @classmethod
    def read(cls, messages: Messages, number: int) -> Self:
        return cls(*messages.ints(number), len(messages))

    @cached_property
    def counts(self) -> Longs:
        return np.bincount(self.owners, minlength=self.rows)

    @cached_property
    def starts(self) -> Longs:
        return np.cumsum(self.counts) - self.counts

    @property
    def places(self) -> Longs:
        """The position of each value in its list."""
        return np.arange(len(self.values)) - self.starts[self.owners]

    def at(self, rows: Array, places: Array | int) -> Array:
        """One value of each of these lists; -1 where there is no such row or place."""
        is_there = (places >= 0) & (places < follow(self.counts, rows, 0))
        return follow(self.values, np.where(is_there, follow(self.starts, rows) + places, NONE))

    def to_lists(self) -> list[list[int]]:
        values, spans = self.values.tolist(), zip(self.starts.tolist(), self.counts.tolist(), strict=True)
        return [values[start : start + count] for start, count in spans]

    def total(self, amounts: Array) -> Array:
        """For each row, the sum of an amount that each value has."""
        return np.bincount(self.owners, amounts, self.rows).astype(np.float64, copy=False)

    def product(self, factors: Array) -> Array:
        products = np.ones(self.rows)
        with np.errstate(over="ignore", invalid="ignore"):
            np.multiply.at(products, self.owners, factors)
        return products


def follow(values: Array, rows: Array, missing: float = NONE) -> Array:
    """`values[rows]`, and `missing` for a row that does not exist."""
    is_there = (rows >= 0) & (rows < len(values))
    if is_there.all():
        return values[rows]
    return np.where(is_there, values[np.where(is_there, rows, 0)] if len(values) else missing, missing)


def measure(amounts: Array, rows: Array) -> Array:
    """`amounts[rows]`. An amount is a double, and NaN where it is unknown."""
    return follow(amounts, rows, np.nan)


def numbers(messages: Messages, *fields: int) -> list[Longs]:
    """Integer fields, 0 where they are not set."""
    return list(messages.scalars({f"field{number}": (number, Wire.INT) for number in fields}).values.values())


class Directory:
    """Finds rows by their id within a scope. Only an id's low half counts, since XLA may leave out the other."""

    def __init__(self, scopes: Array, ids: Longs) -> None:
        keys = _keys(scopes, ids)
        self._order = np.argsort(keys, kind="stable")
        self._keys = keys[self._order]

    def find(self, scopes: Array, ids: Longs) -> Longs:
        keys = _keys(scopes, ids)
        places = np.searchsorted(self._keys, keys)
        return np.where((follow(self._keys, places) == keys) & (scopes >= 0), follow(self._order, places), NONE)


def _keys(scopes: Array, ids: Longs) -> Longs:
    return scopes.astype(np.int64) << 32 | ids & _LOW_HALF
