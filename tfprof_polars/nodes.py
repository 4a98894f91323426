"""StatsCalculator's report, for profiles or for a user's own records."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from tfprof_polars.errors import ProfileError
from tfprof_polars.present.nodes import NodeFigures, ReportOptions, report_text
from tfprof_polars.profiles import Profiles
from tfprof_polars.query.lazy_table import LazyTable
from tfprof_polars.schema import TABLES, conform

_VIEWS = ("node_metrics", "node_type_summary", "node_runs")
_NUMBERS = ("run_order", "start_us", "elapsed_us", "memory_bytes")


def node_report(
    records: Any,
    *,
    sort: str = "run-order",
    show_run_order: bool = True,
    run_order_limit: int = 0,
    show_time: bool = True,
    time_limit: int = 10,
    show_memory: bool = True,
    memory_limit: int = 10,
    show_type: bool = True,
    show_summary: bool = True,
) -> str:
    """The report that `tfprof nodes` prints, from a dataframe with a row for each call of a node, in order of time.

    Its columns are `name`, `type`, `run_order`, `start_us`, `elapsed_us` and `memory_bytes`. A column `run` tells
    runs apart; without one, a run begins wherever `run_order` does not rise. `sort` orders the first section, by
    `run-order`, `name`, `time`, `memory` or `type`. A limit of 0 is no limit.
    """
    from tfprof_polars.query.database import Database

    options = ReportOptions(
        sort, show_run_order, run_order_limit, show_time, time_limit, show_memory, memory_limit, show_type, show_summary
    )
    database = Database(_OwnRecords(_as_node_records(pl.DataFrame(records))))
    return report_text(NodeFigures(*(database.query(f"FROM {view}") for view in _VIEWS)), options)


def node_figures(profiles: Profiles) -> Iterator[NodeFigures]:
    """For each profile and side."""
    key = ["profile_id", "side"]
    nodes, types, runs = (profiles.table(view).partition_by(key, as_dict=True) for view in _VIEWS)
    return (NodeFigures(rows, types[part], runs[part]) for part, rows in nodes.items())


class _OwnRecords:
    def __init__(self, records: pl.DataFrame) -> None:
        self._records = records

    def prepare(self, connection: object) -> None:
        """There is nothing to attach."""

    def parts(self, name: str) -> Sequence[LazyTable] | None:
        if name not in TABLES:
            return None
        dtypes = TABLES[name].dtypes
        return [LazyTable(dtypes, lambda: self._records if name == "node_records" else dtypes.to_frame())]


def _as_node_records(records: pl.DataFrame) -> pl.DataFrame:
    if missing := [name for name in ("name", "type", *_NUMBERS) if name not in records.columns]:
        raise ProfileError(f"the records lack the columns {', '.join(missing)}")
    if records.is_empty():
        raise ProfileError("there are no records")
    for name in _NUMBERS:
        column, may_be_null = records[name], name in ("start_us", "memory_bytes")
        if not (column.dtype.is_numeric() or column.dtype == pl.Null) or (column.has_nulls() and not may_be_null):
            raise ProfileError(f"the records' {name} must be numbers")
    order = pl.col("run_order")
    run = (order <= order.shift()).fill_null(False).cum_sum()
    if "run" in records.columns:
        run = pl.col("event_id").min().over("run").rank("dense") - 1
    try:
        rows = records.with_columns(event_id=pl.row_index()).select(
            "name",
            "run_order",
            "memory_bytes",
            op_type="type",
            event_id="event_id",
            step_id=run,
            start_ps=(pl.col("start_us").cast(pl.Float64) * 1e6).round(),
            self_ps=(pl.col("elapsed_us").cast(pl.Float64) * 1e6).round(),
            occurrences=1,
        )
        return conform(rows, TABLES["node_records"].dtypes, profile_id="", run="", host="")
    except pl.exceptions.InvalidOperationError:
        raise ProfileError("the records' times must be finite, and counted from the start of their run") from None
