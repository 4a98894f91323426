"""The place in the user's source that made each instruction."""

import numpy as np
import polars as pl

from tfprof_polars.columns.series import positions
from tfprof_polars.formats.hlo.frames import Frames
from tfprof_polars.formats.hlo.lists import follow
from tfprof_polars.formats.hlo.program import Program

LIBRARY_FILE = r"[/\\](site|dist)-packages[/\\]|[/\\]lib[/\\]python3[.\d]*[/\\]|^<(frozen|embedded) |^third_party/py/"
_DEEPEST_STACK = 128


def users_lines(program: Program) -> pl.DataFrame:
    """The `source_file` and `source_line` of the innermost frame outside installed libraries, else of the innermost."""
    frames = Frames(program)
    is_users = (~frames.table["file"].str.contains(LIBRARY_FILE)).fill_null(False).to_numpy()
    nearest = np.where(is_users, np.arange(len(is_users)), frames.caller)
    for _ in range(_DEEPEST_STACK.bit_length()):
        nearest = follow(nearest, nearest)
    users = follow(nearest, frames.of_instruction)
    has_users = follow(is_users, users, False)
    found = frames.table[positions(np.where(has_users, users, frames.of_instruction))]
    is_framed = pl.lit(pl.Series(has_users)) | pl.col("source_file").is_null()
    return program.metadata.select(
        pl.when(is_framed).then(found[part]).otherwise(f"source_{part}").alias(f"source_{part}")
        for part in ("file", "line")
    )


def source_stacks(program: Program) -> pl.Series:
    """A line `file:line function` for each frame, the innermost first."""
    frames = Frames(program)
    place = pl.concat_str("file", "line", separator=":", ignore_nulls=True)
    lines = frames.table.select(pl.concat_str(place, "function", separator=" ", ignore_nulls=True)).to_series()
    innermost, of_instruction = np.unique(frames.of_instruction, return_inverse=True)
    levels = [innermost]
    while len(levels) < _DEEPEST_STACK and ((callers := follow(frames.caller, levels[-1])) >= 0).any():
        levels.append(callers)
    columns = pl.DataFrame([lines[positions(level)].alias(str(depth)) for depth, level in enumerate(levels)])
    stacks = columns.select(pl.concat_str(pl.all(), separator="\n", ignore_nulls=True).replace("", None)).to_series()
    own = pl.concat_str("source_file", "source_line", separator=":")
    return program.metadata.select(pl.coalesce(stacks[of_instruction], own)).to_series()
