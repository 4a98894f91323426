"""Finds where the level of a series of times changed, and which of them are only outliers.

Outliers are set aside by Hampel's filter. The rest are divided by optimal partitioning (Jackson and others, 2005),
the exact search that PELT prunes. A change then has to pass a t-test between the levels on its two sides.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from tfprof_polars.columns.arrays import Array, Indices, Mask

LEAST_RUNS = 4  # Two for each level.

_LEAST_NOISE = 0.003  # Of the logarithm. Repeated values would otherwise make any difference a change.
_OUTLYING = 3  # Standard deviations from the median of the five around it.
_PENALTY = 2  # For each change, in variances times the logarithm of the count, as in Schwarz's criterion.
_ERROR_RATE = 0.01  # For a whole series, and so shared out among the places where it could change.
_LEAST_INSIDE = 3  # Runs at one level between two others. Two bad nights in a row are not rare.


class Change(NamedTuple):
    place: int  # Of the first value after it.
    change_percent: float
    low_percent: float  # The interval is 90%, as in `diff`.
    high_percent: float


class Levels(NamedTuple):
    level: Array  # For each value, the geometric mean of its stretch.
    is_outlier: Mask
    changes: list[Change]


def find_levels(times: Array) -> Levels:
    values, count = np.log(times), len(times)
    if count < LEAST_RUNS:
        return Levels(np.full(count, np.exp(values.mean())), np.zeros(count, np.bool_), [])
    # A change touches only one difference of neighbours, so their median tells the noise whatever the levels are.
    noise = max(float(np.median(np.abs(np.diff(values)))) / (0.6745 * np.sqrt(2)), _LEAST_NOISE)
    around = np.lib.stride_tricks.sliding_window_view(np.pad(values, 2, "reflect"), 5)
    kept = np.flatnonzero(np.abs(values - np.median(around, axis=1)) <= _OUTLYING * noise)
    edges = _confirmed(values[kept], _partition(values[kept], _PENALTY * noise**2 * np.log(count)))
    means, change, error, freedom = _contrasts(values[kept], edges)
    level = means[np.searchsorted(kept[edges[1:-1]], np.arange(count), "right")]
    margin = error * stdtrit(freedom, 0.95)
    percents = 100 * np.expm1([change, change - margin, change + margin])
    changes = [Change(int(place), *map(float, row)) for place, row in zip(kept[edges[1:-1]], percents.T, strict=True)]
    return Levels(np.exp(level), np.abs(values - level) > (_OUTLYING + 1) * noise, changes)


def _partition(values: Array, penalty: float) -> Indices:
    """The edges of the stretches, of two values or more, with the least squared error plus penalties."""
    sums = np.append(0, np.cumsum(values - values.mean()))
    cost, last_edge = np.append(0, np.full(len(values), np.inf)), np.zeros(len(sums), np.int32)
    for end in range(2, len(sums)):
        costs = cost[: end - 1] - (sums[end] - sums[: end - 1]) ** 2 / (end - np.arange(end - 1)) + penalty
        last_edge[end], cost[end] = costs.argmin(), costs.min()
    edges = [len(values)]
    while edges[-1]:
        edges.append(last_edge[edges[-1]])
    return np.array(edges[::-1], np.int32)


def _confirmed(values: Array, edges: Indices) -> Indices:
    """Drops the weakest change until all that are left are sure."""
    while len(edges) > 2:
        _, change, error, freedom = _contrasts(values, edges)
        strength = np.abs(change) / error / stdtrit(freedom, 1 - _ERROR_RATE / len(values) / 2)
        is_brief = np.diff(edges) < _LEAST_INSIDE
        is_brief[[0, -1]] = False
        is_doubtful = (strength < 1) | is_brief[:-1] | is_brief[1:]
        if not is_doubtful.any():
            break
        edges = np.delete(edges, 1 + np.where(is_doubtful, strength, np.inf).argmin())
    return edges


def _contrasts(values: Array, edges: Indices) -> tuple[Array, Array, Array, int]:
    """Each stretch's mean; each change and its standard error; and the degrees of freedom."""
    sizes = np.diff(edges)
    means = np.array([values[start:end].mean() for start, end in pairwise(edges)])
    freedom = max(1, len(values) - len(sizes))
    variance = max(((values - np.repeat(means, sizes)) ** 2).sum() / freedom, _LEAST_NOISE**2)
    return means, np.diff(means), np.sqrt(variance * (1 / sizes[:-1] + 1 / sizes[1:])), freedom
