"""The class of each kind of op: by the user's rules, else by its category, its place in the program, or its names."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import unset, where
from tfprof_polars.columns.row_cache import cached_select
from tfprof_polars.columns.series import (
    choose,
    coalesce,
    first_alike,
    is_one_of,
    is_set,
    is_true,
    positions,
    rows_at,
    table,
)
from tfprof_polars.ingest.ops.class_names import CLASS_OF_CATEGORY, class_by_names, class_of_instruction
from tfprof_polars.ingest.ops.inefficiencies import find_inefficiencies
from tfprof_polars.ingest.ops.unfused_attention import find_unfused_attention
from tfprof_polars.ingest.timeline.timeline import Timeline
from tfprof_polars.ingest.timeline.vocabulary import Stat
from tfprof_polars.model.rules import class_by_rules

_COLUMNS = [
    *("side", "device", "category", "name", "instruction", "hlo_module", "hlo_category", "op_type", "kernel", "cause"),
    *("layer", "phase", "shape", "input_shapes", "holds_exp", "operand_type", "precision", "uses_tensor_cores"),
]
# Of a layer.
_OPTIMIZER = (
    r"Optimizer\.step#[^/]*$|(^|/)(optimizer|apply_gradients|apply_updates|[Aa]dam[Ww]?|[Aa]dagrad|[Aa]dafactor"
    r"|RMSprop|rmsprop|SGD|sgd)(_[0-9]+)?(/|$)"
)
_NORMALIZATION = "[Nn]orm(alization)?$"
_NUMBER = "0123456789._"
# Outside `jit`, JAX runs each of these functions as a program of its own.
_ONE_OP_PROGRAMS = {
    f"jit_{name}"
    for name in (
        *("add", "subtract", "multiply", "true_divide", "negative", "sqrt", "square", "power", "_power", "integer_pow"),
        *("maximum", "minimum", "exp", "tanh", "_where", "convert_element_type", "_reduce_sum", "_mean"),
    )
}
_in_layer = cached_select(
    update=pl.col("layer").str.contains(_OPTIMIZER),
    normalization=pl.col("layer").str.strip_chars_end(_NUMBER).str.contains(_NORMALIZATION),
)


def with_classes(op_kinds: pl.DataFrame, timeline: Timeline, rules: Sequence[tuple[str, str]]) -> pl.DataFrame:
    """Add `op_class` and `inefficiency`."""
    rows = where(is_set(op_kinds["side"]))
    own = op_kinds[_COLUMNS].hstack(table(copy_details=timeline.kinds[f"stat.{Stat.MEMCPY_DETAILS}"]))
    ops, place = rows_at(own, rows), unset(op_kinds.height)
    place[rows] = np.arange(len(rows))
    modules = sorted(_ONE_OP_PROGRAMS.intersection(ops["hlo_module"].unique())) if ops["hlo_module"].count() else []
    ops = ops.hstack(table(op_class=_by_names(ops), is_own_program=is_one_of(ops["hlo_module"], *modules)))
    is_chain = find_unfused_attention(ops, timeline, place)
    op_class = choose(~is_chain, _by_place(ops, modules), "attention")
    if rules:
        ruled = ops.select(class_by_rules(rules, pl.col("name"), pl.col("kernel"))).to_series()
        op_class, is_chain = coalesce(ruled, op_class), is_chain & ~is_set(ruled)
    ops = ops.with_columns(op_class=op_class, is_chain=is_chain)
    return op_kinds.hstack(table(op_class=op_class, inefficiency=find_inefficiencies(ops))[positions(place)])


def _by_names(ops: pl.DataFrame) -> pl.Series:
    """Instructions that differ only in their numbers are read once."""
    instruction, is_product = pl.col("instruction"), pl.col("operand_type").is_not_null()
    # A fusion is named after its root, but it is of the class of its product.
    is_convolution = is_product & pl.col("cause").str.ends_with("conv_general_dilated")
    names = ops.select(
        "category",
        instruction.str.strip_chars_end(_NUMBER),
        "hlo_category",
        op_type=pl.when(is_convolution).then(pl.lit("convolution")).otherwise("op_type"),
        kernel=pl.col("kernel").str.strip_suffix(".kd").str.strip_chars_end(_NUMBER),
        is_product=is_product,
    )
    first = first_alike(names)
    distinct = where(first == np.arange(len(first)))
    classes = [
        CLASS_OF_CATEGORY.get(category)
        or (class_of_instruction(stem, of_hlo, op, kernel, holds_product) if stem else class_by_names(op, kernel))
        for category, stem, of_hlo, op, kernel, holds_product in names[positions(distinct)].iter_rows()
    ]
    return pl.Series(classes, dtype=pl.String)[positions(np.searchsorted(distinct, first))]


def _by_place(ops: pl.DataFrame, one_op_programs: Sequence[str]) -> pl.Series:
    """Plain arithmetic belongs to the optimizer or, where XLA has taken it apart, the normalization that it is in."""
    op_class, layer = ops["op_class"], ops["layer"]
    is_plain = is_one_of(op_class, "elementwise", "reduction")
    is_backward = is_one_of(ops["phase"], "backward")
    is_update, is_normalization = np.zeros((2, ops.height), np.bool_)
    if layer.count():
        is_update, is_normalization = (is_plain & is_true(one) for one in _in_layer(ops))
    if (is_update & is_backward).any():  # An optimizer that takes a closure has the whole step inside it.
        is_update &= ~is_true(layer.is_in(layer.filter(is_update & is_backward).unique().to_list()))
    is_own_program = ops["is_own_program"].to_numpy()
    if "jit_multiply" in one_op_programs and (is_backward & ~is_own_program).any():
        is_update |= is_plain & is_own_program  # The gradients are compiled, and what scales them is not.
    is_normalization &= is_set(ops["instruction"])
    return choose(~is_update, choose(~is_normalization, op_class, "normalization"), "optimizer")
