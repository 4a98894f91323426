"""The terminal page of `memory`."""

from typing import Any

import polars as pl
from rich.console import Console

from tfprof_polars.analyses.layers import unnamed
from tfprof_polars.analyses.memory import POOL, UNSEEN, shares
from tfprof_polars.present.analyses import sections
from tfprof_polars.present.terminal import heading, names, note, numbers, print_columns
from tfprof_polars.present.text import show_bytes, show_count, show_percent

NOTHING_RECORDED = (
    "Memory use is unknown: the file has neither XLA's buffer assignment for a module that ran, nor an allocator's "
    "events. JAX and TensorFlow write them into an .xplane.pb; PyTorch needs profile_memory=True."
)
_SPACES = {0: "", 5: ", host memory"}
_MOST_OTHERS = 5


def print_memory(out: Console, live: pl.DataFrame, depth: int | None, top: int) -> None:
    """For each run the greatest module, in the device's own memory if it uses that, and the greatest allocator."""
    for rows in sections(out, live, "run"):
        heading(out, rows["run"][0])
        pools = sorted(rows.partition_by(POOL), key=lambda pool: bool(pool["memory_space"][0]))
        for is_allocator in (False, True):
            if alike := [pool for pool in pools if (pool["allocator"][0] is not None) == is_allocator]:
                _print_pool(out, alike[0], depth, top)
                _print_others(out, [pool.row(0, named=True) for pool in alike[1:]], is_allocator)


def _title(pool: dict[str, Any]) -> str:
    space = _SPACES.get(pool["memory_space"], f", memory space {pool['memory_space']}")
    module = f"{pool['hlo_module']}({pool['hlo_module_id']}){space}"
    return module if pool["allocator"] is None else f"allocator {pool['allocator']}"


def _print_pool(out: Console, pool: pl.DataFrame, depth: int | None, top: int) -> None:
    first = pool.row(0, named=True)
    capacity = f" of {show_bytes(first['capacity_bytes'])}" if first["capacity_bytes"] else ""
    how = f"on {first['host']}" if first["allocator"] else "on each device, by XLA's buffer assignment"
    out.print()
    heading(out, _title(first), f"peaks at {show_bytes(first['peak_bytes'])}{capacity} {how}")
    for by in ("kind", "layer"):
        rows = shares(pool, by, depth)
        if by == "kind" or set(rows["name"]) - {unnamed(by), UNSEEN}:
            shown = rows.head(top) if top else rows
            columns = [numbers("size", shown["bytes"], show_bytes), numbers("share", shown["percent"], show_percent)]
            out.print()
            print_columns(out, [names(by, shown["name"]), *columns])
            _note_rest(out, rows[shown.height :])
    buffers = pool.drop_nulls("blocks").with_columns(
        name=pl.coalesce(pl.when(kind="parameter").then("framework_op"), "name")
    )
    if (shown := buffers.head(top) if top else buffers).height:
        labels = ["kind", *["layer"] * (not first["allocator"]), "shape"]
        out.print()
        print_columns(
            out,
            [
                names("buffer", shown["name"]),
                *(names(label, shown[label]) for label in labels if shown[label].count()),
                *[numbers("blocks", shown["blocks"], show_count)] * bool(first["allocator"]),
                numbers("size", shown["bytes"], show_bytes),
            ],
        )
        _note_rest(out, buffers[shown.height :])


def _note_rest(out: Console, rest: pl.DataFrame) -> None:
    if rest.height:
        note(out, f"{rest.height:,} more, {show_bytes(float(rest['bytes'].sum()))} together. --top 0 shows all.")


def _print_others(out: Console, pools: list[dict[str, Any]], is_allocator: bool) -> None:
    if pools:
        pools.sort(key=lambda pool: -pool["peak_bytes"])
        listed = [f"{_title(pool)}: {show_bytes(pool['peak_bytes'])}" for pool in pools[:_MOST_OTHERS]]
        listed += [f"{len(pools) - _MOST_OTHERS:,} more"] * (len(pools) > _MOST_OTHERS)
        remedy = "--format csv gives all" if is_allocator else "--module picks a module"
        out.print()
        note(out, f"Other peaks: {'; '.join(listed)}. {remedy}.")
