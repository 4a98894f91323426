"""What each buffer of a program is for, and which buffers are live when its memory peaks."""

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import Array, Mask
from tfprof_polars.formats.hlo.assignment import FREE, read_assignment
from tfprof_polars.formats.hlo.lists import follow
from tfprof_polars.formats.hlo.program import Program
from tfprof_polars.ingest.hlo import opcodes


def describe_buffers(program: Program) -> pl.DataFrame:
    """The assignment's buffers, with their `kind` and `is_live_at_peak`."""
    buffers, events = read_assignment(program)
    rows, instruction = np.arange(buffers.height), buffers["instruction"].to_numpy()
    is_entry_parameter = program.has_opcode(["parameter"]) & (program.computation == program.entry[program.module])
    is_own = pl.col("is_parameter") & pl.col("is_entry_parameter")

    def is_first(*order: str | pl.Expr) -> pl.Expr:
        """Of the buffers that take turns in one allocation."""
        return pl.col("row") == pl.col("row").sort_by(*order, "row", descending=True).first().over("allocation")

    size = pl.col("bytes").fill_null(0)
    kind = (
        pl.when(is_own)
        .then(pl.lit("parameter"))
        .when(pl.col("is_output") & is_first(~is_own, "is_returned", size))
        .then(pl.lit("output"))
        .when(pl.col("is_constant") & is_first("is_literal", size))
        .then(pl.lit("constant"))
        .otherwise(pl.lit("temp"))
    )
    # An allocation that XLA did not trace is held throughout, and its largest buffer stands for it.
    is_held = (
        pl.col("allocation").is_not_null() & ~pl.col("is_thread_local") & ~pl.col("is_traced").any().over("allocation")
    )
    return (
        buffers.with_columns(
            row=rows,
            is_entry_parameter=follow(is_entry_parameter, instruction, False),
            is_literal=follow(program.has_opcode(["constant"]), instruction, False),
            is_returned=follow(_returned(program), instruction, False),
            is_traced=np.isin(rows, events["buffer"].to_numpy()),
            is_at_peak=np.isin(rows, _live_at_peaks(events, buffers["bytes"].fill_null(0).to_numpy())),
        )
        .with_columns(kind=kind)
        .with_columns(is_live_at_peak=pl.col("is_at_peak") | is_held & is_first(size, is_own, pl.col("kind") != "temp"))
    )


def _returned(program: Program) -> Mask:
    """Whether each instruction's result is its module's, directly or through tuples and bitcasts."""
    operands, is_returned = program.operands, np.zeros(len(program) + 1, np.bool_)
    is_returned[follow(program.root, program.entry)] = True
    is_view = program.has_opcode(opcodes.FREE)[operands.owners]
    for _ in range(opcodes.DEEPEST_CALL):
        is_returned[operands.values[is_view & is_returned[operands.owners]]] = True
    return is_returned[:-1]


def _live_at_peaks(events: pl.DataFrame, sizes: Array) -> Array:
    """Replays each heap's trace up to its first maximum. Buffers that share a block count once, as the latest."""
    block, shared = np.arange(len(sizes)), events.filter(pl.col("shares_with") >= 0)
    block[shared["buffer"].to_numpy()] = shared["shares_with"].to_numpy()
    for _ in range(len(sizes).bit_length()):
        block = block[block]
    blocks = block[events["buffer"].to_numpy()]
    change = pl.when(pl.col("kind") == FREE).then(-1).otherwise(1)
    holders = change.cum_sum().over("trace", "block")
    growth = ((holders > 0).cast(pl.Float64) - (holders - change > 0).cast(pl.Float64)) * pl.col("size")
    return (
        events.with_columns(block=blocks, size=sizes[blocks])
        .with_columns(growth=growth)
        .filter((pl.int_range(pl.len()) <= pl.col("growth").cum_sum().arg_max()).over("trace"))
        .unique(["trace", "buffer"], keep="last", maintain_order=True)
        .filter(pl.col("kind") != FREE)
        .unique(["trace", "block"], keep="last")["buffer"]
        .to_numpy()
    )
