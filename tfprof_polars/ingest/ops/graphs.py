"""Gives the kernels of a CUDA or HIP graph, which all bear the tag of its launch, their own instructions."""

import polars as pl

_LAUNCH = r"^command_buffer([_.]\d+)*$"


def with_own_instructions(ops: pl.DataFrame, origins: pl.DataFrame) -> pl.DataFrame:
    """A kernel that no instruction of its module accounts for is left with its own name."""
    is_node = pl.col("kernel").is_not_null() & pl.col("instruction").str.contains(_LAUNCH)
    ops = ops.with_columns(is_graph_node=is_node.fill_null(False))
    if not ops["is_graph_node"].any():
        return ops
    generated = origins.select(
        "hlo_module_id", own="instruction", kernel=pl.col("instruction").str.replace_all(r"[.-]", "_")
    ).unique(["hlo_module_id", "kernel"], keep="none")
    return (
        ops.join(generated, on=["hlo_module_id", "kernel"], how="left", maintain_order="left")
        .with_columns(
            instruction=pl.when(is_node).then("own").otherwise("instruction"),
            provenance=pl.when(is_node).then(None).otherwise("provenance"),
        )
        .drop("own")
    )
