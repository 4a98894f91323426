"""Print the tables of docs/performance.md: whole commands, beside other tools and beside an earlier release."""

import argparse
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from timing import TFPROF, Cost, side_by_side
from workloads import Workloads

USUAL = ("cpu", "gpu", "tpu")
SUMMARY, EXPORT = ["summary", "{}"], ["export", "{}", "-o", "lake"]
OVERVIEW, EVENTS_DB = ["get_overview", "{}"], ["create_events_db", "--session_id", "{}"]
BREAKDOWN = (
    "import os, sys; from hta.trace_analysis import TraceAnalysis as Analysis; "
    "Analysis({0: sys.argv[1]}, os.path.dirname(sys.argv[1])).get_temporal_breakdown(visualize=False)"
)
GROUPING = "select name, sum(duration_ps) from events group by name"

Row = tuple[str, Cost, Cost]  # What was run, our cost, and the cost that it is held against.


def against(
    peer: str | None, ours: list[str], theirs: list[str], names: tuple[str, ...], repeats: int
) -> Iterator[Row]:
    for name in names if peer else ():
        profile = workloads.pytorch_trace() if name == "pytorch" else workloads.profile(name)
        yield name, *side_by_side([[TFPROF, *ours], [peer, *theirs]], profile, repeats)


def one_and_ten(repeats: int) -> Iterator[Row]:
    new = workloads.runs("gpu", 1, "new")
    jobs = [["summary"], ["ops"], ["diff", new], ["report", "-o", "report.html"], ["sql", "-c", GROUPING]]
    for kind, make in (("files", workloads.runs), ("dataset", workloads.dataset)):
        sources = make("gpu", 1), make("gpu", 10)
        for command, *options in jobs:
            commands = [[TFPROF, command, one, *options] for one in sources]
            yield f"{command}, {kind}", *side_by_side(commands, None, repeats)


def first_row() -> Iterator[Row]:
    queries = [[TFPROF, "sql", "{}", "-c", query] for query in ("select 1", "from event_stats limit 1")]
    yield "gpu", *side_by_side(queries, workloads.profile("gpu"), arguments.repeats)


def batches(repeats: int) -> Iterator[Row]:
    jobs = {
        "summary of 16 ranks of gpu": lambda: ["summary", workloads.ranks("gpu", 16)],
        "summary of 128 ranks of small": lambda: ["summary", workloads.ranks("small", 128)],
        "export of 200 runs of jax": lambda: ["export", workloads.runs("jax", 200), "-o", "lake"],
    }
    for title, job in jobs.items() if arguments.release else ():
        yield title, *side_by_side([[TFPROF, *job()], [arguments.release, *job()]], None, repeats)


def in_summaries(repeats: int) -> Iterator[Row]:
    one, other = workloads.runs("gpu", 1), workloads.runs("gpu", 1, "new")
    jobs = {
        "summary --latest among 8 gpu": ["summary", workloads.runs("gpu", 8), "--latest"],
        "diff -o of two gpu": ["diff", one, other, "-o", "diff.html"],
    }
    summary, *costs = side_by_side([[TFPROF, *job] for job in (["summary", one], *jobs.values())], None, repeats)
    yield from ((title, summary, cost) for title, cost in zip(jobs, costs, strict=True))


def commands(repeats: int) -> Iterator[Row]:
    jobs = [[name] for name in ("summary", "steps", "time", "ops", "advise", "memory")]
    jobs += [["sql", "-c", "from communication"], ["timeline", "--steps", "100:102", "-o", "timeline.json"]]
    jobs += [["report", "-o", "report.html"]]
    lines = [[TFPROF, name, "{}", *options] for name, *options in jobs]
    summary, *costs = side_by_side(lines, workloads.profile("gpu10"), repeats)
    yield from ((" ".join(job), summary, cost) for job, cost in zip(jobs[1:], costs, strict=True))


def cores(repeats: int) -> Iterator[Row]:
    """By Amdahl's law, the serial share is 2 / speed-up - 1."""
    lines = [["taskset", "--cpu-list", allowed, TFPROF, *SUMMARY] for allowed in ("0,1", "0")]
    for name in ("gpu10", "cpu10"):
        yield name, *side_by_side(lines, workloads.profile(name), repeats)


def cached(repeats: int) -> Iterator[Row]:
    if arguments.release:
        with tempfile.TemporaryDirectory() as cache:
            ours, logs = ["env", f"TFPROF_CACHE_DIR={cache}", TFPROF], workloads.runs("gpu10", 1)
            names = ("summary", "time", "ops", "advise", "steps")
            side_by_side([[*ours, "summary", logs]], None, 1)
            commands = [[arguments.release, "summary", logs], *([*ours, name, logs] for name in names)]
            release, *costs = side_by_side(commands, None, repeats)
        yield from ((name, cost, release) for name, cost in zip(names, costs, strict=True))


def large_file(repeats: int) -> Iterator[Row]:
    yield "gpu5g", *side_by_side([[TFPROF, *SUMMARY], [TFPROF, *EXPORT]], workloads.profile("gpu5g"), repeats)


def tables() -> dict[str, tuple[str, str, Iterator[Row]]]:
    """The title of each one's two columns, and its rows."""
    many, few, ours = arguments.repeats, min(arguments.repeats, 3), "tfprof summary"
    return {
        "xprof": (ours, "xprof get_overview", against(arguments.xprof, SUMMARY, OVERVIEW, USUAL, few)),
        "small": (ours, "xprof get_overview", against(arguments.xprof, SUMMARY, OVERVIEW, ("small",), many)),
        "xprof-rs": (ours, "xprof-rs", against(arguments.xprof_rs, SUMMARY, OVERVIEW, ("cpu10", "gpu10", "many"), few)),
        "hta": (ours, "HTA", against(arguments.hta, SUMMARY, ["-c", BREAKDOWN, "{}"], ("pytorch",), few)),
        "release": (ours, "the release", against(arguments.release, SUMMARY, SUMMARY, ("small", *USUAL, "many"), many)),
        "export": ("tfprof export", "xprof create_events_db", against(arguments.xprof, EXPORT, EVENTS_DB, USUAL, few)),
        "batches": ("tfprof", "the release", batches(many)),
        "in-summaries": ("one summary of gpu", "this command", in_summaries(few)),
        "commands": ("one summary of gpu10", "this command", commands(few)),
        "cores": ("summary on two cores", "on one", cores(many)),
        "cached": ("after one summary of gpu10", "the release's summary", cached(few)),
        "ten-profiles": ("one profile", "ten profiles", one_and_ten(few)),
        "first-row": ("select 1", "from event_stats limit 1", first_row()),
        "large-file": (ours, "tfprof export", large_file(few)),
    }


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, help="keeps the workloads, 7 GB, for the next time")
parser.add_argument("inputs", type=Path, help="the real profiles, and the tools that repeat them")
parser.add_argument("--xprof", help="the xprof executable, in an environment of its own")
parser.add_argument("--xprof-rs", help="the xprof-rs executable")
parser.add_argument("--hta", help="a Python that has HolisticTraceAnalysis")
parser.add_argument("--release", help="the tfprof executable of an earlier release")
parser.add_argument("--table", action="append", help="only this one, by the name in its heading; repeatable")
parser.add_argument("--repeats", type=int, default=5)
arguments = parser.parse_args()
workloads = Workloads(arguments.folder.resolve(), arguments.inputs.resolve())
for table, (first, second, rows) in tables().items():
    if table in (arguments.table or [table]):
        print(f"\n| {table} | {first} | {second} | Time | Memory |\n|---|---|---|---:|---:|")
        ratios = []
        for title, own, other in rows:
            ratios.append(other.seconds / own.seconds)
            memory = other.megabytes / own.megabytes
            print(f"| {title} | {own} | {other} | {ratios[-1]:.2f} | {memory:.2f} |", flush=True)
        if len(ratios) > 1:
            print(f"| geometric mean | | | {statistics.geometric_mean(ratios):.2f} | |")
