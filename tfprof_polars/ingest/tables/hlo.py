"""The tables about the compiled programs. Nothing is decoded for them until they are asked for."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import polars as pl

from tfprof_polars.columns.series import positions, table
from tfprof_polars.formats.hlo.program import Program
from tfprof_polars.formats.wire.messages import Wire
from tfprof_polars.ingest.hlo.buffers import describe_buffers
from tfprof_polars.ingest.hlo.instructions import Instructions
from tfprof_polars.ingest.hlo.sources import source_stacks
from tfprof_polars.ingest.ops.layers import describe_layers
from tfprof_polars.ingest.profile import Request
from tfprof_polars.ingest.tables import Builder
from tfprof_polars.ingest.trace import Trace, batch_slices

_COSTS = ("flops", "bytes_accessed")


def _instructions(program: Program) -> pl.DataFrame:
    rows = np.arange(len(program))
    computations = program.computations.read({"name": (1, Wire.TEXT)})["name"]
    instructions = Instructions(program)
    described = instructions.describe(rows).rename({"instruction": "name", "op_name": "framework_op"})
    return described.hstack(_layers(described)).with_columns(
        computation=computations[positions(program.computation)],
        called_computation=computations[positions(program.callee)],
        custom_call_target=program.texts(28, rows).replace("", None),
        source_stack=source_stacks(program)[positions(instructions.cause)],
        is_root=program.root[program.computation] == rows,
        is_fused=program.is_fused,
    )


def _layers(described: pl.DataFrame) -> pl.DataFrame:
    return describe_layers(
        described.select(pl.when(~pl.col("is_argument").fill_null(False)).then("cause_name")).to_series()
    )


def _operands(program: Program) -> pl.DataFrame:
    operands = program.operands
    return table(
        module=program.module[operands.owners],
        name=program.name[positions(operands.owners)],
        position=operands.places,
        operand=program.name[positions(operands.values)],
    )


def _buffers(program: Program) -> pl.DataFrame:
    buffers = describe_buffers(program)
    defining = buffers["instruction"].to_numpy()
    rows = np.unique(defining[defining >= 0])
    described = Instructions(program).names(rows)
    described = described.select(name="instruction", framework_op="op_name").hstack(_layers(described))
    places = np.searchsorted(rows, defining)
    return buffers.hstack(described[positions(np.where(defining >= 0, places, -1))]).with_columns(
        buffer_id="id", shape=program.shapes.text(buffers["shape"].to_numpy())
    )


def _with_files_costs(trace: Trace, instructions: pl.DataFrame) -> pl.DataFrame:
    key = ["hlo_module_id", "name"]
    stated = trace.spans.kinds.filter(cost_source="file").select(*key, *_COSTS, "cost_source").unique(key, keep="first")
    is_modelled = pl.any_horizontal(pl.col(_COSTS).is_not_null())
    return instructions.join(stated, on=key, how="left", suffix="_file", maintain_order="left").with_columns(
        *(pl.coalesce(f"{cost}_file", cost).alias(cost) for cost in _COSTS),
        cost_source=pl.coalesce("cost_source", pl.when(is_modelled).then(pl.lit("model"))),
    )


def _build(describe: Callable[[Program], pl.DataFrame], trace: Trace, _: Request) -> Iterator[pl.DataFrame]:
    if (rows := trace.modules.read(describe)) is not None:
        rows = _with_files_costs(trace, rows) if describe is _instructions else rows
        yield from (rows[batch] for batch in batch_slices(rows.height))


DESCRIPTIONS = {"hlo_instructions": _instructions, "hlo_operands": _operands, "hlo_buffers": _buffers}
BUILDERS: dict[str, Builder] = {name: partial(_build, describe) for name, describe in DESCRIPTIONS.items()}
