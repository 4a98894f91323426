"""Which kinds of event are ops, and each one's identity, on every backend."""

from collections.abc import Callable

import polars as pl

from tfprof_polars.ingest import categories
from tfprof_polars.ingest.annotations import without_annotation
from tfprof_polars.ingest.gpu_kernels import launch_columns
from tfprof_polars.ingest.hlo_origins import unsigned_text
from tfprof_polars.ingest.kinds import meta, named, stat
from tfprof_polars.ingest.layout import on
from tfprof_polars.ingest.op_names import parse_op_names, scope_of
from tfprof_polars.ingest.roles import Role
from tfprof_polars.ingest.vocabulary import HostEvent, Stat
from tfprof_polars.schema import STEP_CATEGORIES, TABLES, conform

DESCRIPTIVE = [
    *("side", "device", "hlo_module", "hlo_module_id", "name", "op_type", "hlo_category", "framework_op", "scope"),
    *("source_file", "source_line", "category", "kernel", "grid", "block", "registers", "shared_bytes"),
    *("occupancy_percent", "uses_tensor_cores", "copied_bytes"),
]
_COLUMNS = pl.Schema(
    {name: TABLES["ops"].dtypes[name] for name in (*DESCRIPTIVE, "flops", "bytes_accessed", "is_eager")}
    | {"kind": pl.UInt32(), "instruction": pl.String(), "provenance": pl.String()}
)
_FUNCTION_CALL = r"^(__inference_|__wrapped_|__forward_|XlaModule$)"  # A type that names a whole function.
_UNNAMED = "(unnamed)"


def describe_ops(
    kinds: pl.DataFrame, modules: pl.DataFrame, read_origins: Callable[[pl.DataFrame], pl.DataFrame]
) -> pl.DataFrame:
    """A row for each kind, with the columns of `ops` that it fixes. `side` is NULL where it is no op.

    `activity` is the place in STEP_CATEGORIES of any kind, op or not; -1 if its time counts for nothing.
    """
    kinds = kinds.with_row_index("kind")
    backends = {_host_ops: Role.HOST, _cpu_xla_ops: Role.HOST, _gpu_ops: Role.GPU, _tpu_ops: Role.TPU_OPS}
    roles = set(kinds["role"].unique())
    parts = [conform(describe(kinds), _COLUMNS) for describe, role in backends.items() if role in roles]
    ops = pl.concat([_COLUMNS.to_frame(), *parts]).unique("kind", keep="last")
    ops = _with_origins(ops, modules, read_origins)
    ops = kinds.select("kind").join(ops, on="kind", how="left", maintain_order="left")
    on_host = kinds.select(pl.when(on(Role.HOST)).then(categories.host_category(has_gpu=Role.GPU in roles))).to_series()
    category = pl.coalesce("category", on_host)
    return ops.with_columns(
        category=category.fill_null("host_compute"),
        activity=category.replace_strict(STEP_CATEGORIES, range(len(STEP_CATEGORIES)), default=-1).cast(pl.Int32),
    )


def _host_ops(kinds: pl.DataFrame) -> pl.DataFrame:
    is_named = pl.col("op_category").is_not_null()
    is_eager = named(HostEvent.EAGER_EXECUTE) & (stat(Stat.IS_FUNC) == 0) & stat(Stat.EAGER_OP).is_not_null()
    is_stage = stat("_ipl_stage_id").is_not_null() & stat("_ipl_stage_cat").is_not_null()
    is_tagged = stat(Stat.TF_OP).is_not_null() & ~pl.col("is_internal")
    candidates = kinds.filter(on(Role.HOST), stat(Stat.HLO_OP).is_null(), is_named | is_eager | is_stage | is_tagged)
    staged = pl.when(is_stage).then(pl.format("{} (stage {})", "name", stat("_ipl_stage_id")))
    name = pl.coalesce(staged, pl.when(is_named).then("named_op"), pl.when(is_eager).then(stat(Stat.EAGER_OP)))
    op_type = pl.coalesce(pl.when(is_stage).then(stat("_ipl_stage_cat")), "named_type", stat(Stat.EAGER_OP))
    return candidates.select(
        "kind",
        side=pl.lit("host"),
        device=pl.lit("host"),
        framework_op=name,
        op_type=op_type,
        provenance=pl.when(name.is_null()).then(stat(Stat.TF_OP)),
        is_eager=pl.when(is_eager).then(True).otherwise(stat(Stat.IS_EAGER) != 0),
        flops=stat(Stat.FLOPS),
        bytes_accessed=stat(Stat.BYTES_ACCESSED),
    ).filter(~pl.coalesce("op_type", "provenance").str.strip_suffix(":").str.contains(_FUNCTION_CALL))


def _cpu_xla_ops(kinds: pl.DataFrame) -> pl.DataFrame:
    """Host events with `hlo_op`, except those that only launch the instruction on an accelerator."""
    is_cpu = on(Role.HOST) & stat(Stat.HLO_OP).is_not_null()
    accelerated = kinds.filter(on(Role.GPU)).select(_program()).to_series()
    if kinds["device"].str.contains("^[GT]PU").any():
        is_cpu &= stat(Stat.DEVICE_ORDINAL).is_not_null() & ~_program().is_in(accelerated.unique().to_list())
    return kinds.filter(is_cpu).select(
        *_xla_columns(), device=pl.format("CPU:{}", stat(Stat.DEVICE_ORDINAL).fill_null(0))
    )


def _gpu_ops(kinds: pl.DataFrame) -> pl.DataFrame:
    kernel = pl.col("name").replace("", None).fill_null(_UNNAMED)
    tagged = without_annotation(pl.coalesce(stat(Stat.TF_OP), stat(Stat.LEVEL_0))).replace(["", "XlaModule:"], None)
    jax_name = pl.when(stat(Stat.HLO_OP).is_not_null() & stat("name").str.contains("/")).then(stat("name") + ":")
    on_gpus = kinds.filter(on(Role.GPU))
    return on_gpus.select(
        *_xla_columns(),
        *launch_columns(on_gpus),
        "device",
        kernel=kernel,
        provenance=pl.coalesce(jax_name, tagged),
        category=categories.gpu_category(kernel),
        is_eager=stat(Stat.IS_EAGER) != 0,
    )


def _tpu_ops(kinds: pl.DataFrame) -> pl.DataFrame:
    def cost(name: Stat) -> pl.Expr:
        """A custom call adds its own count to that of its metadata."""
        is_added = (meta(Stat.HLO_CATEGORY) == "custom-call") & stat(name).is_not_null()
        return pl.when(is_added).then(meta(name).fill_null(0) + stat(name)).otherwise(meta(name))

    short_name = pl.col("name").str.replace(r"(?s) = .*", "").str.strip_prefix("%").replace("", None)
    return kinds.filter(on(Role.TPU_OPS)).select(
        "kind",
        "device",
        side=pl.lit("device"),
        instruction=pl.coalesce("display_name", short_name, pl.lit(_UNNAMED)),
        hlo_module_id=unsigned_text(meta(Stat.PROGRAM_ID)),
        hlo_module=unsigned_text(meta(Stat.PROGRAM_ID)).replace_strict(_tpu_module_names(kinds), default=None),
        hlo_category=meta(Stat.HLO_CATEGORY),
        provenance=meta(Stat.TF_OP),
        source_file=meta(Stat.SOURCE).str.replace(r":\d+$", ""),
        source_line=meta(Stat.SOURCE).str.extract(r":(\d+)$").cast(pl.Int64, strict=False),
        flops=cost(Stat.FLOPS),
        bytes_accessed=cost(Stat.BYTES_ACCESSED),
    )


def _tpu_module_names(kinds: pl.DataFrame) -> dict[str, str]:
    parts = kinds.filter(on(Role.TPU_MODULES))["name"].str.extract_groups(r"^(.*)\((\d+)\)$").struct.unnest()
    return {program: module for module, program in parts.drop_nulls().iter_rows()}


def _program() -> pl.Expr:
    return pl.concat_str(stat(Stat.HLO_MODULE).fill_null(""), stat(Stat.PROGRAM_ID).fill_null(0), separator="/")


def _xla_columns() -> list[pl.Expr]:
    return [
        pl.col("kind"),
        pl.lit("device").alias("side"),
        stat(Stat.HLO_OP).str.replace(r"^.*::", "").alias("instruction"),
        stat(Stat.HLO_MODULE).alias("hlo_module"),
        unsigned_text(stat(Stat.PROGRAM_ID)).alias("hlo_module_id"),
        stat(Stat.FLOPS).alias("flops"),
        stat(Stat.BYTES_ACCESSED).alias("bytes_accessed"),
    ]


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
    ops = ops.join(origins, on=["hlo_module_id", "instruction"], how="left", suffix="_hlo", maintain_order="left")
    from_hlo = pl.format("{}:{}", "op_name", pl.col("op_type_hlo").fill_null(""))
    is_tpu = pl.col("device").str.starts_with("TPU")
    provenance = pl.coalesce(pl.when(is_tpu).then("provenance"), from_hlo, "provenance")
    parsed = parse_op_names(ops.select(provenance).to_series())
    # An HLO's names need not follow the patterns that tell ops from other events.
    is_free_form = parsed["category"].is_null() & pl.col("op_name").is_not_null()
    framework_op = pl.coalesce("framework_op", pl.when(is_free_form).then("op_name").otherwise(parsed["op"]))
    hlo_category = pl.coalesce("hlo_category", "opcode_category")
    on_device = pl.coalesce(
        pl.col("category").replace("device_compute", None),
        categories.xla_category(hlo_category, pl.col("instruction")),
        pl.lit("device_compute"),
    )
    return ops.with_columns(
        framework_op=framework_op,
        scope=scope_of(framework_op),
        name=pl.coalesce("instruction", framework_op, "kernel"),
        op_type=pl.coalesce(
            "op_type",
            pl.when("is_argument").then(None).otherwise(parsed["op_type"]),
            "op_type_hlo",
            hlo_category,
            categories.copy_type(pl.col("kernel")),
        ),
        hlo_category=hlo_category,
        source_file=pl.coalesce("source_file", "source_file_hlo"),
        source_line=pl.coalesce("source_line", "source_line_hlo"),
        category=pl.when(pl.col("side") == "device").then(on_device),
    ).select(_COLUMNS.names())
