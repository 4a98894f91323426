import pytest
from builder import Space, tpu_op

from tfprof_polars.cli import run

HOSTILE = '</script><img src="http://127.0.0.1:9/x" onerror="alert(1)"><a href="//x">%{x}</a>'


def layered_training(slow_step=2, dense=30):
    """Six steps of 100 on a TPU core; the slow one ends with 50 in `save`."""
    space, now = Space(), 0
    space.plane("/device:TPU:0", peak_teraflops_per_second=0.1, peak_hbm_bw_gigabytes_per_second=1.0)
    thread, steps, modules, ops = (
        space.thread(HOSTILE),
        *(space.tpu(0, one) for one in ("Steps", "XLA Modules", "XLA Ops")),
    )
    thread.event("MemoryAllocation", 1, 0, allocator_name=HOSTILE, bytes_allocated=5, bytes_available=95)
    thread.event("MemoryAllocation", 9, 0, allocator_name=HOSTILE, bytes_allocated=7, bytes_available=93)
    for step in range(6):
        length = 70 + dense
        thread.event("train", now, length, _r=1, step_num=step)
        thread.event("DoEnqueueProgram", now, 1, run_id=step, queue_id=0, device_ordinal=0)
        steps.event(str(step), now, length)
        modules.event("jit_train(7)", now, length, run_id=step, queue_id=0)
        costs = {"flops": 9000, "bytes_accessed": 900}
        tpu_op(ops, "dot.1", now, 40, tf_op="jit(train)/jvp(attention)/dot_general:", flops=900_000, bytes_accessed=900)
        tpu_op(ops, HOSTILE, now + 40, 10, tf_op="jit(train)/<b>odd/add:", flops=90, bytes_accessed=900)
        tpu_op(ops, "all-reduce.3", now + 50, 20, "all-reduce")
        tpu_op(ops, "dot.2", now + 70, dense, tf_op="jit(train)/transpose(jvp(dense))/dot_general:", **costs)
        now += length
        if step == slow_step:
            thread.event("save", now, 50)
            now += 50
    return space


@pytest.fixture(scope="session")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    for night in range(8):
        space = layered_training(dense=30 if night < 4 else 60)
        space.write(folder / f"logs/<i>job/plugins/profile/2026_01_0{night + 1}_00_00_00/h.xplane.pb")
    first, *_, last = sorted(folder.glob("logs/*/*/*/*"))
    commands = {
        "report": ["report", first],
        "runs": ["report", folder / "logs"],
        "diff": ["diff", first, last],
        "trend": ["trend", folder / "logs"],
    }
    for name, command in commands.items():
        assert run([*map(str, command), "-o", str(folder / f"{name}.html")]) == 0
    return folder


@pytest.fixture
def hostile():
    return HOSTILE
