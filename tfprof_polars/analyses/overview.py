"""The figures that `tfprof summary` and the report show, gathered per run."""

from dataclasses import dataclass

import polars as pl

from tfprof_polars.analyses.throughput import run_throughput
from tfprof_polars.analyses.wall_time import WallTime, gather_wall_time, with_verdicts
from tfprof_polars.engine.engine import Engine
from tfprof_polars.ingest.frameworks import server_names

_STEP_COLUMNS = ["steps", "mean_ms", "stddev_ms", "min_ms", "max_ms", "p50_ms", "p90_ms", "p99_ms", "period_ms"]
_MOST_OPS = 5
_SIDES = f"""
    SELECT
        run, side, sum(self_time_ps)::DOUBLE AS side_ps, count(*) AS ops_of_side,
        arg_min(name, (-self_time_ps, name), {_MOST_OPS}) AS names
    FROM _pooled_ops
    GROUP BY ALL
"""
_OPS_NAMED = """
    SELECT run, side, name, origin, op_type, occurrences, self_time_ps FROM _pooled_ops WHERE name IS NULL OR name IN ?
"""
_HAS_FLOPS = "SELECT count(flops) > 0 FROM op_metrics"
_COMMUNICATION = """
    SELECT run, sum(time_ps)::DOUBLE AS time_ps, sum(exposed_ps)::DOUBLE AS exposed_ps
    FROM collective_metrics JOIN (SELECT profile_id, duration_ps FROM profiles) USING (profile_id)
    GROUP BY run HAVING sum(time_ps) / count(DISTINCT (profile_id, device)) >= 0.01 * max(duration_ps)
"""


@dataclass(frozen=True)
class Overview:
    """Each frame has a `run` column. Each step of a run is that of its slowest host."""

    runs: pl.DataFrame
    wall_time: WallTime
    communication: pl.DataFrame
    devices: pl.DataFrame  # The utilization of each, without the host.
    ops: pl.DataFrame  # The costliest of each side.
    advice: pl.DataFrame
    diagnostics: pl.DataFrame

    def of_run(self, run: str) -> "Overview":
        parts = vars(self).items()
        frames = {name: part.filter(run=run) for name, part in parts if isinstance(part, pl.DataFrame)}
        return Overview(wall_time=self.wall_time.of_run(run), **frames)


def summarize(engine: Engine, peak_teraflops: float | None = None) -> Overview:
    captures, devices = engine.table("profiles"), engine.table("_device_use")
    advice, (wall_time, verdicts), runs, ops, throughput, communication = engine.at_once(
        lambda: by_gain(engine.table("advice")),  # It takes longest.
        lambda: _judged_wall_time(engine, captures),
        lambda: _runs(engine, captures, devices),
        lambda: _top_ops(engine),
        lambda: run_throughput(engine, peak_teraflops, has_flops=engine.query(_HAS_FLOPS).item()),
        lambda: engine.query(_COMMUNICATION),
    )
    runs = _with_tokens(runs, wall_time)
    for part in (verdicts, throughput):
        runs = runs.join(part, on="run", how="left", maintain_order="left")
    diagnostics = engine.table("diagnostics")
    return Overview(
        runs=_with_warnings(runs, wall_time.stragglers, advice, diagnostics),
        wall_time=wall_time,
        communication=communication,
        devices=devices,
        ops=ops,
        advice=_once_per_run(advice, "checker"),
        diagnostics=_once_per_run(diagnostics, "code").sort(
            pl.col("severity").replace_strict({"error": 0, "warning": 1}, default=2), maintain_order=True
        ),
    )


def _judged_wall_time(engine: Engine, captures: pl.DataFrame) -> tuple[WallTime, pl.DataFrame]:
    wall_time = gather_wall_time(engine)
    return wall_time, with_verdicts(captures.select("run").unique(), wall_time)


def _top_ops(engine: Engine) -> pl.DataFrame:
    """Only the ops that are shown are described."""
    sides, time = engine.query(_SIDES), pl.col("self_time_ps")
    names = ["", *sides["names"].explode().drop_nulls().unique()]  # An empty list would have no type.
    ops = engine.query(_OPS_NAMED, [names])
    return (
        ops.join(sides.drop("names"), on=["run", "side"])
        .sort("run", "side", -time, "name", "origin", "op_type", "occurrences", nulls_last=True)
        .filter(pl.int_range(pl.len()).over("run", "side") < _MOST_OPS)
        .select(
            *ops.columns,
            percent=100 * time.cast(pl.Float64) / pl.col("side_ps").replace(0, None),
            ops_of_side="ops_of_side",
        )
    )


def by_gain(advice: pl.DataFrame) -> pl.DataFrame:
    """The findings of all hosts of a run in one ranking."""
    gain = pl.coalesce("saves_percent", "percent")
    return advice.sort("run", pl.col("severity") != "warning", -gain, nulls_last=True, maintain_order=True)


def _with_tokens(runs: pl.DataFrame, wall_time: WallTime) -> pl.DataFrame:
    tokens, ms = (pl.col(name) * pl.col("steps") for name in ("tokens", "mean_ms"))
    served = wall_time.kinds.drop_nulls("tokens").group_by("run").agg(tokens_per_second=1e3 * tokens.sum() / ms.sum())
    return runs.join(served, on="run", how="left", maintain_order="left")


def _runs(engine: Engine, captures: pl.DataFrame, devices: pl.DataFrame) -> pl.DataFrame:
    inputs, steps = engine.table("input_analysis"), engine.table("run_step_summary")
    facts = captures.group_by("run").agg(
        pl.col("started_at").min(),
        pl.col("device_type", "framework_versions", "duration_ps", "is_salvaged").max(),
        pl.col("device_count").sum(),
        is_server=pl.col("framework").is_in(server_names()).any(),
        hosts=pl.len().cast(pl.Int64),
        host=pl.when(pl.len() == 1).then(pl.col("host").first()),
    )
    # A run is as input bound as its worst host.
    verdicts = (
        inputs.sort(
            "input_percent",
            pl.col("input_classification") == "both",
            descending=True,
            nulls_last=True,
            maintain_order=True,
        )
        .unique("run", keep="first")
        .select(
            "run", "input_percent", "input_classification", "statement", "possible_input_percent", input_host="host"
        )
    )
    labels = engine.table("labels").unique(["run", "key"]).sort("key")
    parts = [
        steps.select("run", *_STEP_COLUMNS),
        engine.table("steps").group_by("run").agg(step_source=pl.col("source").min()),
        verdicts,
        devices.group_by("run").agg(pl.col("utilization").mean()),
        labels.group_by("run").agg(labels=pl.format("{}={}", "key", "value").str.join(" ")),
    ]
    for part in parts:
        facts = facts.join(part, on="run", how="left")
    return facts.sort("run")


def _with_warnings(
    runs: pl.DataFrame, stragglers: pl.DataFrame, advice: pl.DataFrame, diagnostics: pl.DataFrame
) -> pl.DataFrame:
    """Add the names of each run's `warnings`: a straggler, its findings by gain, and the faults of its capture."""
    is_warning = pl.col("severity") != "info"
    names = [
        stragglers.select("run").with_columns(name=pl.lit("straggler")),
        advice.filter(is_warning).select("run", name="checker"),
        diagnostics.filter(is_warning).select("run", name="code"),
    ]
    listed = pl.concat(names).group_by("run").agg(warnings=pl.col("name").unique(maintain_order=True).str.join(", "))
    return runs.join(listed, on="run", how="left", maintain_order="left")


def once_for_all_hosts(advice: pl.DataFrame) -> pl.DataFrame:
    """Each finding once, as on the host where it gains most, with all the `hosts` that have it.

    Findings of one checker are the same, unless the cause of one is worth a warning and the other has another.
    """
    is_warned = (pl.col("severity") == "warning").any().over("run", "checker", "cause")
    rows = by_gain(advice).with_columns(subject=pl.when(is_warned).then("cause"))
    rows = rows.with_columns(place=pl.int_range(pl.len()).over("profile_id", "checker", "subject"))
    groups = rows.group_by("run", "checker", "subject", "place", maintain_order=True)
    return groups.agg(pl.all().first(), hosts=pl.col("host").sort()).drop("subject", "place")


def _once_per_run(findings: pl.DataFrame, kind: str) -> pl.DataFrame:
    """The first message of each kind and severity, the `hosts` that have one, and the number of `others` like it."""
    return findings.group_by("run", kind, "severity", maintain_order=True).agg(
        pl.all().first(), hosts=pl.col("host").unique().sort(), others=pl.len() - 1
    )
