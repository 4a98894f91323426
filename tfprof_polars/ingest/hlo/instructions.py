"""What a program says of each of its instructions."""

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import NONE, Array, Mask
from tfprof_polars.columns.series import positions, table
from tfprof_polars.formats.hlo.lists import follow
from tfprof_polars.formats.hlo.program import Program
from tfprof_polars.ingest.hlo import opcodes
from tfprof_polars.ingest.hlo.amounts import as_integers
from tfprof_polars.ingest.hlo.bytes_accessed import count_bytes
from tfprof_polars.ingest.hlo.collectives import describe_collectives
from tfprof_polars.ingest.hlo.flops import count_flops
from tfprof_polars.ingest.hlo.sources import users_lines

_FORMATTING = ["copy", "reshape", "transpose"]


class Instructions:
    """An instruction is named after its `origin`, and owes its layer and source to its `cause`: rows of the program."""

    def __init__(self, program: Program) -> None:
        self.program, self._flops = program, count_flops(program)
        rows, is_named = np.arange(len(program)), program.metadata["op_name"].is_not_null().to_numpy()
        is_product, self._is_dot = program.has_opcode(opcodes.PRODUCTS), program.has_opcode(["dot"])
        if len(calls := program.rows_with(["custom-call"])):
            self._is_dot[calls] = program.texts(28, calls).str.contains(opcodes.LIBRARY_DOT).fill_null(False).to_numpy()
        # A nameless wrapper takes the name of a product in its body, else that of the root, else the last there is.
        weight = np.where(is_product, 2, program.root[program.computation] == rows)
        origin = self._from_bodies(is_named, weight, opcodes.WRAPPERS, ~program.has_opcode(["parameter"]))
        self.origin = np.where(origin >= 0, origin, rows)
        # A fusion is named after its root, but its time goes to the largest product that it holds.
        self._product = self._from_bodies(is_product | self._is_dot, np.nan_to_num(self._flops), ["fusion"])
        self.cause = np.where(follow(is_named, self._product, False), self._product, self.origin)

    def names(self, rows: Array) -> pl.DataFrame:
        """`op_name` is an instruction's full name in the framework, and `cause_name` its cause's."""
        program, metadata = self.program, self.program.metadata
        # JAX names a copy or transpose of an argument after the argument, which is no type of op.
        arguments = metadata["op_name"].filter(program.has_opcode(["parameter"])).drop_nulls().unique()
        is_named_so = pl.col("op_name").is_in(arguments.filter(~arguments.str.contains("/")).implode())
        return metadata["op_name", "op_type"][positions(self.origin[rows])].with_columns(
            instruction=program.name[positions(rows)],
            cause_name=metadata["op_name"][positions(self.cause[rows])],
            is_argument=is_named_so & pl.col("op_type").is_null(),
        )

    def describe(self, rows: Array) -> pl.DataFrame:
        """Their `names`, and all else. These rows ascend."""
        program, at, opcode = self.program, positions(rows), pl.col("opcode")
        is_typed = program.metadata["op_type"].str.contains("^[A-Z_]").fill_null(False).to_numpy()
        return (
            table(
                module=program.module[rows],
                opcode=program.opcode[at],
                fusion_kind=program.texts(11, rows),
                shape=program.shapes.text(program.shape[rows]),
                flops=as_integers(self._flops[rows]),
                bytes_accessed=as_integers(count_bytes(program)[rows]),
                holds_dot=follow(self._is_dot, self._product[rows], False),
                is_tensorflow=np.isin(program.module[rows], program.module[is_typed], kind="table"),
            )
            .hstack(self.names(rows))
            .hstack(users_lines(program)[positions(self.cause[rows])])
            .hstack(describe_collectives(program)[at])
            .with_columns(
                opcode_category=pl.when((opcode == "fusion") & (pl.col("fusion_kind") != ""))
                .then(pl.col("fusion_kind").str.strip_prefix("k").str.to_lowercase() + " fusion")
                .when(opcode.is_in(_FORMATTING))
                .then(pl.lit("data formatting"))
                .when(opcode.is_in([*opcodes.ARITHMETIC, *opcodes.TRANSCENDENTAL]))
                .then(pl.lit("non-fusion elementwise"))
                .otherwise(opcode),
            )
        )

    def _from_bodies(
        self, is_found: Mask, weight: Array, wrappers: tuple[str, ...] | list[str], may_lend: Mask | bool = True
    ) -> Array:
        """A row itself where `is_found`. For other wrappers, what the heaviest such row of their body has; else -1."""
        program = self.program
        found = np.where(is_found, np.arange(len(program)), NONE)
        waiting = np.flatnonzero(program.has_opcode(wrappers) & ~is_found & (program.callee >= 0))
        for _ in range(opcodes.DEEPEST_CALL if len(waiting) else 0):
            lenders = np.flatnonzero((found >= 0) & may_lend)
            lenders = lenders[np.argsort(weight[lenders], kind="stable")]
            of_body = np.full(len(program.computations), NONE)
            of_body[program.computation[lenders]] = found[lenders]  # Of several the last stays.
            found[waiting] = of_body[program.callee[waiting]]
            if (found[waiting] < 0).all():
                break
            waiting = waiting[found[waiting] < 0]
        return found
