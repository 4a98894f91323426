"""What an op's full name says in the user's own words: its layer, and its pass of training."""

import polars as pl

from tfprof_polars.ingest.timeline.op_names import OP_PATH

# Differentiating a checkpoint or a custom rule starts the path anew: `transpose(jvp(A))/B/jvp(A)/B/checkpoint`.
_RESTART = r"(^|/)transpose\(.*/(jvp\()"
_COMBINED = r"(^|/)\(.*"  # Ops that XLA combined share only the scopes before `(a/dot:b/dot)`.
_UP_TO_LOOP = r"(transpose\()?jvp\(.*?/while/body/"
_TAPE = "(^|/)gradient_tape/"
_COMPILED = r"\b(jit|pjit|pmap|xla_pmap)\([^()]*\)"
_TRANSFORMED = r"\b(jvp|transpose|vmap|remat|checkpoint|shard_map|custom_jvp|custom_vjp)\("
_SCAFFOLDING = (
    *(r"while(_\d+)?/+(body|cond|body_pred)(/+_\d+/+while(_\d+)?)?", r"cond/+branch_\d+_fun", "[^/]*->[^/]*"),
    *("closed_call", "core_call", "checkpoint", "remat2?", "rematted_computation", "shard_map", "pjit"),
    *(r"custom_(jvp|vjp)_call(_jaxpr)?", "gradient_tape", r"(Stateful)?PartitionedCall(_\d+)?"),
)


def describe_layers(framework_ops: pl.Series) -> pl.DataFrame:
    """The `layer` and `phase` of each. Many ops share a path, so each distinct path is read once."""
    path = pl.col("path")
    paths = framework_ops.str.extract(OP_PATH, 0).to_frame("path")
    distinct = paths.drop_nulls().unique().with_columns(layer=_layer(path), phase=_phase(path))
    if distinct["path"].str.contains(_UP_TO_LOOP).any():
        distinct = _with_hoisted_ops(distinct)
    if distinct["path"].str.contains(_TAPE).any():
        distinct = _without_forward_ops(distinct, paths.with_columns(op=framework_ops).drop_nulls().unique())
    return paths.join(distinct, on="path", how="left", maintain_order="left").drop("path")


def _layer(path: pl.Expr) -> pl.Expr:
    plain = path.str.replace(_COMBINED, "${1}").str.replace(_RESTART, "${1}${2}").str.replace_all(_COMPILED, "")
    # A scope's own name may hold parentheses, so only those that no longer pair up are dropped.
    plain = plain.str.replace_all(_TRANSFORMED, "").str.replace_all(r"(\([^()]*\))|\)", "${1}")
    # With slashes doubled, each part has both of its own, and neighbours match in one pass.
    parts = "/" + plain.str.replace_all("/", "//", literal=True)
    kept = parts.str.replace_all(f"/({'|'.join(_SCAFFOLDING)})/", "")
    return kept.str.replace_all("//+", "/").str.strip_chars("/").replace("", None)


def _phase(path: pl.Expr) -> pl.Expr:
    return (
        pl.when(path.str.contains(r"(^|/)rematted_computation/"))
        .then(pl.lit("recompute"))
        .when(path.str.contains(rf"(^|[/(])transpose\(|{_TAPE}"))
        .then(pl.lit("backward"))
        .when(path.str.contains(r"(^|[/(])jvp\("))
        .then(pl.lit("forward"))
    )


def _with_hoisted_ops(paths: pl.DataFrame) -> pl.DataFrame:
    """When JAX moves an op out of a differentiated scan, its path loses the scopes from `jvp(` to the loop."""
    path, layer = pl.col("path"), pl.col("layer")
    in_loops = paths.filter(path.str.contains(_UP_TO_LOOP))
    in_loops = in_loops.filter(_layer(path.str.replace(f"^.*?{_UP_TO_LOOP}", "")).is_not_null())
    whole = in_loops.select("layer", short=_layer(path.str.replace(_UP_TO_LOOP, ""))).unique()
    whole = whole.unique("short", keep="none")
    return paths.with_columns(
        layer=pl.when(pl.col("phase").is_null()).then(layer.replace(whole["short"], whole["layer"])).otherwise(layer)
    )


def _without_forward_ops(paths: pl.DataFrame, ops: pl.DataFrame) -> pl.DataFrame:
    """TensorFlow puts a gradient under its forward op: `gradient_tape/dense/MatMul/MatMul_1` is `dense`'s."""
    op, layer = pl.col("op"), pl.col("layer")
    forward = ops.filter(~op.str.contains(_TAPE)).select(_layer(op + "/")).to_series()
    # The forward op may have been fused away, but `BiasAdd/BiasAddGrad` still shows it.
    repeats = op.str.extract("([^/]*)$").str.starts_with(op.str.extract(r"([A-Z][^/]*?)(_\d+)?/[^/]*$"))
    is_under_op = layer.is_in(forward.implode()) | pl.col("path").is_in(ops.filter(repeats)["path"].implode())
    return paths.with_columns(
        layer=pl.when(is_under_op & pl.col("path").str.contains(_TAPE))
        .then(layer.str.extract("^(.*)/"))
        .otherwise(layer)
    )
