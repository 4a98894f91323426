"""Which stats the analyses read, and the table of event kinds that holds the shared ones."""

from functools import cache

import polars as pl

from tfprof_polars.arrays import positions, repeated, unset
from tfprof_polars.formats.xevents import Projection, RawEvents
from tfprof_polars.formats.xspace import XSpace
from tfprof_polars.ingest import vocabulary
from tfprof_polars.ingest.annotations import without_annotation
from tfprof_polars.ingest.op_names import parse_op_names
from tfprof_polars.ingest.vocabulary import Stat

_TEXT, _INT, _REAL = pl.String(), pl.Int64(), pl.Float64()
_SHARED: dict[str, pl.DataType] = {
    **dict.fromkeys([Stat.HLO_OP, Stat.HLO_MODULE, Stat.TF_OP, Stat.STEP_NAME], _TEXT),
    **dict.fromkeys([Stat.PROGRAM_ID, Stat.IS_EAGER, Stat.FLOPS, Stat.BYTES_ACCESSED, Stat.IS_ASYNC], _INT),
    **dict.fromkeys([Stat.PRODUCER_TYPE, Stat.CONSUMER_TYPE, Stat.CONSUMER_PROCESS_ID], _INT),
    **dict.fromkeys([Stat.QUEUE_ID, Stat.CORE_TYPE], _INT),
}
_SHARED_ON_HOST: dict[str, pl.DataType] = {
    **dict.fromkeys([Stat.EAGER_OP, Stat.GRAPH_TYPE, Stat.TF_FUNCTION_CALL], _TEXT),
    **dict.fromkeys([Stat.ALLOCATOR_NAME, Stat.REGION_TYPE, Stat.TENSOR_SHAPES], _TEXT),
    **dict.fromkeys(["_ipl_stage_name", "_ipl_stage_cat", "_ipl_stage_id"], _TEXT),
    **dict.fromkeys([Stat.IS_FUNC, Stat.IS_ROOT, Stat.DEVICE_ORDINAL, Stat.INDEX_ON_HOST], _INT),
}
# Old host launches carry uninitialised kernel_details, which would make every one a kind of its own.
_SHARED_ON_DEVICE: dict[str, pl.DataType] = {
    **dict.fromkeys([Stat.LEVEL_0, Stat.KERNEL_DETAILS, Stat.MEMCPY_DETAILS, "name"], _TEXT),
    Stat.THEORETICAL_OCCUPANCY_PCT: _REAL,
}
_ON_METADATA: dict[str, pl.DataType] = {
    **dict.fromkeys([Stat.TF_OP, Stat.HLO_CATEGORY, Stat.SOURCE], _TEXT),
    **dict.fromkeys([Stat.PROGRAM_ID, Stat.FLOPS, Stat.BYTES_ACCESSED], _INT),
}
_OWN = (
    *(Stat.PRODUCER_ID, Stat.CONSUMER_ID, Stat.CORRELATION_ID, Stat.SCOPE_RANGE_ID),
    *(Stat.GROUP_ID, Stat.STEP_NUM, Stat.ITER_NUM, Stat.STEP_ID, Stat.RUN_ID, Stat.REQUEST_ID, Stat.QUEUE_ADDR),
    *(Stat.DEVICE_OFFSET_PS, Stat.DEVICE_DURATION_PS, Stat.SELF_DURATION_PS, Stat.MIN_DURATION_PS),
    *(Stat.BYTES_RESERVED, Stat.BYTES_ALLOCATED, Stat.BYTES_AVAILABLE, Stat.PEAK_BYTES_IN_USE),
    *(Stat.REQUESTED_BYTES, Stat.ALLOCATION_BYTES, Stat.ADDRESS, Stat.FRAGMENTATION),
)


def project(planes: pl.DataFrame, lines: pl.DataFrame) -> Projection:
    on_host, on_device = (frozenset(map(str, _SHARED | extra)) for extra in (_SHARED_ON_HOST, _SHARED_ON_DEVICE))
    own = {stat.value: stat.value for stat in _OWN}
    own |= {stat.upper(): stat.value for stat in (Stat.SELF_DURATION_PS, Stat.MIN_DURATION_PS)}
    return Projection(
        line_groups=lines["line_group"].to_numpy(),
        shared=[on_host if device == "host" else on_device for device in planes["device"]],
        own=own,
        real=frozenset([Stat.FRAGMENTATION.value]),
    )


def describe_event_types(space: XSpace) -> pl.DataFrame:
    """The event metadata, with what each name says: `op_category`, `named_op`, `named_type` and `type`."""
    types = space.event_types.with_columns(without_annotation(pl.col("name")), pl.col("display_name").replace("", None))
    parsed = parse_op_names(types["name"])
    return types.with_columns(
        event_type_id=pl.row_index(),
        op_category=parsed["category"],
        named_op=parsed["op"],
        named_type=parsed["op_type"],
    ).with_columns(
        type=vocabulary.event_type(pl.col("name"), pl.col("op_category")),
        is_internal=vocabulary.is_internal_event(pl.col("name")),
    )


def describe_kinds(
    raw: RawEvents, planes: pl.DataFrame, lines: pl.DataFrame, event_types: pl.DataFrame, type_stats: pl.DataFrame
) -> pl.DataFrame:
    """A row for each kind: its place, its names, its stats as `stat.NAME`, and its metadata's as `meta.NAME`."""
    groups = lines.unique("line_group").sort("line_group").select("plane_id", "role")
    places = groups.hstack(planes.select("device", "process")[groups["plane_id"]])
    types = event_types.drop("plane_id", "key", "event_type_id").hstack(
        _widen(type_stats, _ON_METADATA, event_types.height, "meta")
    )
    stats = _widen(raw.kind_stats, _SHARED | _SHARED_ON_HOST | _SHARED_ON_DEVICE, raw.kinds.height, "stat")
    return raw.kinds.hstack([*places[raw.kinds["line_group"]], *types[raw.kinds["event_type_id"]], *stats])


@cache
def stat(name: str) -> pl.Expr:
    return pl.col(f"stat.{name}")


def meta(name: str) -> pl.Expr:
    return pl.col(f"meta.{name}")


@cache
def named(*names: str) -> pl.Expr:
    return pl.col("name").is_in([str(name) for name in names])


def _widen(stats: pl.DataFrame, wanted: dict[str, pl.DataType], height: int, prefix: str) -> list[pl.Series]:
    """A column for each wanted stat. Of a repeated stat the last counts; empty text is no value."""
    by_name = stats.with_row_index("row").group_by(vocabulary.todays_stat_name(pl.col("name"))).agg(row=pl.col("row"))
    rows_of = dict(zip(by_name["name"], by_name["row"], strict=True))
    columns = []
    for name, dtype in wanted.items():
        column = repeated(None, dtype, height)
        if name in rows_of:
            rows, chosen = rows_of[name].to_numpy(), unset(height)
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
        value = value.zip_with(value != "", repeated(None, dtype, 1))
    return value.zip_with(value.is_not_null(), other.cast(dtype, strict=False)) if other.count() else value
