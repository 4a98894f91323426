"""All stored tables, and how a frame is made to fit one."""

from collections.abc import Collection
from functools import lru_cache

import polars as pl

from tfprof_polars.columns.series import is_coded, repeated, repeated_code
from tfprof_polars.model.discovery import discover

TABLES = {name: table for topic in discover("tfprof_polars.model.tables", "TABLES") for name, table in topic.items()}
# The views that an export stores, one file per profile.
SUMMARY_VIEWS = (
    *("op_metrics", "op_totals", "framework_op_metrics", "op_type_metrics", "kernel_metrics", "device_utilization"),
    *("step_summary", "category_summary", "input_ops", "input_time_breakdown", "input_stages", "input_analysis"),
    *("node_type_summary", "memory_peaks", "function_summary", "advice"),
    *("wall_summary", "step_kinds", "program_summary", "collective_metrics"),
    *("layer_metrics", "throughput", "class_metrics"),
)

# These grow with the events or with the program, so they are passed on in batches.
LONG_TABLES = (
    *("event_stats", "events", "ops", "memory_events", "wall_time", "wall_spans"),
    *("hlo_instructions", "hlo_operands", "hlo_buffers"),
)

LAST_TABLE = "diagnostics"  # It also tells what was met while the others were built.

# Private views of sql/ that a timeline answers itself, with far fewer rows than the table that they read.
_PER_EVENT = ("event_id", "step_id", "memory_bytes", "launch_id", "launch_delay_ps")
REDUCTIONS = {
    "_op_sums": pl.Schema(
        {name: dtype for name, dtype in TABLES["ops"].dtypes.items() if name not in _PER_EVENT}
        | dict.fromkeys(["end_ps", "last_start_ps", "launches"], pl.Int64())
    ),
    "_step_flops": pl.Schema(
        {name: TABLES["ops"].dtypes[name] for name in ("profile_id", "step_id", "device", "hlo_category")}
        | {"precision": pl.String(), "peak_factor": pl.Float64(), "flops": pl.Float64()}
    ),
    "_wall_sums": pl.Schema(
        {name: dtype for name, dtype in TABLES["wall_time"].dtypes.items() if name not in ("run", "host", "step_id")}
        | {"kind": pl.String()}
    ),
    "_memory_highs": TABLES["memory_events"].dtypes,
    "_live_blocks": pl.Schema(
        dict.fromkeys(["profile_id", "allocator", "framework_op", "region", "shape"], pl.String())
        | {"allocation_bytes": pl.Int64()}
    ),
}


def is_long(table: str) -> bool:
    """Whether it is too long to keep. `wall_time` is far shorter than the events, and most questions need it."""
    return table in LONG_TABLES and table != "wall_time"


def dtypes_of(table: str, columns: Collection[str] | None = None) -> pl.Schema:
    """Of a stored table or a reduction: all its columns, or those of them that are among `columns`."""
    return _dtypes_of(table, None if columns is None else frozenset(columns))


@lru_cache(maxsize=256)
def _dtypes_of(table: str, columns: frozenset[str] | None) -> pl.Schema:
    dtypes = REDUCTIONS.get(table) or TABLES[table].dtypes
    return dtypes if columns is None else pl.Schema({name: dtypes[name] for name in dtypes if name in columns})


def conform(frame: pl.DataFrame, dtypes: pl.Schema, keeps_codes: bool = False, /, **constants: str) -> pl.DataFrame:
    """The frame with exactly these columns and types. A column that it lacks is one of `constants`, or NULL.

    With `keeps_codes`, text may stay or become Enum or Categorical.
    """
    names, height = frame.columns, frame.height
    own = dict(zip(names, frame.dtypes, strict=True))  # A Schema takes far longer to make and to compare.
    if list(own.items()) == list(dtypes.items()):
        return frame
    present = dict(zip(names, frame.get_columns(), strict=True))

    def column(name: str, dtype: pl.DataType) -> pl.Series:
        if name not in present:
            value = constants.get(name)
            made = repeated_code(value, height) if keeps_codes and value is not None else repeated(value, dtype, height)
            return made.alias(name)
        is_kept = own[name] == dtype or (keeps_codes and is_coded(own[name]))
        return present[name] if is_kept else present[name].cast(dtype)

    first, *rest = (column(name, dtype) for name, dtype in dtypes.items())
    return first.to_frame().hstack(rest)
