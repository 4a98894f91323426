"""The text layout of TensorFlow's StatsCalculator, which scripts parse: tabs, fixed widths and three decimals."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from tfprof_polars.analyses.nodes import NodeFigures
from tfprof_polars.present.messages import one_line

# The title and sort key of each order. Ties go by run order.
ORDERS = {
    "run-order": ("Run Order", pl.col("run_order")),
    "name": ("By Name", pl.col("name")),
    "time": ("Top by Computation Time", -pl.col("avg_ms")),
    "memory": ("Top by Memory Use", -pl.col("mean_memory_bytes")),
    "type": ("By Type", pl.col("node_type")),
}
_NODE_HEADS = ["[node type]", "[start]", "[first]", "[avg ms]", "[%]", "[cdf%]", "[mem KB]", "[times called]"]
_NODE_WIDTHS = (24, 17, 9, 9, 8, 8, 10, 9)
_TYPE_HEADS = ["[Node type]", "[count]", "[avg ms]", "[avg %]", "[cdf %]", "[mem KB]", "[times called]"]
_TYPE_WIDTHS = (24, 9, 10, 11, 11, 10, 9)


class ReportOptions(NamedTuple):
    sort: str
    show_run_order: bool
    run_order_limit: int
    show_time: bool
    time_limit: int
    show_memory: bool
    memory_limit: int
    show_type: bool
    show_summary: bool


def node_sections(figures: NodeFigures, options: ReportOptions) -> Iterator[tuple[str, pl.DataFrame]]:
    if options.sort not in ORDERS:
        raise ValueError(f"sort must be one of {', '.join(ORDERS)}")
    sections = [
        (options.show_run_order, options.sort, options.run_order_limit),
        (options.show_time, "time", options.time_limit),
        (options.show_memory, "memory", options.memory_limit),
    ]
    for is_shown, order, limit in sections:
        if is_shown:
            title, key = ORDERS[order]
            rows = figures.nodes.sort(key, "run_order", nulls_last=True, maintain_order=True)
            yield (
                title,
                rows.head(limit if limit > 0 else rows.height).with_columns(cdf_percent=pl.col("percent").cum_sum()),
            )


def report_text(figures: NodeFigures, options: ReportOptions) -> str:
    lines = []
    for title, rows in node_sections(figures, options):
        lines += [_title(title), _cells(_NODE_HEADS, _NODE_WIDTHS) + "\t[Name]"]
        for row in rows.iter_rows(named=True):
            times = [_fixed(row[name]) for name in ("start_ms", "first_ms", "avg_ms")]
            cells = [one_line(row["node_type"]), *times, *_shares_memory_and_calls(row)]
            lines.append(f"{_cells(cells, _NODE_WIDTHS)}\t{one_line(row['name'])}")
        lines.append("")
    if options.show_type:
        lines += [f"Number of nodes executed: {figures.nodes.height}", _title("Summary by node type")]
        lines.append(_cells(_TYPE_HEADS, _TYPE_WIDTHS))
        for row in figures.types.iter_rows(named=True):
            cells = [
                one_line(row["node_type"]),
                str(row["nodes"]),
                _fixed(row["avg_ms"]),
                *_shares_memory_and_calls(row),
            ]
            lines.append(_cells(cells, _TYPE_WIDTHS))
        lines.append("")
    if options.show_summary:
        lines.append(f"Timings (microseconds): {_statistic(figures.runs['time_ps'] // 1_000_000)}")
        lines.append(f"Memory (bytes): {_statistic(figures.runs['memory_bytes'])}")
        lines += [f"{figures.nodes.height} nodes observed", ""]
    return "".join(f"{line}\n" for line in lines)


def report_rows(reports: Sequence[NodeFigures], options: ReportOptions) -> pl.DataFrame:
    """All sections as one table. The closing totals are a row for each run."""
    parts = [pl.DataFrame(schema={"section": pl.String})]
    for figures in reports:
        sections = list(node_sections(figures, options))
        sections += [("Summary by node type", figures.types)] * options.show_type
        sections += [("Runs", figures.runs)] * options.show_summary
        parts += [rows.with_columns(section=pl.lit(title)) for title, rows in sections]
    return pl.concat(parts, how="diagonal")


def _title(text: str) -> str:
    return f"{'=' * 30} {text} {'=' * 30}"


def _cells(cells: Sequence[str], widths: Sequence[int]) -> str:
    return "".join(f"\t{cell:>{width}}" for cell, width in zip(cells, widths, strict=True))


def _fixed(value: float | None) -> str:
    """What was not measured is `nan`, which a script still reads as a number."""
    return "nan" if value is None else f"{value:.3f}"


def _shares_memory_and_calls(row: dict[str, float | None]) -> list[str]:
    memory = None if row["memory_bytes"] is None else row["memory_bytes"] / 1000
    calls = math.floor((row["times_called"] or 0) + 0.5)
    return [f"{_fixed(row['percent'])}%", f"{_fixed(row['cdf_percent'])}%", _fixed(memory), str(calls)]


def _statistic(column: pl.Series) -> str:
    values = column.drop_nulls().to_list()
    if not values:
        return "count=0"
    count = len(values)
    if min(values) == max(values):
        return f"count={count} curr={values[-1]}" + "(all same)" * (count > 1)
    deviation = math.isqrt(count * sum(value * value for value in values) - sum(values) ** 2) // count
    return (
        f"count={count} first={values[0]} curr={values[-1]} min={min(values)} max={max(values)} "
        f"avg={sum(values) / count:g} std={deviation}"
    )
