import polars as pl
import pytest
from builder import US, Space, hlo, instruction, rows, tpu_op

from tfprof_polars.columns import arrays
from tfprof_polars.ingest.timeline.op_names import parse_op_names

METRICS = "select name, occurrences, time_ps, self_time_ps from op_metrics order by name"
DETAILS = "regs:32 static_shared:16 dynamic_shared:8 grid:4,1,1 block:128,1,1 occ_pct:50"


@pytest.mark.parametrize(
    ("full_name", "parsed"),
    [
        ("a/b:MatMul", ("tensorflow", "a/b", "MatMul")),
        ("x/Foo_1:", ("tensorflow", "x/Foo_1", "Foo")),
        ("jit(f)/dot_general:", ("jax", "jit(f)/dot_general", "dot_general")),
        ("f/slice:slice[limit=3]", ("jax", "f/slice", "slice")),
        ("Iterator::Batch::Map", ("tf.data", "Iterator::Batch::Map", "Dataset")),
        ("MEMCPYHtoD", ("memcpy", "MEMCPYHtoD", "MemcpyHToD")),
        ("EagerExecute: Add", (None, "EagerExecute: Add", None)),
        ("plain", (None, "plain", None)),
    ],
)
def test_op_names(full_name, parsed):
    assert parse_op_names(pl.Series([full_name])).row(0) == parsed


def test_host_ops_nest_through_other_events_and_allocations_are_no_ops():
    space = Space()
    thread = space.thread().event("loop:While", 0, 10).event("ExecutorState::Process", 1, 9).event("a:Add", 6, 4)
    thread.event("MemoryAllocation", 7, 1, tf_op="a", requested_bytes=64).event("tagged", 20, 2, tf_op="b:Mul")
    profiles = space.load()
    assert rows(profiles, METRICS) == [("a", 1, 4, 4), ("b", 1, 2, 2), ("loop", 1, 10, 6)]
    assert rows(profiles, "select name, memory_bytes from ops") == [("loop", None), ("a", 64), ("b", None)]
    assert rows(profiles, "select children_time_ps from op_metrics where name = 'loop'") == [(4,)]


def test_an_eager_op_counts_once_with_or_without_an_event_of_its_own():
    space = Space()
    thread = space.thread().event("EagerExecute", 0, 5, eager_op="Conv2D", is_func=0)
    thread.event("EagerExecute", 10, 5, eager_op="Conv2D", is_func=0).event("Conv2D:Conv2D", 11, 3)
    thread.event("EagerExecute", 20, 9, eager_op="__inference_f_1", is_func=1)
    thread.event("__inference_f_1:__inference_f_1", 21, 7).event("a:Add", 22, 1)
    assert rows(space.load(), "select name, occurrences, time_ps, is_eager from op_metrics") == [
        ("Conv2D", 2, 8, True),
        ("a", 1, 1, False),
    ]


def test_an_xla_op_on_the_cpu_lasts_until_its_end_event_and_is_named_by_its_fusion_body():
    space = Space()
    body = [
        instruction("dot", "dot", op_name="jit(f)/transpose(jvp(probe))/dot_general", frame=1, id=1),
        instruction("add", "add", op_name="jit(f)/add"),
    ]
    main = [instruction("fusion.1", "fusion", kind="kLoop", calls=5)]
    space.embed("jit_f", 9, hlo({5: body, 6: main}, source=("model.py", 12)))
    space.thread().event("fusion.1", 0, 2, hlo_op="fusion.1", hlo_module="jit_f", program_id=9, device_ordinal=1, _p=4)
    space.thread("pool").event("end: fusion.1", 7, 1, _c=4)
    columns = "side, device, hlo_module_id, op_type, hlo_category, scope, source_file, source_line, self_ps"
    assert rows(space.load(), f"select {columns} from ops") == [
        ("device", "CPU:1", "9", "dot_general", "loop fusion", "probe", "model.py", 12, 8)
    ]


@pytest.mark.parametrize("block_rows", [2, 1000])
def test_a_gpu_op_of_several_kernels_is_one_execution_and_its_launch_is_no_op(monkeypatch, block_rows):
    monkeypatch.setattr(arrays, "_BLOCK_ROWS", block_rows)
    space = Space()
    thread, stream = space.thread(), space.stream()
    for run in range(3):
        for place, (kernel, op) in enumerate([("zero", "conv"), ("gemm", "conv"), ("relu", "relu")]):
            xla = {"hlo_op": op, "hlo_module": "jit_f", "program_id": 1, "correlation_id": 3 * run + place}
            thread.event("cuLaunchKernel", 100 * run + place, 1, tf_op="XlaModule:", **xla)
            stream.event(kernel, 100 * run + 10 * place + 5, 2 + run, kernel_details=DETAILS, flops=50, **xla)
    profiles = space.load()
    assert rows(profiles, "select side, name, occurrences, time_ps, min_time_ps, flops from op_metrics") == [
        ("device", "conv", 3, 18, 4, 150),
        ("device", "relu", 3, 9, 2, 150),
    ]
    assert rows(profiles, "select occurrences, launch_delay_ps from ops limit 3") == [(1, 5), (0, 14), (1, 23)]
    columns = "grid, block, registers, shared_bytes, occupancy_percent, occurrences, time_ps"
    assert rows(profiles, f"select {columns} from kernel_metrics where name = 'gemm'") == [
        ("4,1,1", "128,1,1", 32, 24, 50, 3, 9)
    ]


@pytest.mark.parametrize("block_rows", [2, 1000])
def test_a_host_op_around_the_launches_tells_executions_apart(monkeypatch, block_rows):
    monkeypatch.setattr(arrays, "_BLOCK_ROWS", block_rows)
    space = Space()
    thread, stream = space.thread(), space.stream()
    for call in range(2):
        thread.event("pack:Pack", 10 * call, 5)
        for copy in range(3):
            thread.event("cuMemcpy", 10 * call + copy, 0.5, correlation_id=3 * call + copy)
            stream.event("MemcpyD2D", 10 * call + copy + 1, 1, correlation_id=3 * call + copy, tf_op="pack:Pack")
    assert rows(space.load(), "select side, occurrences from op_metrics") == [("device", 2), ("host", 2)]


def test_old_gpu_files_derived_lines_and_nameless_events():
    space = Space()
    space.stream().event("k", 0, 4, **{"level 0": "a/b:Relu"}).event("mystery", 6, 2).event(50, 9, 1)
    space.stream(name="TensorFlow Ops", id=-559038734).event("a/b:Relu", 0, 4)
    profiles = space.load()
    assert rows(profiles, METRICS) == [("(unnamed)", 1, 1, 1), ("a/b", 1, 4, 4), ("mystery", 1, 2, 2)]
    assert rows(profiles, "select is_derived from lines") == [(False,), (True,)]
    assert rows(profiles, "select total_op_time_ps, total_time_ps, idle_time_ps, idle_ratio from op_totals") == [
        (7, 10, 3, 0.3)
    ]


def test_overlapping_streams_add_up_in_totals_and_count_once_in_utilization():
    space = Space()
    space.stream().event("a", 0, 6).event("a", 9, 1)
    space.stream(timestamp_ns=1000).event("b", 0, 6)
    profiles = space.load()
    assert rows(profiles, "select total_op_time_ps, total_time_ps, idle_ratio from op_totals") == [(13, 13, 0)]
    assert rows(profiles, "select busy_ps, window_ps, utilization from device_utilization") == [(8, 10, 0.8)]


def test_tpu_ops_use_the_device_clock_metadata_costs_and_aggregates():
    space = Space()
    ops = space.tpu(0, "XLA Ops")
    tpu_op(ops, "while", 0, 10, "while", flops=100, program_id=(1 << 64) - 1)
    tpu_op(ops, "dot", 1, 9, event_stats={"device_offset_ps": 2 * US, "device_duration_ps": 4 * US}, flops=100)
    stated = {"self_duration_ps": 12 * US, "min_duration_ps": 3 * US}
    tpu_op(ops, "summed", 0, 20, occurrences=5, event_stats=stated, flops=2, tf_op="jit(f)/add:")
    tpu_op(ops, "pallas", 20, 1, "custom-call", event_stats={"flops": 7}, flops=1)
    space.tpu(0, "XLA Modules").event("jit_f(7)", 0, 30)
    tpu_op(space.tpu(0, "Async XLA Ops"), "copy-start", 0, 30)
    columns = "name, hlo_module, hlo_module_id, op_type, occurrences, self_time_ps, min_time_ps, flops"
    assert rows(space.load(), f"select {columns} from op_metrics") == [
        ("summed", "jit_f", "7", "add", 5, 12, 3, 10),
        ("while", None, "18446744073709551615", "while", 1, 6, 10, 100),
        ("dot", "jit_f", "7", "convolution", 1, 4, 4, 100),
        ("pallas", "jit_f", "7", "custom-call", 1, 1, 1, 8),
    ]


def test_the_roll_up_to_framework_ops_takes_the_greatest_count():
    space = Space()
    ops = space.tpu(0, "XLA Ops")
    for name, start in (("a", 0), ("a", 2), ("b", 4)):
        tpu_op(ops, name, start, 2, tf_op="dense/MatMul:MatMul")
    tpu_op(ops, "copy", 8, 2, "copy")
    columns = "name, op_type, occurrences, time_ps, total_time_percent, op_time_percent"
    assert rows(space.load(), f"select {columns} from framework_op_metrics") == [
        ("dense/MatMul", "MatMul", 2, 6, 60, 75),
        ("copy", "copy", 1, 2, 20, 25),
    ]


def test_the_infeed_enqueue_ratio_leaves_out_each_threads_last_enqueue():
    space = Space()
    space.thread().event("q:InfeedEnqueueTuple", 0, 2).event("q:InfeedEnqueueTuple", 10, 3).event(
        "q:InfeedEnqueueTuple", 20, 9
    )
    assert rows(space.load(), "select infeed_enqueue_ratio from op_totals") == [(0.25,)]


def test_recorded_programs_give_the_counts_that_their_scripts_imply(recordings):
    counts = "select sum(occurrences)::bigint from op_metrics where run like '{}%' and {}"
    assert rows(recordings, counts.format("tf-eager", "op_type = 'Conv2D'")) == [(6 * 2,)]
    assert rows(recordings, counts.format("tf-input-bound", "op_type = 'EagerPyFunc'")) == [(8,)]
    assert rows(recordings, "select distinct occurrences from op_metrics where run like 'jax%'") == [(12,)]
    sources = "select distinct scope, source_file from ops where run like 'jax%' and op_type = 'dot_general' order by 1"
    assert rows(recordings, sources) == [("decoder", "record_jax.py"), ("encoder", "record_jax.py")]
