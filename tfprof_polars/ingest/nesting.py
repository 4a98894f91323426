"""Which spans of a line lie inside which."""

import numpy as np

from tfprof_polars.arrays import Flags, Indices, Longs, follow, where
from tfprof_polars.ingest import _walks


def span_order(line: Indices, start: Longs, duration: Longs) -> Indices | None:
    """The stable order by line, start and longest first; None if that is the present one. Lines already ascend."""
    is_disordered = np.zeros(line[-1] + 1 if len(line) else 0, np.uint8)
    _walks.mark_disorder(line, start, duration, is_disordered)
    if not is_disordered.any():
        return None
    rows = where(is_disordered[line].view(np.bool_))
    order = np.arange(len(line), dtype=np.int32)
    order[rows] = rows[np.lexsort((-duration[rows], start[rows], line[rows]))]
    return order


def find_parents(line: Indices, start: Longs, duration: Longs, is_loose: Flags) -> Indices:
    """For spans in span order."""
    parent = np.empty(len(line), np.int32)
    _walks.nest(line, start, duration, is_loose, parent)
    return parent


def self_times(parent: Indices, start: Longs, duration: Longs) -> Longs:
    own_time = duration.copy()
    _walks.subtract_children(parent, start, duration, own_time)
    return own_time


def nest_any_order(line: Indices, start: Longs, duration: Longs, is_loose: Flags) -> tuple[Indices, Longs]:
    """The parents and self times of spans that may be out of order within their lines."""
    order = span_order(line, start, duration)
    if order is None:
        parent = find_parents(line, start, duration, is_loose)
        return parent, self_times(parent, start, duration)
    sorted_parent, sorted_time = nest_any_order(line[order], start[order], duration[order], is_loose[order])
    parent, own_time = np.empty_like(sorted_parent), np.empty_like(sorted_time)
    parent[order], own_time[order] = follow(order, sorted_parent), sorted_time
    return parent, own_time
