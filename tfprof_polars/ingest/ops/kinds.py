"""Which kinds of event are ops, and each one's identity, on every backend."""

from collections.abc import Callable

import polars as pl

from tfprof_polars.ingest.backends import backends, xla
from tfprof_polars.ingest.backends.host import host_category
from tfprof_polars.ingest.ops.graphs import with_own_instructions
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
    | {"trusts_provenance": pl.Boolean(), "fallback_type": pl.String(), "is_graph_node": pl.Boolean()}
)


def describe_ops(
    kinds: pl.DataFrame, modules: pl.DataFrame, read_origins: Callable[[pl.DataFrame], pl.DataFrame]
) -> pl.DataFrame:
    """A row for each kind, with the columns of `ops` that it fixes. `side` is NULL where it is no op.

    `activity` is the place in STEP_CATEGORIES of any kind, op or not; -1 if its time counts for nothing.
    """
    kinds = kinds.with_row_index("kind")
    present = {Runs.ON_POOL.value, *kinds["runs"].unique()}  # A pool has no plane of its own.
    parts = [conform(backend.ops(kinds), _COLUMNS) for backend in backends() if backend.runs in present]
    ops = pl.concat(parts).unique("kind", keep="first")
    ops = _with_origins(ops, modules, read_origins)
    ops = kinds.select("kind").join(ops, on="kind", how="left", maintain_order="left")
    has_streams = Role.STREAM in kinds["role"]
    on_host = kinds.select(pl.when(on(Role.HOST)).then(host_category(has_streams=has_streams))).to_series()
    category = pl.coalesce("category", on_host)
    return ops.with_columns(
        category=category.fill_null("host_compute"),
        activity=category.replace_strict(STEP_CATEGORIES, range(len(STEP_CATEGORIES)), default=-1).cast(pl.Int32),
    )


def _with_origins(
    ops: pl.DataFrame, modules: pl.DataFrame, read_origins: Callable[[pl.DataFrame], pl.DataFrame]
) -> pl.DataFrame:
    """Complete each op from the HLO of its module and from its `provenance`, a framework op's full name."""
    ids, names = modules["hlo_module_id"], modules["hlo_module"]
    is_sole = names.is_unique()
    id_by_name = pl.col("hlo_module").replace_strict(names.filter(is_sole), ids.filter(is_sole), default=None)
    ops = ops.with_columns(
        hlo_module=pl.coalesce("hlo_module", pl.col("hlo_module_id").replace_strict(ids, names, default=None)),
        hlo_module_id=pl.coalesce("hlo_module_id", id_by_name),
    )
    origins = read_origins(modules.join(ops, on="hlo_module_id", how="semi", maintain_order="left"))
    ops = with_own_instructions(ops, origins)
    ops = ops.join(origins, on=["hlo_module_id", "instruction"], how="left", suffix="_hlo", maintain_order="left")
    from_hlo = pl.format("{}:{}", "op_name", pl.col("op_type_hlo").fill_null(""))
    provenance = pl.coalesce(pl.when("trusts_provenance").then("provenance"), from_hlo, "provenance")
    parsed = parse_op_names(ops.select(provenance).to_series())
    # An HLO's names need not follow the patterns that tell ops from other events.
    is_free_form = parsed["category"].is_null() & pl.col("op_name").is_not_null()
    framework_op = pl.coalesce("framework_op", pl.when(is_free_form).then("op_name").otherwise(parsed["op"]))
    hlo_category = pl.coalesce("hlo_category", "opcode_category")
    on_device = pl.coalesce("category", xla.instruction_category(hlo_category, pl.col("instruction")))
    return ops.with_columns(
        framework_op=framework_op,
        scope=scope_of(framework_op),
        name=pl.coalesce("instruction", framework_op, "kernel"),
        op_type=pl.coalesce(
            "op_type",
            pl.when("is_argument").then(None).otherwise(parsed["op_type"]),
            "op_type_hlo",
            hlo_category,
            "fallback_type",
        ),
        hlo_category=hlo_category,
        source_file=pl.coalesce("source_file", "source_file_hlo"),
        source_line=pl.coalesce("source_line", "source_line_hlo"),
        category=pl.when(pl.col("side") == "device").then(on_device),
    ).select(_COLUMNS.names())
