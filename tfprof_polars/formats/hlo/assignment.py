"""XLA's buffer assignment: which results get memory, in which allocations, and in what order they come and go."""

from typing import NamedTuple

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import NONE, Array
from tfprof_polars.columns.series import indices_of, nullable, table
from tfprof_polars.formats.hlo.lists import Directory, Lists, follow, numbers
from tfprof_polars.formats.hlo.program import Program
from tfprof_polars.formats.hlo.shapes import DEEPEST_TUPLE, LARGEST_AMOUNT
from tfprof_polars.formats.wire.messages import Messages, Wire

FREE, SHARE = 1, 2  # Kinds of event. Any other allocates.
_ALLOCATION = {"is_thread_local": 3, "is_parameter": 5, "is_output": 7, "is_constant": 12}


class Assignment(NamedTuple):
    """Buffers are numbered by row."""

    buffers: pl.DataFrame  # module, id, bytes, instruction, shape, memory_space, allocation, and that one's flags
    events: pl.DataFrame  # trace, kind, buffer, shares_with


def read_assignment(program: Program) -> Assignment:
    assignments = program.protos.single(3)
    buffers, modules = assignments.repeated(1)
    ids, sizes, colours = numbers(buffers, 1, 2, 4)
    by_id = Directory(modules, ids)
    instruction, shape = _definitions(program, buffers.single(3), modules)

    allocations, allocation_modules = assignments.repeated(3)
    assigned, owners = allocations.repeated(9)
    allocation = np.full(len(ids) + 1, NONE)
    allocation[by_id.find(allocation_modules[owners], *numbers(assigned, 1))] = owners
    allocation = allocation[:-1]
    *flags, spaces = numbers(allocations, *_ALLOCATION.values(), 8)

    traces, trace_modules = assignments.repeated(4)
    events, trace = traces.repeated(1)
    kind, buffer, partner = numbers(events, 1, 2, 5)
    return Assignment(
        table(
            module=modules,
            id=ids,
            bytes=nullable(sizes, (sizes >= 0) & (sizes <= LARGEST_AMOUNT)),
            instruction=instruction,
            shape=shape,
            memory_space=np.where(allocation >= 0, follow(spaces, allocation), colours),
            allocation=nullable(allocation),
            **{name: follow(flag, allocation, 0) != 0 for name, flag in zip(_ALLOCATION, flags, strict=True)},
        ),
        table(
            trace=trace,
            kind=kind,
            buffer=by_id.find(trace_modules[trace], buffer),
            shares_with=np.where(kind == SHARE, by_id.find(trace_modules[trace], partner), NONE),
        ).filter(pl.col("buffer") >= 0),
    )


def _definitions(program: Program, places: Messages, modules: Array) -> tuple[Array, Array]:
    """The instruction that defines each buffer, which older writers name, and the buffer's part of its shape."""
    known = table(module=program.module, id=program.ids, name=program.name).with_row_index("row")
    wanted = places.read({"name": (2, Wire.TEXT), "id": (4, Wire.INT)}, with_defaults=True).with_columns(module=modules)
    by_name, by_id = (
        indices_of(wanted.join(known.unique(key, keep="first"), on=key, how="left", maintain_order="left")["row"])
        for key in (["module", "name"], ["module", "id"])
    )
    instruction = np.where((wanted["name"] != "").to_numpy(), by_name, by_id)
    shape, path, rows = follow(program.shape, instruction), Lists.read(places, 3), np.arange(len(places))
    for depth in range(min(path.counts.max(initial=0), DEEPEST_TUPLE + 1)):
        shape = np.where(depth < path.counts, program.shapes.members.at(shape, path.at(rows, depth)), shape)
    return instruction, shape
