"""Which kinds of event are ops, and each one's identity, on every backend."""

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import NONE, unset, where
from tfprof_polars.columns.row_cache import RowCache
from tfprof_polars.columns.series import first_alike, is_set, positions, rows_at, table
from tfprof_polars.ingest.backends import backends, xla
from tfprof_polars.ingest.backends.collectives import is_collective_primitive, with_collective_kinds
from tfprof_polars.ingest.hlo.instructions import Instructions
from tfprof_polars.ingest.hlo.modules import Modules
from tfprof_polars.ingest.hlo.sources import LIBRARY_FILE
from tfprof_polars.ingest.ops.graphs import with_own_instructions
from tfprof_polars.ingest.ops.layers import describe_layers
from tfprof_polars.ingest.timeline.op_names import parse_op_names, scope_of
from tfprof_polars.ingest.timeline.roles import Runs
from tfprof_polars.model.schema import TABLES, conform

DESCRIPTIVE = [
    *("side", "device", "hlo_module", "hlo_module_id", "name", "op_type", "hlo_category", "framework_op", "scope"),
    *("source_file", "source_line", "category", "kernel", "grid", "block", "registers", "shared_bytes"),
    *("occupancy_percent", "uses_tensor_cores", "copied_bytes"),
    *("layer", "phase", "shape", "cost_source", "collective_kind", "group_size", "collective_bytes"),
    "input_shapes",
]
_COLUMNS = pl.Schema(
    {name: TABLES["ops"].dtypes[name] for name in (*DESCRIPTIVE, "flops", "bytes_accessed", "is_eager")}
    | {"kind": pl.UInt32(), "instruction": pl.String(), "provenance": pl.String()}
    | {"trusts_provenance": pl.Boolean(), "fallback_type": pl.String(), "runs_alone": pl.Boolean()}
    | {"operand_type": pl.String()}  # That of a product's operands, such as `bf16`.
    | {"cause": pl.String(), "holds_exp": pl.Boolean()}  # For its class.
)
_TEXTS = (
    *("hlo_module_id", "instruction", "opcode", "opcode_category", "op_name", "cause_name", "op_type", "source_file"),
    *("shape", "collective_kind", "operand_type", "input_shapes"),
)
_OF_HLO = pl.Schema(
    dict.fromkeys(_TEXTS, pl.String())
    | dict.fromkeys(["source_line", "flops", "bytes_accessed", "group_size", "collective_bytes"], pl.Int64())
    | dict.fromkeys(["is_argument", "holds_dot", "holds_exp", "is_tensorflow"], pl.Boolean())
)
_NO_HLO = _OF_HLO.to_frame()
_KEY = ["hlo_module_id", "instruction"]
# What the HLO says goes beside what the backend says, and so needs another name.
_BESIDE = {name: f"{name}_hlo" if name in _COLUMNS else name for name in _OF_HLO if name not in _KEY}
_IS_COLLECTIVE = pl.col("category") == "collectives"


def describe_ops(kinds: pl.DataFrame, modules: Modules) -> pl.DataFrame:
    """A row for each kind, with the columns of `ops` that it fixes. `side` is NULL where it is no op."""
    kinds = kinds.with_row_index("kind")
    with_planes = kinds["backend"].unique().to_list()
    found = [
        one.ops(kinds) for one in backends() if one.name in with_planes or one.runs in (Runs.ON_HOST, Runs.ON_POOL)
    ]
    ops = pl.concat([conform(one, _COLUMNS) for one in found if one.height] or [conform(found[0], _COLUMNS)])
    ops = rows_at(ops, np.unique(ops["kind"].to_numpy(), return_index=True)[1])  # The first backend to claim it has it.
    events = table(event_name=kinds["name"], graph_node=kinds["stat.cuda_graph_node_id"])[ops["kind"]]
    ops = _with_names(_with_hlo(ops.hstack(events), modules))
    layer, phase = describe_layers(ops["cause"])
    ops = with_collective_kinds(ops.hstack(table(layer_named=layer, phase_named=phase)).with_columns(**_FROM_HLO))
    if ops["instruction"].count():
        ops = ops.with_columns(op_type=_JAX_TYPE)
    row = unset(kinds.height)
    row[ops["kind"].to_numpy()] = np.arange(ops.height)
    return rows_at(ops[_COLUMNS.names()], row)


def _with_hlo(ops: pl.DataFrame, modules: Modules) -> pl.DataFrame:
    """Beside each op, what the HLO of its module says of it."""
    hlo = _NO_HLO
    if modules.table.height:
        ops = _with_modules(ops, modules.table)
        if (found := modules.read(_unfused, ops["hlo_module_id"])) is not None:
            hlo = found[_OF_HLO.names()]
    ops = with_own_instructions(ops, hlo, modules)
    row = unset(ops.height)
    if hlo.height:  # Of instructions with one name, the last counts.
        first = first_alike(hlo[_KEY][positions(np.arange(hlo.height)[::-1])].vstack(ops[_KEY]))[hlo.height :]
        row = np.where((first < hlo.height) & is_set(ops["instruction"]), hlo.height - 1 - first, NONE)
    beside = rows_at(hlo[[*_BESIDE]], row)
    beside.columns = [*_BESIDE.values()]
    return ops.hstack(beside)


def _unfused(instructions: Instructions) -> pl.DataFrame:
    """The instructions that can run as ops."""
    return rows_at(instructions.table, where(~instructions.program.is_fused))


def _with_modules(ops: pl.DataFrame, modules: pl.DataFrame) -> pl.DataFrame:
    """An event may give only its module's name, or only its id."""
    ids, names = modules["hlo_module_id"], modules["hlo_module"]
    if (is_set(ops["hlo_module"]) == is_set(ops["hlo_module_id"])).all():
        return ops
    is_sole = names.is_unique()
    id_by_name = pl.col("hlo_module").replace_strict(names.filter(is_sole), ids.filter(is_sole), default=None)
    return ops.with_columns(
        hlo_module=pl.coalesce("hlo_module", pl.col("hlo_module_id").replace_strict(ids, names, default=None)),
        hlo_module_id=pl.coalesce("hlo_module_id", id_by_name),
    )


def _with_names(ops: pl.DataFrame) -> pl.DataFrame:
    """Name each op from the HLO and from its `provenance`, a framework op's full name."""
    named = _name_ops(ops[_NAME_INPUTS])
    return ops[[name for name in ops.columns if name not in named.columns]].hstack(named)


_NAME_INPUTS = [
    *("side", "instruction", "kernel", "provenance", "trusts_provenance", "framework_op", "scope", "category"),
    *("op_type", "fallback_type", "hlo_category", "op_name", "cause_name", "op_type_hlo", "opcode", "opcode_category"),
    *("collective_kind_hlo", "is_argument"),
]


@RowCache
def _name_ops(ops: pl.DataFrame) -> pl.DataFrame:
    """Also the `cause`, the full name that tells its layer."""
    from_hlo = pl.format("{}:{}", "op_name", pl.col("op_type_hlo").fill_null(""))
    provenance = pl.coalesce(pl.when("trusts_provenance").then("provenance"), from_hlo, "provenance")
    parsed = parse_op_names(ops.select(provenance).to_series())
    # An HLO's names need not follow the patterns that tell ops from other events.
    is_free_form = parsed["category"].is_null() & pl.col("op_name").is_not_null()
    framework_op = pl.coalesce("framework_op", pl.when(is_free_form).then("op_name").otherwise(parsed["op"]))
    hlo_category = pl.coalesce("hlo_category", "opcode_category")
    # A fusion may carry a collective on beside its own work, so holding one does not make it one.
    wraps_collective = pl.col("collective_kind_hlo").is_not_null() & (pl.col("opcode") != "fusion")
    on_device = pl.when(wraps_collective).then(pl.lit("collectives")).otherwise(xla.device_category(hlo_category))
    is_fused_product = pl.col("cause_name") != pl.col("op_name")
    return ops.select(
        framework_op=framework_op,
        scope=pl.coalesce("scope", scope_of(framework_op)),
        name=pl.coalesce("instruction", framework_op, "kernel"),
        op_type=pl.coalesce(
            "op_type",
            pl.when("is_argument").then(None).otherwise(parsed["op_type"]),
            "op_type_hlo",
            hlo_category,
            "fallback_type",
        ),
        hlo_category=hlo_category,
        category=pl.when(pl.col("side") == "device").then(on_device),
        cause=pl.when("is_argument").then(None).when(is_fused_product).then("cause_name").otherwise(framework_op),
    )


def _place_columns() -> dict[str, pl.Expr]:
    is_own_source = pl.col("source_file_hlo").is_null() | ~pl.col("source_file").str.contains(LIBRARY_FILE)
    # As XLA prints an instruction, `%dot.1 = f32[8]{0} dot(...)`.
    printed = pl.col("event_name").str.extract(r"^%[^ ]+ = (\(.*?\)|[a-zA-Z0-9_]+\[[^\]]*\][^ ]*) [a-z][a-z-]*\(")
    return {
        **{name: pl.coalesce(name, f"{name}_named") for name in ("layer", "phase")},
        **{name: pl.when(is_own_source).then(name).otherwise(f"{name}_hlo") for name in ("source_file", "source_line")},
        "holds_exp": pl.coalesce("holds_exp_hlo", pl.col("op_type") == "exp"),
        "input_shapes": pl.coalesce("input_shapes", "input_shapes_hlo"),
        "shape": pl.coalesce("shape", "shape_hlo", printed.str.replace_all(r"\{[^}]*\}|/\*[^*]*\*/", "")),
    }


def _cost_columns() -> dict[str, pl.Expr]:
    """The file's own counts win over the model's. Of the two halves of a collective, the first has its bytes."""
    costs = ("flops", "bytes_accessed")
    is_stated, is_modelled = (
        pl.any_horizontal(pl.col(f"{cost}{end}").is_not_null() for cost in costs) for end in ("", "_hlo")
    )
    is_later = xla.half_of(pl.col("opcode"), pl.col("instruction")).eq_missing(xla.DONE) | (
        pl.col("opcode") == "async-update"
    )
    source = pl.when(is_stated).then(pl.lit("file")).when(is_modelled).then(pl.lit("model"))
    return {
        **{cost: pl.coalesce(cost, f"{cost}_hlo") for cost in costs},
        "operand_type": pl.coalesce("operand_type", "operand_type_hlo"),
        "cost_source": pl.coalesce("cost_source", source),
        "collective_kind": pl.coalesce("collective_kind", pl.when(_IS_COLLECTIVE).then("collective_kind_hlo")),
        "group_size": pl.coalesce("group_size", pl.when(_IS_COLLECTIVE).then("group_size_hlo")),
        "collective_bytes": pl.coalesce(
            "collective_bytes", pl.when(_IS_COLLECTIVE & ~is_later).then("collective_bytes_hlo")
        ),
    }


def _jax_type() -> pl.Expr:
    """XLA's rewrites leave a matrix product or a collective with the name of some op next to it."""
    op_type = pl.col("op_type")
    is_jax = pl.col("instruction").is_not_null() & ~pl.col("is_tensorflow").fill_null(False)
    is_jax &= ~op_type.str.contains("^[A-Z_]").fill_null(False)
    is_misnamed = _IS_COLLECTIVE & pl.col("framework_op").is_not_null() & ~is_collective_primitive(op_type)
    return (
        pl.when(is_jax & is_misnamed)
        .then(pl.coalesce("collective_kind", pl.lit("collective")))
        .when(is_jax & ~_IS_COLLECTIVE & pl.col("holds_dot"))
        .then(pl.lit("dot_general"))
        .otherwise(op_type)
    )


_FROM_HLO, _JAX_TYPE = _place_columns() | _cost_columns(), _jax_type()
