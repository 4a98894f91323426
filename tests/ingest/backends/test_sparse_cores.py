"""A SparseCore works within its TensorCore's time, so it counts as no device of its own."""

import pytest
from builder import Space, rows, tpu_op


@pytest.fixture(scope="module")
def profiles():
    space = Space()
    space.tpu(0, "Steps").event("0", 10, 100)
    space.tpu(0, "XLA Modules").event("jit_train(7)", 10, 100)
    tpu_op(space.tpu(0, "XLA Ops"), "dot", 10, 100, flops=1000)
    helper = space.plane("/device:TPU:0 SparseCore 0")
    helper.line("Sparse Core Steps").event("0", 0, 150)
    helper.line("Sparse Core Modules").event("jit_train(7)", 0, 150)
    tpu_op(helper.line("Sparse Core Ops"), "gather", 0, 150, flops=10)
    return space.load()


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("select device, name from ops order by 1", [("TPU:0", "dot"), ("TPU:0 SparseCore 0", "gather")]),
        ("select device_count from profiles", [(1,)]),
        ("select duration_ps from steps", [(100,)]),
        ("select executions, mean_ms from program_summary", [(1, 0.1)]),
        ("select device, flops_per_step from throughput", [("TPU:0", 1000)]),
        ("select sum(ps) = (select sum(period_ps) from steps) from _run_wall_time", [(True,)]),
    ],
)
def test_only_its_ops_show(profiles, query, expected):
    assert rows(profiles, query) == expected
