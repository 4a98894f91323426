"""Finds attention that runs as separate ops: a product, a softmax over its scores, and a product.

Where shapes are known, the chain is every op that reads or writes a tensor of the scores' size. Elsewhere it is told
by the order of a stream's kernels.
"""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from math import prod
from typing import NamedTuple

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import Indices, Mask, appended, where
from tfprof_polars.columns.gathering import take
from tfprof_polars.columns.series import distinct_texts, is_one_of, is_set, is_true, positions
from tfprof_polars.ingest.timeline.timeline import Timeline

_LEAST_KEYS = 16
_LONGEST_CHAIN = 16  # In kernels, with masks, scales, casts and dropout.
_BATCHED = ("bmm", "batchmatmul", "einsum", "dot_general")


class _Tensor(NamedTuple):
    """What a reshape of the batch and the heads leaves alone."""

    elements: int
    rows: int
    columns: int


def find_unfused_attention(ops: pl.DataFrame, timeline: Timeline, place: Indices) -> Mask:
    """For each of `ops`, which have their classes by name. `place` is the row of each kind among them."""
    is_product = is_one_of(ops["op_class"], "matmul")
    is_light = is_one_of(ops["op_class"], "elementwise", "layout", "reduction")
    is_light &= is_one_of(ops["category"], "device_compute", "host_compute")
    is_reduction, found = is_one_of(ops["op_class"], "reduction"), np.zeros(ops.height, np.bool_)
    if not is_product.any():
        return found
    is_softmax = _having(ops["op_type"], is_reduction, _names_softmax)
    is_softmax |= _having(ops["kernel"], is_reduction & ~is_set(ops["op_type"]), _names_softmax)
    if scores := _scores(ops, is_product, is_softmax):
        for shapes in ops["shape", "input_shapes"]:
            found |= _having(shapes, is_product | is_light, lambda text: not scores.isdisjoint(_tensors(text)))
        # XLA's reductions show only their result, which has one value for each row of the scores.
        sums = {one.elements // one.columns for one in scores}
        is_xla = is_reduction & is_set(ops["instruction"])
        found |= _having(ops["shape"], is_xla, lambda text: any(one.elements in sums for one in _tensors(text)))
    is_softmax &= is_set(ops["kernel"]) & ~is_set(ops["shape"]) & ~is_set(ops["input_shapes"])
    if is_softmax.any():
        is_batched = _having(ops["op_type"], is_product, lambda name: any(one in name.lower() for one in _BATCHED))
        is_batched |= is_product & ~is_set(ops["op_type"])
        is_between = is_softmax | (is_light & ~is_reduction)
        events = timeline.select(appended(is_set(ops["kernel"]), False)[place])
        found |= _by_order(ops, take(place, take(timeline.kind, events)), is_softmax, is_batched, is_between)
    return found


def _scores(ops: pl.DataFrame, is_product: Mask, is_softmax: Mask) -> set[_Tensor]:
    """The batches of matrices that a product makes and a softmax takes."""

    def tensors(column: str, rows: Mask) -> set[_Tensor]:
        return {one for text in _distinct(ops[column], rows) for one in _tensors(text)}

    made = {one for one in tensors("shape", is_product) if one.columns >= _LEAST_KEYS}
    if not made:
        return made
    # XLA has no softmax, so there a square of scores must meet an exponential, whole or summed.
    sizes = {one.elements for one in tensors("shape", is_true(ops["holds_exp"]))}
    squares = {one for one in made if one.rows == one.columns and sizes & {one.elements, one.elements // one.columns}}
    return squares | (made & tensors("input_shapes", is_softmax))


def _by_order(ops: pl.DataFrame, kernels: Indices, is_softmax: Mask, is_batched: Mask, is_between: Mask) -> Mask:
    """The ops of which most kernels lie in a chain. `kernels` has the op of each, in the order of their streams."""
    heavy, softmaxes = where(~take(is_between, kernels)), where(take(is_softmax, kernels))
    padded = np.concatenate([[-1, -1], heavy, [-1, -1]])
    is_link = (padded >= 0) & is_batched[kernels[padded]]
    after = np.searchsorted(heavy, softmaxes) + 2
    is_chain = is_link[after - 1] & is_link[after] & (padded[after] - padded[after - 1] <= _LONGEST_CHAIN)
    after, softmaxes = after[is_chain], softmaxes[is_chain]
    # The backward pass has two products on each side.
    is_backward = _having(ops["kernel"], is_softmax, lambda name: "backward" in name.lower())[kernels[softmaxes]]
    first, last = after - 1 - (is_backward & is_link[after - 2]), after + (is_backward & is_link[after + 1])
    edges = np.zeros(len(kernels) + 1, np.int32)
    np.add.at(edges, padded[first], 1)
    np.add.at(edges, padded[last] + 1, -1)
    inside = np.bincount(kernels[edges.cumsum()[:-1] > 0], minlength=ops.height)
    is_mostly: Mask = 2 * inside > np.bincount(kernels, minlength=ops.height)
    return is_mostly


def _names_softmax(name: str) -> bool:
    """A loss's softmax is of another kind."""
    return "softmax" in name.lower() and not re.search("(?i)log_?softmax|entropy", name)


def _distinct(texts: pl.Series, rows: Mask) -> Iterable[str]:
    return distinct_texts(texts[positions(where(rows))]) if texts.count() else ()


def _having(texts: pl.Series, rows: Mask, test: Callable[[str], bool]) -> Mask:
    """Those of the rows whose text passes the test."""
    return rows & is_one_of(texts, *filter(test, _distinct(texts, rows)))


@lru_cache(maxsize=1 << 12)
def _tensors(shapes: str) -> tuple[_Tensor, ...]:
    """Those with three axes or more."""
    found = ([*map(int, one.split(","))] for one in re.findall(r"\[(\d{1,18}(?:,\d{1,18}){2,})\]", shapes))
    return tuple(_Tensor(prod(sizes), *sizes[-2:]) for sizes in found)
