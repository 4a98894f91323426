"""Run every command and public view on a profile and on ten times as much of it, and mark what grows faster."""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from io import StringIO
from pathlib import Path

from workloads import Workloads

import tfprof_polars as tp
from tfprof_polars.cli import run
from tfprof_polars.query import catalog

FACTOR, SLACK, LEAST_SECONDS = 10, 1.5, 0.2
COMMANDS = [
    *([name] for name in ("summary", "time", "steps", "input", "ops", "memory", "advise", "nodes", "trend")),
    ["whatif", "--faster", "matmul=2"],
    ["timeline", "--slowest", "-o", "{}/timeline.json"],
    ["report", "-o", "{}/report.html"],
    ["export", "-o", "{}/lake"],
]


def command(words: list[str], profile: Path) -> None:
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(StringIO()), redirect_stderr(StringIO()) as errors:
        code = run([*(word.replace("{}", folder) for word in words), str(profile)])
    if code not in (0, 4):
        print(f"{words[0]} exited {code}: {errors.getvalue().strip()}")


def jobs(profile: Path, other: Path) -> Iterator[tuple[str, Callable[[], object]]]:
    profiles = tp.load(profile)
    costliest = profiles.sql("SELECT arg_max(name, self_time_ps) FROM op_metrics").item()
    for words in (*COMMANDS, ["diff", str(other)], ["explain", "--op", costliest]):
        yield words[0], partial(command, words, profile)
    for name in filter(catalog.views().__contains__, catalog.public_names()):
        yield name, partial(profiles.sql, f"SELECT max(hash(COLUMNS(*))) FROM {name}")


def seconds(job: Callable[[], object]) -> float:
    began = time.process_time()
    job()
    return time.process_time() - began


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, help="keeps the workloads for the next time")
parser.add_argument("inputs", type=Path, help="the real profiles, and the tools that repeat them")
parser.add_argument("--workload", choices=["cpu", "gpu", "tpu"], default="gpu")
arguments = parser.parse_args()
os.environ["TFPROF_CACHE_DIR"] = ""
workloads = Workloads(arguments.folder.resolve(), arguments.inputs.resolve())
names = f"{arguments.workload}-tenth", arguments.workload
sizes = [jobs(workloads.profile(name), workloads.runs(name, 1, "new")) for name in names]
print("| Command or view | A tenth | Whole | Growth |\n|---|---:|---:|---:|")
for (title, small), (_, large) in zip(*sizes, strict=True):
    few, many = seconds(small), seconds(large)
    mark = " FASTER THAN ITS INPUT" if many > max(LEAST_SECONDS, SLACK * FACTOR * few) else ""
    print(f"| {title} | {few:.2f} s | {many:.2f} s | {many / few:.1f}{mark} |", flush=True)
