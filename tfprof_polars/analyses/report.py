"""The figures that the HTML report draws, reduced so that its size does not grow with the profile's."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from tfprof_polars.analyses.overview import READS as OVERVIEW_READS
from tfprof_polars.analyses.overview import Overview, summarize
from tfprof_polars.analyses.rankings import rank_ops, reads
from tfprof_polars.columns.intervals import Intervals
from tfprof_polars.engine.engine import Engine
from tfprof_polars.errors import LeftOutError

READS = (*OVERVIEW_READS, *reads("type"), "memory_peaks", "roofline")
RUNS_IN_DETAIL = 3
TOP_ROWS = 15
_STEP_BARS = 120
_TIME_BINS = 240
_MOST_DEVICES = 32
_MOST_ALLOCATORS = 6
_ROOFLINE_OPS = 150

_STEPS = f"""
    WITH placed AS (
        SELECT *, run_step // (max(run_step) OVER () // {_STEP_BARS} + 1) AS bar FROM _run_wall_time WHERE run = ?
    ),
    bars AS (
        SELECT bar, min(run_step) AS first_step, max(run_step) AS last_step, count(DISTINCT run_step) AS steps
        FROM placed GROUP BY bar
    )
    SELECT first_step, last_step, category, sum(ps / steps) / 1e9 AS ms
    FROM placed JOIN bars USING (bar) GROUP BY ALL ORDER BY first_step
"""
_MEMORY = f"""
    SELECT allocator, min(start_ps) / 1e12 AS seconds, max(used_bytes) / 1048576 AS mebibytes
    FROM (
        SELECT *, start_ps - min(start_ps) OVER () AS place, max(start_ps) OVER () - min(start_ps) OVER () AS span
        FROM memory_events WHERE profile_id = ? AND list_contains(?, allocator)
    )
    GROUP BY allocator, place // (span // {_TIME_BINS} + 1) ORDER BY allocator, seconds
"""
_ROOFLINE = f"""
    SELECT
        name, flops_per_byte, gigaflops_per_second, self_time_ps, peak_gigaflops_per_second, peak_gigabytes_per_second
    FROM roofline JOIN devices USING (profile_id, device)
    WHERE roofline.run = ? AND flops_per_byte > 0 AND gigaflops_per_second > 0
    ORDER BY self_time_ps DESC LIMIT {_ROOFLINE_OPS}
"""


@dataclass(frozen=True)
class RunDetail:
    overview: Overview
    advice: pl.DataFrame
    steps: pl.DataFrame
    rankings: dict[str, pl.DataFrame]  # By op, type and scope.
    activity: pl.DataFrame  # A row for each device and bin of time.
    peaks: pl.DataFrame
    memory: pl.DataFrame  # Of the host with the highest peak.
    roofline: pl.DataFrame


@dataclass(frozen=True)
class Report:
    runs: pl.DataFrame  # Oldest first.
    details: list[RunDetail]  # Newest first.


def gather_report(engine: Engine) -> Report:
    overview = summarize(engine)
    runs = overview.runs.sort("started_at", "run")
    rankings = {by: rank_ops(engine, by, with_idle=False) for by in ("op", "type", "scope")}
    newest = runs["run"].reverse().head(RUNS_IN_DETAIL)
    return Report(runs, [_detail(engine, overview.of_run(run), rankings, run) for run in newest])


def _detail(engine: Engine, overview: Overview, rankings: dict[str, pl.DataFrame], run: str) -> RunDetail:
    peaks = engine.table("memory_peaks").filter(run=run).sort("peak_bytes", descending=True, nulls_last=True)
    fullest = peaks.filter(pl.col("profile_id") == pl.col("profile_id").first()).head(_MOST_ALLOCATORS)
    memory = pl.DataFrame()
    if fullest.height:
        memory = _if_exported(lambda: engine.query(_MEMORY, [fullest["profile_id"][0], fullest["allocator"].to_list()]))
    advice = engine.table("advice").filter(run=run) if overview.runs["hosts"][0] == 1 else overview.advice
    return RunDetail(
        overview=overview,
        advice=advice,
        steps=engine.query(_STEPS, [run]),
        rankings={by: rows.filter(run=run) for by, rows in rankings.items()},
        activity=_if_exported(lambda: _activity(engine, overview)),
        peaks=fullest,
        memory=memory,
        roofline=_if_exported(lambda: engine.query(_ROOFLINE, [run])),
    )


def _if_exported(query: Callable[[], pl.DataFrame]) -> pl.DataFrame:
    try:
        return query()
    except LeftOutError:
        return pl.DataFrame()


def _activity(engine: Engine, overview: Overview) -> pl.DataFrame:
    """The share of each bin of time in which a device ran something."""
    devices = overview.devices.filter(pl.col("device") != "host")
    devices = (devices if devices.height else overview.devices).head(_MOST_DEVICES)
    spans = engine.query(
        "SELECT profile_id, device, start_ps, start_ps + duration_ps AS end_ps FROM ops "
        "WHERE run = ? AND start_ps + duration_ps IS NOT NULL",
        [overview.runs["run"][0]],
    ).join(devices.select("profile_id", "host", "device"), on=["profile_id", "device"])
    if spans.is_empty() or spans["end_ps"].max() == spans["start_ps"].min():
        return pl.DataFrame()
    first, last = spans.select(pl.col("start_ps").min(), pl.col("end_ps").max()).row(0)
    edges = np.linspace(first, last, _TIME_BINS + 1)
    rows = []
    for (host, device), own in sorted(spans.partition_by("host", "device", as_dict=True).items()):
        busy = Intervals.covering(own["start_ps"].to_numpy(), own["end_ps"].to_numpy())
        done = np.cumsum(busy.end - busy.start)
        times, totals = (np.column_stack(pair).ravel() for pair in (busy, (done - (busy.end - busy.start), done)))
        share = np.diff(np.interp(edges, times, totals)) / np.diff(edges)
        label = f"{host} {device}" if overview.runs["hosts"][0] > 1 else device
        rows.append(
            pl.DataFrame({"device": label, "from_s": edges[:-1] / 1e12, "to_s": edges[1:] / 1e12, "busy": share})
        )
    return pl.concat(rows)
