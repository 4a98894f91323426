"""What the full name of a framework op, `name:Type`, says."""

import polars as pl

from tfprof_polars.columns.row_cache import RowCache
from tfprof_polars.ingest.timeline.vocabulary import OP_EVENTS, HostEvent, OpCategory

OP_PATH = "[^;]*/"  # XLA joins the names of merged ops with semicolons.
_COPY_TYPES = {"htod": "MemcpyHToD", "dtoh": "MemcpyDToH", "dtod": "MemcpyDToD", "htoh": "MemcpyHToH"}


def parse_op_names(full_names: pl.Series) -> pl.DataFrame:
    """The `category`, `op` and `op_type` of each name. A name of no known form is its own `op`, with NULLs."""
    return _parse(full_names.cast(pl.String).to_frame("full"))


@RowCache
def _parse(names: pl.DataFrame) -> pl.DataFrame:
    full, left, right, category = pl.col("full"), pl.col("left"), pl.col("right"), pl.col("category")
    derived_type = pl.when(right == "").then(left).str.split("/").list.last().str.replace(r"_\d+$", "")
    copy = full.str.head(10).str.to_lowercase().str.extract("^memcpy(htod|dtoh|dtod|htoh)")
    is_tensorflow = left.str.contains(r"^[A-Za-z0-9.][A-Za-z0-9_./>-]*$") & right.str.contains(r"^[A-Z_][a-zA-Z0-9_]*$")
    is_framework = category.is_in([OpCategory.TENSORFLOW.value, OpCategory.JAX.value])
    return (
        names.with_columns(full.str.splitn(":", 2).struct.rename_fields(["left", "right"]).struct.unnest())
        .with_columns(type=pl.when(right == "").then(derived_type).otherwise(right), copy=copy)
        .with_columns(
            category=pl.when(right.is_null())
            .then(pl.when(pl.col("copy").is_not_null()).then(pl.lit(OpCategory.MEMCPY.value)))
            .when(left == "Iterator")
            .then(pl.lit(OpCategory.TF_DATA.value))
            .when(is_tensorflow)
            .then(pl.lit(OpCategory.TENSORFLOW.value))
            .when(pl.col("type").str.contains(r"^[a-z_][a-z0-9_]*(\[.*\])?$"))
            .then(pl.lit(OpCategory.JAX.value))
            .when(right == "")
            .then(pl.lit(OpCategory.TENSORFLOW.value))
        )
        .select(
            category,
            op=pl.when(is_framework).then(left).otherwise(full),
            op_type=pl.when(is_framework)
            .then(pl.col("type").str.replace(r"\[.*", ""))
            .when(category == OpCategory.TF_DATA.value)
            .then(pl.lit("Dataset"))
            .when(category == OpCategory.MEMCPY.value)
            .then(pl.col("copy").replace(_COPY_TYPES)),
        )
    )


def find_op_event(name: str) -> HostEvent | None:
    """TF_OP_RUN for the full name of a TensorFlow op, ITERATOR for that of a tf.data iterator."""
    return OP_EVENTS.get(parse_op_names(pl.Series([name]))["category"][0])


def scope_of(framework_op: pl.Expr) -> pl.Expr:
    """The name scopes that the user wrote: `jit(f)/transpose(jvp(probe))/dot_general` lies in `probe`."""
    return (
        framework_op.str.extract(OP_PATH, 0)
        .str.replace_all(r"[^/]*->[^/]*", "")  # An einsum's equation.
        .str.replace_all(r"\b(jit|pjit|pmap|xla_pmap)\([^()]*\)", "")
        .str.replace_all(r"\b(jvp|transpose|vmap|remat|checkpoint|shard_map)\(|\)", "")
        .str.replace_all("//+", "/")
        .str.strip_chars("/")
        .replace("", None)
    )
