import polars as pl

from tfprof_polars.metrics._common import PROFILE_ORDER, ratio, total
from tfprof_polars.model.categories import OP_CLASSES
from tfprof_polars.model.identity import PROFILE

_LABELS: dict[str, type[pl.DataType]] = {
    **dict.fromkeys(["layer", "phase", "shape", "cost_source", "source_file"], pl.String),
    "source_line": pl.Int64,
}
_PEAK: dict[str, type[pl.DataType]] = {"precision": pl.String, "peak_factor": pl.Float64}
_KEY = [*PROFILE, "side", "device", "hlo_module", "hlo_module_id", "name"]
_DESCRIPTIONS = ["op_type", "hlo_category", "framework_op", "scope"]
_CLASS = pl.col("op_class").cast(pl.Enum(OP_CLASSES), strict=False)


def op_metrics(ops: pl.LazyFrame) -> pl.LazyFrame:
    """From rows of `ops`: a row for each op on a device, by module and name."""
    # Rows that were stored before `ops` had these columns lack them.
    later = _LABELS | _PEAK | {"op_class": pl.String}
    missing = {name: dtype for name, dtype in later.items() if name not in ops.collect_schema()}
    return _in_order(_by_op(ops.with_columns(pl.lit(None, dtype).alias(name) for name, dtype in missing.items())))


def op_metrics_of_sums(sums: pl.LazyFrame) -> pl.LazyFrame:
    """The same, from rows in memory of which most are their op's only one. Those need no grouping."""
    sums = sums.with_columns(is_alone=pl.len().over(_KEY) == 1).cache()
    has_peak = pl.col("precision").is_not_null() & (pl.col("flops") != 0)
    alone = sums.filter("is_alone").with_columns(_CLASS, pl.when(has_peak).then("peak_factor").name.keep())
    return _in_order(alone, _by_op(sums.filter(~pl.col("is_alone"))))


def _by_op(ops: pl.LazyFrame) -> pl.LazyFrame:
    amounts, costs = ["occurrences", "duration_ps", "self_ps"], ["flops", "bytes_accessed"]
    return ops.group_by(_KEY).agg(
        pl.col(*_DESCRIPTIONS, "min_time_ps").min(), pl.col("is_eager").max(), _CLASS.min(),
        *map(total, amounts), *map(_large_total, costs), *map(_agreed, _LABELS), *_peak_columns(),
    )  # fmt: skip


def _in_order(*parts: pl.LazyFrame) -> pl.LazyFrame:
    time, self_time = pl.col("duration_ps"), pl.col("self_ps")
    columns: list[pl.Expr | str] = [
        pl.col(*_KEY, *_DESCRIPTIONS).cast(pl.String),
        "is_eager",
        "occurrences",
        time.alias("time_ps"),
        self_time.alias("self_time_ps"),
        (time - self_time).alias("children_time_ps"),
        "min_time_ps",
        "flops",
        "bytes_accessed",
        (self_time / 1e9).alias("self_time_ms"),
        *(pl.col(name).cast(dtype) for name, dtype in _LABELS.items()),
        *_PEAK,
        pl.col("op_class").cast(pl.String),
    ]
    return pl.concat(part.select(columns) for part in parts).sort(
        *PROFILE_ORDER, "side", -pl.col("self_time_ps"), "name", "device", "hlo_module", "hlo_module_id",
        nulls_last=True,
    )  # fmt: skip


def _peak_columns() -> tuple[pl.Expr, pl.Expr]:
    """Calls at several precisions have the peak at which all their FLOPs would take as long as at their own."""
    precision, factor, flops = pl.col("precision"), pl.col("peak_factor"), pl.col("flops").cast(pl.Float64)
    name = pl.when(precision.min() != precision.max()).then(pl.lit("mixed")).otherwise(precision.min().cast(pl.String))
    mean = ratio(pl.when(factor > 0).then(flops).sum(), (flops / factor).sum())
    return name.alias("precision"), pl.when(precision.count() == factor.count()).then(mean).alias("peak_factor")


def _agreed(name: str) -> pl.Expr:
    """NULL where the rows that have a value differ in it."""
    return pl.when(pl.col(name).min() == pl.col(name).max()).then(pl.col(name).min())


def _large_total(name: str) -> pl.Expr:
    """As `total`, and NULL where it would not fit."""
    return pl.when(pl.col(name).count() > 0).then(pl.col(name).cast(pl.Int128).sum().cast(pl.Int64, strict=False))


def device_utilization(ops: pl.LazyFrame) -> pl.LazyFrame:
    """From rows of `ops`: how much of its active window each device was busy. Overlapping time counts once."""
    start, end = pl.col("start_ps"), pl.col("end_ps")
    # With starts and ends each sorted on their own, a gap is wherever a start comes after the end before it.
    gaps = (start.sort(nulls_last=True) - end.sort(nulls_last=True).shift()).clip(0).sum()
    return (
        ops.with_columns(end_ps=start + pl.col("duration_ps"))
        .with_columns(start_ps=end - pl.col("duration_ps"))
        .group_by("profile_id", "device")
        .agg(pl.col("run", "host").first(), gaps_ps=gaps, window_ps=end.max() - start.min())
        .with_columns(busy_ps=pl.col("window_ps") - pl.col("gaps_ps"))
        .select(
            pl.col(*PROFILE, "device").cast(pl.String),
            "busy_ps",
            "window_ps",
            utilization=ratio(pl.col("busy_ps"), pl.col("window_ps")),
        )
        .sort(*PROFILE_ORDER, "device")
    )
