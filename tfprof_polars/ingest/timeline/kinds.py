"""The table of event kinds, with their names and shared stats."""

from functools import cache

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import unset
from tfprof_polars.columns.row_cache import RowCache
from tfprof_polars.columns.series import (
    coalesce,
    indices_of,
    is_one_of,
    positions,
    repeated,
    rows_at,
    table,
    without_empty,
)
from tfprof_polars.formats.projection import RawEvents
from tfprof_polars.formats.recording import Recording
from tfprof_polars.ingest.timeline import vocabulary
from tfprof_polars.ingest.timeline.annotations import without_annotation
from tfprof_polars.ingest.timeline.op_names import parse_op_names
from tfprof_polars.ingest.timeline.vocabulary import OP_EVENTS, HostEvent
from tfprof_polars.ingest.timeline.wanted_stats import ON_KINDS, ON_METADATA, ExtraStats

_OF_PLANE = ["device", "backend", "rank", "ordinal", "is_helper", "runs", "process"]
_OF_TYPE = ["name", "display_name", "op_category", "named_op", "named_type", "type", "is_internal"]
_TEXT, _INT, _REAL = pl.String(), pl.Int64(), pl.Float64()
_DTYPES: dict[type, pl.DataType] = {str: _TEXT, int: _INT, float: _REAL}


def describe_event_types(recording: Recording) -> pl.DataFrame:
    """The event metadata, with what each name says: `op_category`, `named_op`, `named_type` and `type`."""
    types = recording.event_types
    described = _describe_names(types["name", "display_name"])
    numbers = table(event_type_id=np.arange(types.height, dtype=np.uint32))
    return types["plane_id", "key"].hstack(described).hstack(numbers)


@RowCache
def _describe_names(names: pl.DataFrame) -> pl.DataFrame:
    types = names.select(without_annotation(pl.col("name")), pl.col("display_name").replace("", None))
    parsed = parse_op_names(types["name"])
    by_op = pl.col("op_category").replace_strict({key: event.value for key, event in OP_EVENTS.items()}, default=None)
    return types.hstack(
        table(op_category=parsed["category"], named_op=parsed["op"], named_type=parsed["op_type"])
    ).with_columns(
        type=pl.when(named(*HostEvent)).then("name").otherwise(by_op),
        is_internal=vocabulary.is_internal_event(pl.col("name")),
    )


def describe_kinds(
    raw: RawEvents,
    planes: pl.DataFrame,
    lines: pl.DataFrame,
    event_types: pl.DataFrame,
    type_stats: pl.DataFrame,
    extra: ExtraStats,
) -> pl.DataFrame:
    """A row for each kind: its place, its names, its stats as `stat.NAME`, and its metadata's as `meta.NAME`."""
    first_lines = np.unique(lines["line_group"].to_numpy(), return_index=True)[1]
    groups = lines["plane_id", "role"][positions(first_lines)]
    places = groups.hstack(planes[_OF_PLANE][positions(groups["plane_id"].to_numpy())])
    types = event_types[_OF_TYPE].hstack(_widen(type_stats, ON_METADATA, event_types.height, "meta"))
    stats = _widen(raw.kind_stats, {**ON_KINDS, **extra.shared}, raw.kinds.height, "stat")
    return raw.kinds.hstack(
        [
            *rows_at(places, raw.kinds["line_group"].to_numpy()),
            *rows_at(types, indices_of(raw.kinds["event_type_id"])),
            *stats,
        ]
    )


@cache
def stat(name: str) -> pl.Expr:
    return pl.col(f"stat.{name}")


@cache
def meta(name: str) -> pl.Expr:
    return pl.col(f"meta.{name}")


@cache
def named(*names: str) -> pl.Expr:
    return pl.col("name").is_in([str(name) for name in names])


def _widen(stats: pl.DataFrame, wanted: dict[str, type], height: int, prefix: str) -> list[pl.Series]:
    """A column for each wanted stat. Of a repeated stat the last counts; empty text is no value."""
    spellings: dict[str, list[str]] = {}
    for spelling in filter(None, stats["name"].unique().to_list()):
        spellings.setdefault(vocabulary.find_stat(spelling) or spelling, []).append(spelling)
    columns, nulls = [], {kind: repeated(None, dtype, height) for kind, dtype in _DTYPES.items()}
    for name, kind in wanted.items():
        dtype = _DTYPES[kind]
        column = nulls[kind]
        if name in spellings:
            rows, chosen = np.flatnonzero(is_one_of(stats["name"], *spellings[name])), unset(height)
            chosen[stats["owner"].to_numpy()[rows]] = rows
            column = _value(stats, dtype, positions(chosen))
        columns.append(column.alias(f"{prefix}.{name}"))
    return columns


def _value(stats: pl.DataFrame, dtype: pl.DataType, rows: pl.Series) -> pl.Series:
    """A recorder stores `7` as an integer even where it means text, and some store numbers as text."""
    sources = {
        _TEXT: ("str_value", "int_value"),
        _INT: ("int_value", "str_value"),
        _REAL: ("double_value", "int_value"),
    }
    value, other = (stats[source][rows] for source in sources[dtype])
    if dtype == _TEXT:
        value = without_empty(value)
    return coalesce(value, other.cast(dtype, strict=False)) if other.count() else value
