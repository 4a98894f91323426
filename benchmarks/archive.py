"""Time commands on compacted archives of few and of many small runs. They should take at most three times as long."""

import argparse
import sys
from pathlib import Path

import numpy as np
from timing import TFPROF, measure, median

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from builder import training

STEPS, OPS, OP_US, NOISE = 10, 30, 100, 0.02
FIRST_NIGHT_NS, DAY_NS = 1_672_531_200 * 10**9, 86_400 * 10**9
EXPORT = ["export", "logs", "-o", "lake", "--new-label", "job=nightly"]
COMMANDS = {
    "trend": ["trend", "lake"],
    "dataset list": ["dataset", "list", "lake"],
    "unchanged export": EXPORT,
    "step time by run": ["sql", "lake", "-c", "select run, period_ms from step_summary order by run"],
}


def write_nights(logs: Path, nights: int) -> None:
    """One op becomes ten times as slow half way through, so that `trend` has a change to explain."""
    random = np.random.default_rng(0)
    for night in range(nights):
        times = {f"layer{op % 5}/dense{op}:MatMul": OP_US for op in range(OPS)}
        times["layer0/dense0:MatMul"] *= 10 if night >= nights // 2 else 1
        total = sum(times.values())
        durations = total * np.exp(random.normal(0, NOISE) + random.normal(0, NOISE, STEPS))
        shares = {name: time / total for name, time in times.items()}
        path = logs / f"night{night}/plugins/profile/capture/host.xplane.pb"
        if not path.exists():
            training(durations.tolist(), ops=shares, start_ns=FIRST_NIGHT_NS + night * DAY_NS).write(path)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, help="Keeps the archives for the next time, since they take minutes to build.")
parser.add_argument("--runs", type=int, nargs=2, default=[10, 1000], metavar=("FEW", "MANY"))
parser.add_argument("--repeats", type=int, default=5)
arguments = parser.parse_args()
folders = [arguments.folder / str(runs) for runs in arguments.runs]
for folder, runs in zip(folders, arguments.runs, strict=True):
    write_nights(folder / "logs", runs)
    for command in (EXPORT, ["dataset", "compact", "lake"]):
        measure([TFPROF, *command], folder)
for name, command in COMMANDS.items():
    turns = [[measure([TFPROF, *command], folder) for folder in folders] for _ in range(arguments.repeats)]
    few, many = map(median, zip(*turns, strict=True))
    print(f"{name}: {few} and {many}; {many.seconds / few.seconds:.1f} times as long", flush=True)
