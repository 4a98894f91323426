"""The op time of a run as a tree: layers, and under them the ops by phase."""

from collections import defaultdict

import polars as pl

from tfprof_polars.engine.engine import Engine

_MOST_DEPTH = 8
_OPS = """
    SELECT side, layer, phase, name, sum(self_ps)::BIGINT AS ps FROM _op_sums
    WHERE side = (SELECT min(side) FROM op_metrics) AND self_ps > 0
    GROUP BY ALL ORDER BY ps DESC, layer, phase, name
"""
_NODES = pl.Schema(
    {"id": pl.Int64(), "parent": pl.Int64(), "name": pl.String(), "is_op": pl.Boolean(), "phase": pl.String()}
    | {"ps": pl.Int64(), "phases": pl.List(pl.Struct({"phase": pl.String(), "ps": pl.Int64()}))}
)


def layer_tree(engine: Engine, most_leaves: int) -> pl.DataFrame:
    """For an engine of one run. Parents come before their children, and a parent's time includes what was cut.

    There are no rows if no op has a layer.
    """
    ops = engine.query(_OPS)
    if not ops["layer"].count():
        return _NODES.to_frame()
    ops = ops.with_columns(path=pl.col("layer").fill_null("(no layer)").str.split("/").list.head(_MOST_DEPTH))
    times: defaultdict[tuple[str, ...], defaultdict[str | None, int]] = defaultdict(lambda: defaultdict(int))
    for path, phase, time in ops.group_by("path", "phase").agg(pl.col("ps").sum()).iter_rows():
        for depth in range(len(path) + 1):
            times[tuple(path[:depth])][phase] += time
    ids: dict[tuple[str, ...], int] = {}
    nodes: list[tuple[object, ...]] = []
    for path, phase, name, time in ops.head(most_leaves).select("path", "phase", "name", "ps").iter_rows():
        for layer in (tuple(path[:depth]) for depth in range(len(path) + 1)):
            if layer not in ids:
                parent, ids[layer] = ids.get(layer[:-1]), len(nodes)
                phases = [{"phase": one, "ps": ps} for one, ps in sorted(times[layer].items(), key=lambda one: -one[1])]
                title = layer[-1] if layer else f"all {ops['side'][0]} ops"
                nodes.append((len(nodes), parent, title, False, None, sum(times[layer].values()), phases))
        nodes.append((len(nodes), ids[tuple(path)], name, True, phase, time, []))
    return pl.DataFrame(nodes, _NODES, orient="row")
