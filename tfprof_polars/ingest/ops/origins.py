"""What is known of XLA's instructions as ops: from the embedded HLO, else from the text that names their events."""

import numpy as np
import polars as pl

from tfprof_polars.formats.hlo.program import Program
from tfprof_polars.ingest.hlo.instructions import Instructions
from tfprof_polars.ingest.hlo.modules import Modules

_TEXTS = (
    *("hlo_module_id", "instruction", "opcode", "opcode_category", "op_name", "cause_name", "op_type", "source_file"),
    *("shape", "collective_kind"),
)
_ORIGINS = pl.Schema(
    dict.fromkeys(_TEXTS, pl.String())
    | dict.fromkeys(["source_line", "flops", "bytes_accessed", "group_size", "collective_bytes"], pl.Int64())
    | dict.fromkeys(["is_argument", "holds_dot", "is_tensorflow"], pl.Boolean())
)


def read_origins(modules: Modules, ids: pl.Series) -> pl.DataFrame:
    """A row for each instruction of these modules that can run as an op."""
    if (found := modules.read(_describe, ids)) is None:
        return _ORIGINS.to_frame()
    return found.select(_ORIGINS.names()).unique(["hlo_module_id", "instruction"], keep="last")


def printed_shape(name: pl.Expr) -> pl.Expr:
    """The shape, without its layout, in an instruction as XLA prints it: `%dot.1 = f32[8]{0} dot(...)`."""
    shape = name.str.extract(r"^%\S+ = (\(.*?\)|\w+\[[^\]]*\]\S*) [a-z][a-z-]*\(")
    return shape.str.replace_all(r"\{[^}]*\}|/\*[^*]*\*/", "")


def _describe(program: Program) -> pl.DataFrame:
    return Instructions(program).describe(np.flatnonzero(~program.is_fused))
