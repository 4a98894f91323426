"""The figures that `tfprof summary` and the report show, gathered per run."""

from dataclasses import dataclass

import polars as pl

from tfprof_polars.engine.engine import Engine

_STEP_COLUMNS = ["steps", "mean_ms", "stddev_ms", "min_ms", "max_ms", "p50_ms", "p90_ms", "p99_ms"]
READS = (
    *("run_step_summary", "_run_categories", "_pooled_ops", "device_utilization", "input_analysis", "advice"),
    *("diagnostics", "stragglers"),
)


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


def summarize(engine: Engine) -> Overview:
    captures, devices = engine.table("profiles"), engine.table("device_utilization")
    has_several_hosts = captures["run"].is_duplicated().any()
    return Overview(
        runs=_runs(engine, captures, devices),
        categories=engine.query("SELECT run, category, avg(time_ps) / 1e9 AS mean_ms FROM _run_categories GROUP BY ALL")
        .with_columns(percent=(100 * pl.col("mean_ms") / pl.col("mean_ms").sum().over("run")).fill_nan(None))
        .sort("run", -pl.col("mean_ms"), "category"),
        devices=devices,
        ops=engine.table("_pooled_ops")
        .with_columns(percent=100 * pl.col("self_time_ps") / pl.col("self_time_ps").sum().over("run", "side"))
        .sort("run", "side", -pl.col("self_time_ps"), "name"),
        advice=_once_per_run(engine.table("advice"), "checker"),
        diagnostics=_once_per_run(engine.table("diagnostics"), "code").sort(
            pl.col("severity").replace_strict({"error": 0, "warning": 1}, default=2), maintain_order=True
        ),
        stragglers=engine.table("stragglers") if has_several_hosts else captures.select("run").clear(),
    )


def _runs(engine: Engine, captures: pl.DataFrame, devices: pl.DataFrame) -> pl.DataFrame:
    facts = captures.group_by("run").agg(
        pl.col("started_at").min(),
        pl.col("device_type", "framework_versions", "duration_ps", "is_salvaged").max(),
        pl.col("device_count").sum(),
        hosts=pl.len().cast(pl.Int64),
        host=pl.when(pl.len() == 1).then(pl.col("host").first()),
    )
    # A run is as input bound as its worst host.
    verdicts = (
        engine.table("input_analysis")
        .sort("input_percent", descending=True, nulls_last=True, maintain_order=True)
        .unique("run", keep="first")
        .select("run", "input_percent", "input_classification", "statement")
    )
    parts = [
        engine.table("run_step_summary").select("run", *_STEP_COLUMNS),
        engine.table("steps").group_by("run").agg(step_source=pl.col("source").min()),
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
