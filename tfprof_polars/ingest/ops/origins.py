"""Where in the user's program each XLA instruction came from, by the HLO modules embedded in a profile."""

import numpy as np
import polars as pl

from tfprof_polars.formats.hlo import read_instructions
from tfprof_polars.formats.recording import Recording
from tfprof_polars.ingest.backends.xla import unsigned_text
from tfprof_polars.ingest.timeline.vocabulary import Stat, todays_stat_name

ORIGINS = pl.Schema(
    {
        "hlo_module_id": pl.String,
        "instruction": pl.String,
        "opcode_category": pl.String,
        "op_name": pl.String,
        "op_type": pl.String,
        "is_argument": pl.Boolean,
        "source_file": pl.String,
        "source_line": pl.Int64,
    }
)
_ORIGIN = ["op_name", "op_type", "source_file", "source_line"]
_FUSION_DEPTH = 3  # A fusion inside a fusion, and an asynchronous wrapper around both.
_FORMATTING = ["copy", "reshape", "transpose"]
_ELEMENTWISE = [
    *("abs", "add", "and", "atan2", "cbrt", "ceil", "clamp", "compare", "convert", "cosine", "divide", "erf"),
    *("exponential", "exponential-minus-one", "floor", "is-finite", "log", "log-plus-one", "logistic", "maximum"),
    *("minimum", "multiply", "negate", "not", "or", "power", "remainder", "round-nearest-afz", "round-nearest-even"),
    *("rsqrt", "select", "shift-left", "shift-right-arithmetic", "shift-right-logical", "sign", "sine", "sqrt"),
    *("subtract", "tan", "tanh", "xor"),
]


def describe_modules(recording: Recording, type_stats: pl.DataFrame) -> pl.DataFrame:
    """The `hlo_module` and `hlo_module_id` of each embedded module, and its `row` in `type_stats`."""
    name = pl.col("name")
    payloads = type_stats.with_row_index("row").filter(todays_stat_name(name) == Stat.HLO_PROTO.value)
    ids = type_stats.filter(name=Stat.PROGRAM_ID.value).unique("owner", keep="last")
    return (
        payloads.select("row", "owner")
        .hstack(recording.event_types.select("name", "key")[payloads["owner"]])
        .join(ids.select("owner", "int_value"), on="owner", how="left", maintain_order="left")
        .select(
            "row",
            hlo_module=name.str.replace(r"\(\d+\)$", ""),
            hlo_module_id=pl.coalesce(
                unsigned_text(pl.col("int_value")), name.str.extract(r"\((\d+)\)$"), unsigned_text(pl.col("key"))
            ),
        )
        .unique("hlo_module_id", keep="first", maintain_order=True)
    )


def read_origins(recording: Recording, modules: pl.DataFrame) -> pl.DataFrame:
    if not modules.height:
        return ORIGINS.to_frame()
    instructions = read_instructions(recording.event_type_payloads(modules["row"].to_numpy().astype(np.int64)))
    opcode = pl.col("opcode")
    instructions = instructions.with_columns(
        weight=pl.when(opcode.is_in(["dot", "convolution"])).then(2).otherwise(pl.col("is_root").cast(pl.Int32)),
        callee=pl.when(opcode.is_in(["fusion", "call", "async-start"])).then("callee"),
    )
    # JAX names a copy or transpose of an argument after the argument, which is no type of op.
    arguments = instructions.filter(opcode == "parameter", ~pl.col("op_name").str.contains("/"))["op_name"].unique()
    for _ in range(_FUSION_DEPTH):
        if not instructions.select((pl.col("op_name").is_null() & pl.col("callee").is_not_null()).any()).item():
            break
        instructions = _inherit_from_bodies(instructions)
    return (
        instructions.with_columns(
            hlo_module_id=modules["hlo_module_id"].gather(instructions["module"]),
            instruction="name",
            is_argument=pl.col("op_name").is_in(arguments.implode()) & pl.col("op_type").is_null(),
            opcode_category=pl.when(opcode == "fusion")
            .then(pl.col("fusion_kind").fill_null("").str.strip_prefix("k").str.to_lowercase() + " fusion")
            .when(opcode.is_in(_FORMATTING))
            .then(pl.lit("data formatting"))
            .when(opcode.is_in(_ELEMENTWISE))
            .then(pl.lit("non-fusion elementwise"))
            .otherwise(opcode),
        )
        .select(ORIGINS.names())
        .unique(["hlo_module_id", "instruction"], keep="last")
    )


def _inherit_from_bodies(instructions: pl.DataFrame) -> pl.DataFrame:
    """Name a nameless fusion after the heaviest named instruction of its body: a matrix product, else the root."""
    bodies = (
        instructions.filter(pl.col("op_name").is_not_null(), pl.col("opcode") != "parameter")
        .sort("weight", maintain_order=True)
        .unique(["module", "computation"], keep="last")
        .select("module", *_ORIGIN, callee="computation")
    )
    is_nameless = pl.col("op_name").is_null()
    return (
        instructions.join(bodies, on=["module", "callee"], how="left", suffix="_body", maintain_order="left")
        .with_columns(pl.when(is_nameless).then(f"{name}_body").otherwise(name).alias(name) for name in _ORIGIN)
        .select(instructions.columns)
    )
