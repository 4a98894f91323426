"""Passes that decide which of many intervals owns each instant. Compiled with _overlays.pxd; also runs as it is."""

import cython
import numpy as np

from tfprof_polars.columns.arrays import Flags, Indices, Longs


def inherit_states(parent: Indices, own: Flags, transitions: Indices, state: Flags, source: Indices) -> None:
    """Give each event a state, from its parent's and its `own` value, and the event that names it.

    `transitions[parent's state, own]` holds the new state and its naming. With 0 it keeps its parent's name; with 1
    it names itself and all inside it; with 2 it takes the nearest such name around it, or else has its own. An event
    without a parent starts from state 0.
    """
    is_named = np.empty(len(parent), np.uint8)
    with cython.nogil:
        for event in range(len(parent)):
            above = parent[event]
            before = state[above] if above >= 0 else 0
            state[event], naming = transitions[before, own[event], 0], transitions[before, own[event], 1]
            source[event] = source[above] if above >= 0 else -1
            is_named[event] = is_named[above] if above >= 0 else 0
            if naming == 1:
                source[event], is_named[event] = event, 1
            elif naming == 2 and not is_named[event]:
                source[event] = event


def flatten(
    line: Indices, start: Longs, duration: Longs, rows: Indices, piece_start: Longs, piece_end: Longs, owner: Indices
) -> int:
    """Cut the spans at `rows`, in span order, into pieces that each go to the innermost. Returns their number."""
    stack = np.empty(len(rows), np.int32)
    depth, count, at = 0, 0, 0
    with cython.nogil:
        for place in range(len(rows) + 1):
            row = rows[place] if place < len(rows) else -1
            while depth:
                top = stack[depth - 1]
                end = start[top] + duration[top]
                is_over = row < 0 or line[row] != line[top] or end <= start[row]
                until = end if is_over else start[row]
                if until > at:
                    piece_start[count], piece_end[count], owner[count] = at, until, top
                    count += 1
                    at = until
                if not is_over:
                    break
                depth -= 1
            if row >= 0:
                stack[depth] = row
                depth += 1
                at = start[row]
    return count


def uppermost(
    order: Longs,
    start: Longs,
    end: Longs,
    rank: Indices,
    began: Longs,
    label: Indices,
    won_start: Longs,
    won_end: Longs,
    won_label: Indices,
) -> int:
    """Give each instant to the interval of lowest rank, then earliest `began`. Returns the number of pieces.

    `order` lists the intervals by start. Those under way are kept in a binary heap.
    """
    heap = np.empty(len(order), np.int64)
    size, count, at = 0, 0, 0
    with cython.nogil:
        for place in range(len(order) + 1):
            row = order[place] if place < len(order) else -1
            if size and row >= 0 and end[row] <= end[heap[0]] and _outranks(heap[0], row, rank, began):
                continue  # It is hidden throughout.
            while size and (row < 0 or at < start[row] or end[heap[0]] <= at):
                top = heap[0]
                until = end[top] if row < 0 else min(end[top], start[row])
                if until > at:
                    if not count or won_end[count - 1] != at or won_label[count - 1] != label[top]:
                        won_start[count], won_label[count] = at, label[top]
                        count += 1
                    won_end[count - 1], at = until, until
                if end[top] <= at:
                    size -= 1
                    _sink(heap, size, rank, began)
            if row >= 0:
                at = start[row]
                hole = size
                size += 1
                while hole and _outranks(row, heap[(hole - 1) >> 1], rank, began):
                    heap[hole] = heap[(hole - 1) >> 1]
                    hole = (hole - 1) >> 1
                heap[hole] = row
    return count


def _outranks(row: int, other: int, rank: Indices, began: Longs) -> bool:
    lead: int = rank[other] - rank[row] or began[other] - began[row] or other - row
    return lead > 0


def _sink(heap: Longs, size: int, rank: Indices, began: Longs) -> None:
    """Put `heap[size]` in the place of the top."""
    hole = 0
    while 2 * hole + 1 < size:
        child = 2 * hole + 1
        if child + 1 < size and _outranks(heap[child + 1], heap[child], rank, began):
            child += 1
        if not _outranks(heap[child], heap[size], rank, began):
            break
        heap[hole] = heap[child]
        hole = child
    heap[hole] = heap[size]


def add_overlaid(
    edges: Longs,
    upper_start: Longs,
    upper_end: Longs,
    upper_label: Indices,
    lower_start: Longs,
    lower_end: Longs,
    lower_label: Indices,
    row_of_label: Longs,
    window: Indices,
    label: Indices,
    time: Longs,
) -> int:
    """Sum the time of each label in each window between two edges, and return the number of sums.

    The lower pieces show through the gaps of the upper ones, and label 0 through those of both. `row_of_label`
    starts as -1. If it is empty, only neighbours are added up.
    """
    upper, lower, count = 0, 0, 0
    with cython.nogil:
        for current in range(len(edges) - 1):
            at, first = edges[current], count
            while at < edges[current + 1]:
                while upper < len(upper_end) and upper_end[upper] <= at:
                    upper += 1
                while lower < len(lower_end) and lower_end[lower] <= at:
                    lower += 1
                until, shown = edges[current + 1], 0
                if upper < len(upper_end) and upper_start[upper] <= at:
                    until, shown = min(until, upper_end[upper]), upper_label[upper]
                else:
                    if upper < len(upper_end):
                        until = min(until, upper_start[upper])
                    if lower < len(lower_end) and lower_start[lower] <= at:
                        until, shown = min(until, lower_end[lower]), lower_label[lower]
                    elif lower < len(lower_end):
                        until = min(until, lower_start[lower])
                row = row_of_label[shown] if len(row_of_label) else count - 1
                if row < first or label[row] != shown:
                    row = count
                    window[row], label[row], time[row] = current, shown, 0
                    count += 1
                    if len(row_of_label):
                        row_of_label[shown] = row
                time[row] += until - at
                at = until
    return count
