import pytest
from builder import Space, field, message, rows, tpu_op
from hlo_builder import module, on_gpu, op, packed, parameters, replica_groups

SHARD, WHOLE = "f32[1000]", "f32[4000]"
FOURS = replica_groups([0, 1, 2, 3], [4, 5, 6, 7])
PAIRS = message(*((52, message((1, source), (2, (source + 1) % 3))) for source in range(3)))
MESH = field(1, message(*((1, field(2, size)) for size in (2, 3, 5))))
# Each runs twice for 2 us. Then come its kind, group, bytes a call, and bus bandwidth over algorithm bandwidth.
CASES = [
    (op("sum", SHARD, "all-reduce", "x", more=FOURS), "all-reduce", 4, 4000, 1.5),
    (op("two_sums", (SHARD, WHOLE), "all-reduce", "x", "whole", more=FOURS), "all-reduce", 4, 20_000, 1.5),
    (op("gather", WHOLE, "all-gather", "x", more=FOURS), "all-gather", 4, 16_000, 0.75),
    (op("gather_start", (SHARD, WHOLE), "all-gather-start", "x"), "all-gather", 4, 16_000, 0.75),
    (op("scatter", SHARD, "reduce-scatter", "whole", more=FOURS), "reduce-scatter", 4, 16_000, 0.75),
    (op("exchange", SHARD, "all-to-all", "x", more=FOURS), "all-to-all", 4, 4000, 0.75),
    (op("shift", SHARD, "collective-permute", "x", more=PAIRS), "collective-permute", 3, 4000, 1),
    (op("wrapped", SHARD, "async-start", "whole", calls="body"), "reduce-scatter", 4, 16_000, 0.75),
    (op("all_devices", SHARD, "all-reduce", "x"), "all-reduce", 8, 4000, 1.75),
    (
        op("listed", SHARD, "all-reduce", "x", more=field(87, field(1, field(1, packed([1, 2]))))),
        "all-reduce",
        2,
        4000,
        1,
    ),
    (op("iota", SHARD, "all-reduce", "x", more=field(92, message((1, 2), (2, 5)))), "all-reduce", 5, 4000, 1.6),
    (
        op("mesh", SHARD, "all-reduce", "x", more=field(93, MESH + message((2, field(1, 0)), (2, field(1, 2))))),
        *("all-reduce", 10, 4000, 1.8),
    ),
    (op("ragged", SHARD, "ragged-all-to-all", "x", "whole", more=FOURS), "ragged-all-to-all", 4, None, None),
]
FIGURES = "kind, group_size, occurrences, bytes, algorithm_gigabytes_per_second, bus_gigabytes_per_second"


@pytest.fixture(scope="module")
def metrics():
    main = [*parameters(x=SHARD, whole=WHOLE), *(case[0] for case in CASES)]
    body = [*parameters(inner=WHOLE), op("inner_scatter", SHARD, "reduce-scatter", "inner")]
    proto = module(main, body=body, more=field(15, message((1, 2), (2, 4))))
    profiles = on_gpu(proto, {case[0].name: 2 for case in CASES}, steps=2).load()
    return {name: figures for name, *figures in rows(profiles, f"select name, {FIGURES} from collective_metrics")}


@pytest.mark.parametrize(("name", "kind", "group", "size", "factor"), [(one.name, *rest) for one, *rest in CASES])
def test_size_and_bandwidth_follow_from_shapes_and_groups(metrics, name, kind, group, size, factor):
    rate = size and size / 2e-6 / 1e9
    assert metrics[name] == pytest.approx([kind, group, 2, size and 2 * size, rate, size and factor * rate])


def test_an_asynchronous_one_lasts_from_start_to_done_and_compute_hides_part_of_it():
    start = op("all-gather-start", (SHARD, WHOLE), "all-gather-start", "x", more=FOURS)
    space = Space()
    space.embed(
        "jit_f", 7, module([*parameters(x=SHARD), start, op("all-gather-done", WHOLE, "all-gather-done", start.name)])
    )
    space.tpu(0, "XLA Modules").event("jit_f(7)", 0, 20)
    line = tpu_op(space.tpu(0, "XLA Ops"), start.name, 0, 1, "all-gather-start")
    tpu_op(tpu_op(line, "dot", 1, 5), "all-gather-done", 6, 2, "all-gather-done")
    found = rows(space.load(), f"select time_ps, exposed_ps, {FIGURES} from collective_metrics")
    assert found == [(8, 3, "all-gather", 4, 1, 16_000, 2, 1.5)]
