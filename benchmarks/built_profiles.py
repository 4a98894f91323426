"""Time commands on built profiles: RunMetadata of many runs, and an XSpace with many distinct ops and their HLO."""

import sys
import tempfile
from pathlib import Path

from timing import TFPROF, measure, median

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from builder import Space, hlo, instruction, record, run_metadata

NODES, DISTINCT_OPS, STEPS = 2000, 200_000, 3


def write_runs(folder: Path, runs: int) -> None:
    for run in range(runs):
        records = [
            record(
                f"layer{node}/op",
                1 + run * 10**5 + node * 40,
                1 + (node + run) % 37,
                op=f"Type{node % 50}",
                memory=node,
            )
            for node in range(NODES)
        ]
        (folder / f"run_metadata_{run}.pb").write_bytes(run_metadata({"/job:localhost/device:CPU:0": records}))


def write_distinct_ops(folder: Path) -> None:
    space, names = Space(), [f"fusion.{op}" for op in range(DISTINCT_OPS)]
    body = [instruction(name, "fusion", kind="kLoop", op_name=f"jit(f)/layer{op}/add") for op, name in enumerate(names)]
    space.embed("jit_f", 1, hlo({1: body}))
    thread, stream = space.thread(), space.stream()
    details = "regs:32 static_shared:0 dynamic_shared:0 grid:8,1,1 block:128,1,1"
    for step in range(STEPS):
        began = step * DISTINCT_OPS * 3
        thread.event("train", began, DISTINCT_OPS * 3, _r=1, step_num=step).event(
            "launch", began, 1, correlation_id=step
        )
        for op, name in enumerate(names):
            xla = {"hlo_op": name, "hlo_module": "jit_f", "program_id": 1}
            stream.event(f"kernel_{op}", began + 3 * op + 1, 2, correlation_id=step, kernel_details=details, **xla)
    space.write(folder / "host.xplane.pb")


def report(title: str, command: str, folder: Path) -> None:
    megabytes = sum(file.stat().st_size for file in folder.iterdir()) / 1e6
    cost = median([measure([TFPROF, command, "."], folder) for _ in range(3)])
    print(f"{command}, {title} ({megabytes:.0f} MB): {cost}", flush=True)


for count in (250, 1000):
    with tempfile.TemporaryDirectory() as scratch:
        write_runs(Path(scratch), count)
        report(f"{count} runs of {NODES} nodes", "nodes", Path(scratch))
with tempfile.TemporaryDirectory() as scratch:
    write_distinct_ops(Path(scratch))
    report(f"{DISTINCT_OPS} distinct ops in {STEPS} steps", "summary", Path(scratch))
