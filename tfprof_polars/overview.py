"""The figures that `tfprof summary` and the report show, gathered per run."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import polars as pl

from tfprof_polars.profiles import Profiles, prepare
from tfprof_polars.threads import in_background, result_of

_STEP_COLUMNS = ["steps", "mean_ms", "stddev_ms", "min_ms", "max_ms", "p50_ms", "p90_ms", "p99_ms"]
_SLOW_TABLES = ("_op_sums", "step_breakdown", "_memory_highs", "device_utilization", "op_metrics", "diagnostics")
# In an order in which few have to wait for those tables.
_EARLY_VIEWS = ("input_stages", "function_summary", "op_totals", "kernel_metrics", "input_ops", "memory_peaks")
_OF_SLOWEST_HOSTS = """
    SELECT run, category, avg(time_ps) / 1e9 AS mean_ms
    FROM step_breakdown JOIN (
        SELECT profile_id, step_id FROM run_steps
        QUALIFY row_number() OVER (PARTITION BY run, run_step ORDER BY duration_ps DESC, host) = 1
    ) USING (profile_id, step_id)
    GROUP BY ALL
"""


@dataclass(frozen=True)
class Overview:
    """Each frame has a `run` column. Each step of a run is that of its slowest host."""

    runs: pl.DataFrame
    categories: pl.DataFrame
    devices: pl.DataFrame
    ops: pl.DataFrame
    advice: pl.DataFrame
    diagnostics: pl.DataFrame
    stragglers: pl.DataFrame

    def of_run(self, run: str) -> "Overview":
        return Overview(*(frame.filter(run=run) for frame in vars(self).values()))


def summarize(profiles: Profiles, meanwhile: Callable[[], object] = lambda: None) -> Overview:
    """`meanwhile` is begun on another thread once the rest is DuckDB's work, which leaves the GIL free."""
    prepare(profiles, _SLOW_TABLES, _EARLY_VIEWS)
    other_work = in_background(meanwhile)
    captures = profiles.table("profiles")
    has_several_hosts = captures["run"].is_duplicated().any()
    devices = profiles.table("device_utilization")
    ops = in_background(partial(_pooled_ops, profiles.table("op_metrics")))
    overview = Overview(
        runs=_runs(profiles, captures, devices, "run_step_summary" if has_several_hosts else "step_summary"),
        categories=(profiles.sql(_OF_SLOWEST_HOSTS) if has_several_hosts else profiles.table("category_summary"))
        .select("run", "category", "mean_ms")
        .with_columns(percent=(100 * pl.col("mean_ms") / pl.col("mean_ms").sum().over("run")).fill_nan(None))
        .sort("run", -pl.col("mean_ms"), "category"),
        devices=devices,
        ops=result_of(ops),
        advice=_once_per_run(profiles.table("advice"), "checker"),
        diagnostics=_once_per_run(profiles.table("diagnostics"), "code").sort(
            pl.col("severity").replace_strict({"error": 0, "warning": 1}, default=2), maintain_order=True
        ),
        stragglers=profiles.table("stragglers") if has_several_hosts else captures.select("run").clear(),
    )
    result_of(other_work)
    return overview


def _pooled_ops(ops: pl.DataFrame) -> pl.DataFrame:
    return (
        ops.group_by("run", "side", "hlo_module", "hlo_module_id", "name")
        .agg(pl.col("op_type").min(), pl.col("occurrences", "self_time_ps").sum())
        .with_columns(percent=100 * pl.col("self_time_ps") / pl.col("self_time_ps").sum().over("run", "side"))
        .sort("run", "side", -pl.col("self_time_ps"), "name")
    )


def _runs(profiles: Profiles, captures: pl.DataFrame, devices: pl.DataFrame, step_view: str) -> pl.DataFrame:
    facts = captures.group_by("run").agg(
        pl.col("started_at").min(),
        pl.col("device_type", "framework_versions", "duration_ps", "is_salvaged").max(),
        pl.col("device_count").sum(),
        hosts=pl.len().cast(pl.Int64),
        host=pl.when(pl.len() == 1).then(pl.col("host").first()),
    )
    # A run is as input bound as its worst host.
    verdicts = (
        profiles.table("input_analysis")
        .sort("input_percent", descending=True, nulls_last=True, maintain_order=True)
        .unique("run", keep="first")
        .select("run", "input_percent", "input_classification", "statement")
    )
    parts = [
        profiles.table(step_view).select("run", *_STEP_COLUMNS),
        profiles.table("steps").group_by("run").agg(step_source=pl.col("source").min()),
        verdicts,
        devices.filter(pl.col("device") != "host").group_by("run").agg(pl.col("utilization").mean()),
    ]
    for part in parts:
        facts = facts.join(part, on="run", how="left")
    return facts.sort("run")


def _once_per_run(findings: pl.DataFrame, kind: str) -> pl.DataFrame:
    """The first message of each kind and severity, with the number of `others` like it."""
    return findings.group_by("run", kind, "severity", maintain_order=True).agg(
        pl.col("host", "message").first(), others=pl.len() - 1
    )
