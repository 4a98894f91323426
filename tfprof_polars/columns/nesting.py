"""Which spans of a line lie inside which."""

import numpy as np

from tfprof_polars.columns import _walks
from tfprof_polars.columns.arrays import Flags, Indices, Longs, appended, where
from tfprof_polars.columns.gathering import follow

_MOST_LANES = 256  # Which keeps the pass linear.


def span_moves(line: Indices, start: Longs, duration: Longs) -> tuple[Indices, Indices]:
    """How to sort each line by start, longest first: the rows that change, and the rows that belong there."""
    is_misplaced = np.zeros(len(line), np.uint8)
    _walks.mark_disorder(line, start, duration, is_misplaced)
    rows = where(is_misplaced.view(np.bool_))
    # Starts come in runs, which a stable sort only merges. Lengths would scatter those, so they order just the ties.
    order = rows[np.argsort(start[rows], kind="stable")]
    order = order[np.argsort(line[order], kind="stable")]
    is_tie = np.diff(start[order]) == 0
    places = where(appended(is_tie, False) | appended(False, is_tie))
    tied = order[places]
    order[places] = tied[np.lexsort((-duration[tied], start[tied], line[tied]))]
    return rows, order


def find_parents(line: Indices, start: Longs, duration: Longs, is_loose: Flags) -> Indices:
    """For spans in span order."""
    parent = np.empty(len(line), np.int32)
    _walks.nest(line, start, duration, is_loose, parent)
    return parent


def find_lanes(line: Indices, start: Longs, end: Longs) -> tuple[Indices, Indices]:
    """For spans in span order: a lane of its line for each, in which all nest properly, and its depth there."""
    lane, depth = np.empty(len(line), np.int32), np.empty(len(line), np.int32)
    _walks.stack_in_lanes(line, start, end, lane, depth, _MOST_LANES)
    return lane, depth


def self_times(parent: Indices, start: Longs, duration: Longs) -> Longs:
    own_time = duration.copy()
    _walks.subtract_children(parent, start, duration, own_time)
    return own_time


def nest_any_order(line: Indices, start: Longs, duration: Longs, is_loose: Flags) -> tuple[Indices, Longs]:
    """The parents and self times of spans that may be out of order within their lines."""
    rows, sources = span_moves(line, start, duration)
    if len(rows):
        start, duration, is_loose = start.copy(), duration.copy(), is_loose.copy()
        start[rows], duration[rows], is_loose[rows] = start[sources], duration[sources], is_loose[sources]
    parent = find_parents(line, start, duration, is_loose)
    own_time = self_times(parent, start, duration)
    if len(rows):
        original = np.arange(len(line), dtype=np.int32)
        original[rows] = sources
        parent = follow(original, parent)
        parent[sources], own_time[sources] = parent[rows], own_time[rows]
    return parent, own_time
