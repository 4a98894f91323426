"""The bytes that one execution of each instruction reads and writes. Unknown is NaN.

As a rule these are its operands and its result. But a slice reads only what it returns, an update in place touches
only what it replaces, and a fusion moves only what crosses its edge.
"""

import numpy as np

from tfprof_polars.columns.arrays import Array
from tfprof_polars.formats.hlo.lists import follow, measure
from tfprof_polars.formats.hlo.program import Program
from tfprof_polars.ingest.backends.xla import CONTROL_FLOW
from tfprof_polars.ingest.hlo import opcodes

_MOST_VIEWS = 3  # Of bitcasts and tuples in a row.


def count_bytes(program: Program) -> Array:
    size = program.shapes.bytes[program.shape]
    written = _written(program, size)
    read = _read(program, size, written)
    moved = program.operands.total(read) + written
    fusions = np.flatnonzero(program.has_opcode(["fusion"]) & (program.callee >= 0))
    bodies, is_parameter = program.callee[fusions], program.has_opcode(["parameter"])
    taken = np.where(is_parameter, _needed(program, size, read), 0)
    root = program.root[bodies]
    moved[fusions] = np.bincount(program.computation, taken, len(program.computations))[bodies] + np.where(
        root >= 0, measure(written, root), size[fusions]
    )
    moved[program.has_opcode(opcodes.FREE)] = 0
    moved[program.has_opcode([*CONTROL_FLOW, *opcodes.HALVES])] = np.nan
    return moved


def _written(program: Program, size: Array) -> Array:
    operands, shapes, written = program.operands, program.shapes, size.copy()
    rows = program.rows_with(["dynamic-update-slice"])
    written[rows] = measure(size, operands.at(rows, 1))
    rows = program.rows_with(["scatter"])
    written[rows] = measure(size, operands.at(rows, operands.counts[rows] - 1))
    if len(rows := program.rows_with(["custom-call"])):
        # A library returns its scratch space last.
        is_library = program.texts(28, rows).str.contains(opcodes.LIBRARY_CALL).fill_null(False).to_numpy()
        rows = rows[is_library & (shapes.members.counts[program.shape[rows]] > 1)]
        results = program.shape[rows]
        written[rows] -= shapes.bytes[shapes.members.at(results, shapes.members.counts[results] - 1)]
    views = program.rows_with(["bitcast", "tuple"])
    for _ in range(_MOST_VIEWS):
        written[views] = operands.total(measure(written, operands.values))[views]
    return written


def _read(program: Program, size: Array, written: Array) -> Array:
    """For each operand of each instruction, the bytes of it that are read."""
    operands = program.operands
    users, read, is_first = operands.owners, measure(size, operands.values), operands.places == 0
    read = np.where(is_first & program.has_opcode([*opcodes.SLICES, "scatter"])[users], written[users], read)
    read[is_first & program.has_opcode(["dynamic-update-slice"])[users]] = 0
    is_view = program.has_opcode(["bitcast", "get-tuple-element"])[users]
    is_view &= follow(program.root, program.computation[users]) != users
    for _ in range(_MOST_VIEWS):
        read[is_view] = _needed(program, size, read)[users[is_view]]
    return read


def _needed(program: Program, size: Array, read: Array) -> Array:
    """The part of each result that its users read. What two of them read is fetched once."""
    return np.minimum(np.bincount(program.operands.values + 1, read, len(program) + 1)[1:], size)
