"""Real JAX programs, against XLA's own `cost_analysis()` and `memory_analysis()` of each."""

import json
from pathlib import Path

import pytest
from builder import rows

import tfprof_polars as tp

RECORDINGS = Path(__file__).parents[2] / "recordings"
XLA = json.loads((RECORDINGS / "programs.json").read_text())
STEPS, SHARD = 3, 64 * 128 * 4


@pytest.fixture(scope="module")
def programs():
    return tp.load(RECORDINGS / "programs.xplane.pb.gz")


@pytest.mark.parametrize("cost", ["flops", "bytes_accessed"])
def test_costs_agree_with_xla(programs, cost):
    query = (
        f"select hlo_module, sum({cost}) / {STEPS} from op_metrics where device = 'CPU:0' and name <> 'IDLE' group by 1"
    )
    assert dict(rows(programs, query)) == pytest.approx({name: XLA[name][cost] for name in XLA}, rel=0.001)


def test_the_peak_of_memory_agrees_with_xla(programs):
    query = "select hlo_module, kind, sum(bytes)::bigint from hlo_buffers where is_live_at_peak group by all"
    found = {(name, kind): size for name, kind, size in rows(programs, query)}
    for name, stated in XLA.items():
        assert (found[name, "parameter"], found[name, "output"]) == (stated["argument"], stated["output"])
        assert found.get((name, "temp"), 0) == pytest.approx(stated["temp"], rel=0.001)  # XLA's includes padding.


def test_collectives_have_the_sizes_and_bandwidths_of_the_formulas(programs):
    expected = {
        "all-reduce": (2, SHARD, 1),
        "all-gather": (4, 4 * SHARD, 3 / 4),
        "reduce-scatter": (4, 4 * SHARD, 3 / 4),
        "all-to-all": (4, SHARD, 3 / 4),
        "collective-permute": (4, SHARD, 1),
    }
    found = programs.table("collective_metrics")
    assert sorted(found["kind"]) == sorted([*expected] * 4)
    for row in found.iter_rows(named=True):
        group, size, factor = expected[row["kind"]]
        assert (row["group_size"], row["occurrences"], row["bytes"]) == (group, STEPS, STEPS * size)
        gigabytes_per_second = STEPS * size / 1e9 / (row["time_ps"] / 1e12)
        assert row["algorithm_gigabytes_per_second"] == pytest.approx(gigabytes_per_second)
        assert row["bus_gigabytes_per_second"] == pytest.approx(factor * gigabytes_per_second)


def test_each_matrix_product_has_its_layer_phase_shape_and_line(programs):
    source = (RECORDINGS / "record_programs.py").read_text().splitlines()
    hidden, out = (next(n for n, line in enumerate(source, 1) if f"@ weights[{at}]" in line) for at in (0, 1))
    products = "from op_metrics where hlo_module = 'jit_mlp' and op_type = 'dot_general' order by all"
    assert rows(programs, f"select layer, phase, shape, parse_filename(source_file), source_line {products}") == [
        ("hidden", "backward", "f32[128,512]", "record_programs.py", hidden),
        ("hidden", "forward", "f32[256,512]", "record_programs.py", hidden),
        ("out", "backward", "f32[256,512]", "record_programs.py", out),
        ("out", "backward", "f32[512,64]", "record_programs.py", out),
        ("out", "forward", "f32[256,64]", "record_programs.py", out),
    ]
