"""Which kinds of event are ops, and each one's identity, on every backend."""

import polars as pl

from tfprof_polars.ingest.backends import backends, xla
from tfprof_polars.ingest.backends.collectives import is_collective_primitive, with_collective_kinds
from tfprof_polars.ingest.backends.host import host_category
from tfprof_polars.ingest.hlo.modules import Modules
from tfprof_polars.ingest.hlo.sources import LIBRARY_FILE
from tfprof_polars.ingest.ops.graphs import with_own_instructions
from tfprof_polars.ingest.ops.layers import describe_layers
from tfprof_polars.ingest.ops.origins import printed_shape, read_origins
from tfprof_polars.ingest.timeline.kinds import stat
from tfprof_polars.ingest.timeline.op_names import parse_op_names, scope_of
from tfprof_polars.ingest.timeline.roles import Role, Runs, on
from tfprof_polars.model.categories import STEP_CATEGORIES
from tfprof_polars.model.schema import TABLES, conform

DESCRIPTIVE = [
    *("side", "device", "hlo_module", "hlo_module_id", "name", "op_type", "hlo_category", "framework_op", "scope"),
    *("source_file", "source_line", "category", "kernel", "grid", "block", "registers", "shared_bytes"),
    *("occupancy_percent", "uses_tensor_cores", "copied_bytes"),
    *("layer", "phase", "shape", "cost_source", "collective_kind", "group_size", "collective_bytes"),
]
_COLUMNS = pl.Schema(
    {name: TABLES["ops"].dtypes[name] for name in (*DESCRIPTIVE, "flops", "bytes_accessed", "is_eager")}
    | {"kind": pl.UInt32(), "instruction": pl.String(), "provenance": pl.String()}
    | {"trusts_provenance": pl.Boolean(), "fallback_type": pl.String(), "runs_alone": pl.Boolean()}
)


def describe_ops(kinds: pl.DataFrame, modules: Modules) -> pl.DataFrame:
    """A row for each kind, with the columns of `ops` that it fixes. `side` is NULL where it is no op.

    `activity` is the place in STEP_CATEGORIES of any kind, op or not; -1 if its time counts for nothing.
    """
    kinds = kinds.with_row_index("kind")
    present = {Runs.ON_POOL.value, *kinds["runs"].unique()}  # A pool has no plane of its own.
    parts = [conform(backend.ops(kinds), _COLUMNS) for backend in backends() if backend.runs in present]
    ops = pl.concat(parts).unique("kind", keep="first")
    events = kinds.select(event_name="name", graph_node=stat("cuda_graph_node_id"))[ops["kind"]]
    ops = _with_origins(ops.hstack(events), modules).pipe(_with_layers).pipe(_with_jax_types).pipe(_with_costs)
    ops = kinds.select("kind").join(ops[_COLUMNS.names()], on="kind", how="left", maintain_order="left")
    has_streams = Role.STREAM in kinds["role"]
    on_host = kinds.select(pl.when(on(Role.HOST)).then(host_category(has_streams=has_streams))).to_series()
    category = pl.coalesce("category", on_host)
    return ops.with_columns(
        category=category.fill_null("host_compute"),
        activity=category.replace_strict(STEP_CATEGORIES, range(len(STEP_CATEGORIES)), default=-1).cast(pl.Int32),
    )


def _with_origins(ops: pl.DataFrame, modules: Modules) -> pl.DataFrame:
    """Complete each op from the HLO of its module and from its `provenance`, a framework op's full name."""
    ids, names = modules.table["hlo_module_id"], modules.table["hlo_module"]
    is_sole = names.is_unique()
    id_by_name = pl.col("hlo_module").replace_strict(names.filter(is_sole), ids.filter(is_sole), default=None)
    ops = ops.with_columns(
        hlo_module=pl.coalesce("hlo_module", pl.col("hlo_module_id").replace_strict(ids, names, default=None)),
        hlo_module_id=pl.coalesce("hlo_module_id", id_by_name),
    )
    origins = read_origins(modules, ops["hlo_module_id"].unique())
    ops = with_own_instructions(ops, origins, modules)
    ops = ops.join(origins, on=["hlo_module_id", "instruction"], how="left", suffix="_hlo", maintain_order="left")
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
    return ops.with_columns(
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
    )


def _with_layers(ops: pl.DataFrame) -> pl.DataFrame:
    is_fused_product = pl.col("cause_name") != pl.col("op_name")
    cause = pl.when("is_argument").then(None).when(is_fused_product).then("cause_name").otherwise("framework_op")
    found = describe_layers(ops.select(cause).to_series())
    is_own_source = ~pl.col("source_file").str.contains(LIBRARY_FILE) | pl.col("source_file_hlo").is_null()
    return ops.with_columns(
        *(pl.coalesce(name, found[name]) for name in ("layer", "phase")),
        *(pl.when(is_own_source).then(name).otherwise(f"{name}_hlo") for name in ("source_file", "source_line")),
        shape=pl.coalesce("shape", "shape_hlo", printed_shape(pl.col("event_name"))),
    )


def _with_jax_types(ops: pl.DataFrame) -> pl.DataFrame:
    """XLA's rewrites leave a matrix product or a collective with the name of some op next to it."""
    op_type, is_collective = pl.col("op_type"), pl.col("category") == "collectives"
    is_jax = pl.col("instruction").is_not_null() & ~pl.col("is_tensorflow").fill_null(False)
    is_jax &= ~op_type.str.contains("^[A-Z_]").fill_null(False)
    is_misnamed = is_collective & pl.col("framework_op").is_not_null() & ~is_collective_primitive(op_type)
    ops = ops.with_columns(pl.coalesce("collective_kind", pl.when(is_collective).then("collective_kind_hlo")))
    return with_collective_kinds(ops).with_columns(
        op_type=pl.when(is_jax & is_misnamed)
        .then(pl.coalesce("collective_kind", pl.lit("collective")))
        .when(is_jax & ~is_collective & pl.col("holds_dot"))
        .then(pl.lit("dot_general"))
        .otherwise(op_type),
    )


def _with_costs(ops: pl.DataFrame) -> pl.DataFrame:
    """The file's own counts win over the model's. Of the two halves of a collective, the first has its bytes."""
    costs, is_collective = ("flops", "bytes_accessed"), pl.col("category") == "collectives"
    is_stated, is_modelled = (
        pl.any_horizontal(pl.col(f"{cost}{end}").is_not_null() for cost in costs) for end in ("", "_hlo")
    )
    is_done = pl.format("{} {}", "opcode", "instruction").str.contains(r"-(done|update)([ .]|$)")
    return ops.with_columns(
        *(pl.coalesce(cost, f"{cost}_hlo") for cost in costs),
        cost_source=pl.coalesce(
            "cost_source", pl.when(is_stated).then(pl.lit("file")).when(is_modelled).then(pl.lit("model"))
        ),
        group_size=pl.coalesce("group_size", pl.when(is_collective).then("group_size_hlo")),
        collective_bytes=pl.coalesce(
            "collective_bytes", pl.when(is_collective & ~is_done).then("collective_bytes_hlo")
        ),
    )
