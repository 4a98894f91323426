"""All that is known of one op: its times, its distance from the roofline, its kernels and its instruction."""

import difflib
from dataclasses import dataclass
from typing import Any

import polars as pl

from tfprof_polars.engine.engine import Engine
from tfprof_polars.errors import LeftOutError, QueryError

READS = ("op_metrics", "roofline", "devices")

_SUGGESTIONS = 3
_MOST_COMPARED = 5000  # Of the costliest ops. Comparing names is slow.
_OPS = """
    SELECT
        run, side, hlo_module, hlo_module_id, name, op_type, origin, framework_op, occurrences, self_time_ps,
        100 * self_time_ps / nullif(sum(self_time_ps) OVER (PARTITION BY run, side), 0) AS percent
    FROM _pooled_ops
    ORDER BY run, self_time_ps DESC NULLS LAST, name, hlo_module, hlo_module_id
"""
# A pooled op has no module id where its hosts' ids differ.
_IS_OP = "run = $1 AND hlo_module IS NOT DISTINCT FROM $2 AND coalesce(hlo_module_id = $3, true) AND name = $4"
_ROWS = f"""
    SELECT
        profile_id, hlo_module_id, device, layer, phase, shape, source_file, source_line, hlo_category, cost_source,
        flops, bytes_accessed, collective_kind, group_size, collective_bytes, kernel, grid, block, occupancy_percent,
        occurrences, duration_ps, self_ps, min_time_ps
    FROM ops WHERE {_IS_OP} AND side = $5
"""
_RATES = ("gigaflops_per_second", "gigabytes_per_second", "flops_per_byte", "compute_percent", "memory_percent")
_ROOFLINE = f"""
    SELECT
        {", ".join(f"weighted_avg({rate}, time_ps) AS {rate}" for rate in _RATES)},
        arg_max(bound_by, time_ps) AS bound_by
    FROM roofline WHERE {_IS_OP}
"""
_LABELS = ("layer", "phase", "shape", "source_file", "source_line")


@dataclass(frozen=True)
class Graph:
    """An instruction and its neighbours, as rows of `hlo_instructions`. A row of the body lists its `operands`."""

    instruction: dict[str, Any]
    operands: pl.DataFrame
    users: pl.DataFrame
    body: pl.DataFrame


@dataclass(frozen=True)
class Explanation:
    facts: pl.DataFrame  # One row. Costs and times are those of one execution.
    variants: pl.DataFrame  # One name may stand for ops of several layers or shapes.
    kernels: pl.DataFrame
    graph: Graph | None


def find_ops(engine: Engine, name: str, module: str | None) -> tuple[pl.DataFrame, bool]:
    """The ops of this name or framework op; else those whose names hold it. Says if the match is exact."""
    ops, wanted = engine.query(_OPS), name.removeprefix("%")
    if module is not None:
        modules = ", ".join(ops["hlo_module"].drop_nulls().unique().sort()) or "none"
        ops = ops.filter((pl.col("hlo_module") == module) | (pl.col("hlo_module_id") == module))
        if ops.is_empty():
            raise QueryError(f"no op ran in a module {module}; there is {modules}")
    for column in ("name", "framework_op"):
        if (found := ops.filter(pl.col(column) == wanted)).height:
            return found, True
    texts = pl.col("name", "framework_op", "origin").str.to_lowercase()
    if (found := ops.filter(pl.any_horizontal(texts.str.contains(wanted.lower(), literal=True)))).height:
        return found, False
    known = ops.sort("self_time_ps", descending=True, nulls_last=True)["name"].drop_nulls().unique(maintain_order=True)
    nearest = difflib.get_close_matches(wanted[:200], known.head(_MOST_COMPARED).to_list(), _SUGGESTIONS, cutoff=0.3)
    hint = f"the nearest are {', '.join(nearest)}" if nearest else "`tfprof ops` lists them"
    raise QueryError(f"no op is named {name}; {hint}")


def explain(engine: Engine, op: pl.DataFrame, peak_teraflops: float | None) -> Explanation:
    """`op` is one row of `find_ops`."""
    key = op.select("run", "hlo_module", "hlo_module_id", "name", "side").row(0)
    rows = engine.query(_ROWS, key)
    roofline = engine.query(_ROOFLINE, key[:-1])
    if peak_teraflops is not None:
        compute, memory = pl.col("gigaflops_per_second") / (10 * peak_teraflops), pl.col("memory_percent")
        in_memory = pl.when(memory > 0).then(pl.col("bound_by").replace("Compute", "HBM"))
        roofline = roofline.with_columns(
            compute_percent=compute, bound_by=pl.when(compute >= memory).then(pl.lit("Compute")).otherwise(in_memory)
        )
    count, time = pl.col("occurrences"), pl.col("self_ps").sum()
    each = pl.when(pl.col("kernel").is_null()).then(pl.col("duration_ps") // count).otherwise("min_time_ps")
    each = each.filter(count > 0)
    agreed = (*_LABELS, "hlo_category", "cost_source", "collective_kind", "group_size", "collective_bytes")
    facts = rows.select(
        *(pl.when(pl.col(name).min() == pl.col(name).max()).then(pl.col(name).min()) for name in agreed),
        *(_per_execution(cost) for cost in ("flops", "bytes_accessed")),
        devices=pl.struct("profile_id", "device").n_unique().cast(pl.Int64),
        device=pl.when(pl.col("device").n_unique() == 1).then(pl.col("device").first()),
        min_ps=each.min(),
        p50_ps=each.median(),
        p99_ps=each.quantile(0.99, "linear"),
        max_ps=each.max(),
    )
    variants = rows.group_by(_LABELS).agg(count.sum(), time).sort(-pl.col("self_ps"), *_LABELS)
    kernels = rows.drop_nulls("kernel").group_by("kernel", "grid", "block")
    return Explanation(
        pl.concat([op.drop("origin"), facts, roofline], how="horizontal"),
        variants,
        kernels.agg(time, pl.col("occupancy_percent").max(), launches=pl.len()).sort(-pl.col("self_ps"), "kernel"),
        _graph(engine, rows["profile_id"][0], rows["hlo_module_id"][0], op["name"][0]),
    )


def _per_execution(cost: str) -> pl.Expr:
    executions = pl.col("occurrences").filter(pl.col(cost).is_not_null()).sum()
    return pl.when(executions > 0).then(pl.col(cost).cast(pl.Float64).sum() / executions).alias(cost)


def _graph(engine: Engine, profile_id: str, module_id: str | None, name: str) -> Graph | None:
    if module_id is None:
        return None
    try:
        instructions, edges = (
            engine.query(f"FROM {table} WHERE profile_id = ? AND hlo_module_id = ?", [profile_id, module_id])
            for table in ("hlo_instructions", "hlo_operands")
        )
    except LeftOutError:
        return None
    instructions = instructions.unique("name", keep="last", maintain_order=True)
    if (own := instructions.filter(name=name)).is_empty():
        return None

    def named(names: pl.Series) -> pl.DataFrame:
        return names.to_frame("name").join(instructions, on="name", how="left", maintain_order="left")

    edges = edges.sort("position", maintain_order=True)
    body = instructions.filter(pl.col("computation").is_in(own["called_computation"].implode()))
    operands_in_body = edges.join(body, on="name", how="semi", maintain_order="left").group_by("name")
    return Graph(
        own.row(0, named=True),
        named(edges.filter(name=name)["operand"]),
        named(edges.filter(operand=name)["name"].unique().sort()),
        body.join(operands_in_body.agg(operands="operand"), on="name", how="left", maintain_order="left"),
    )
