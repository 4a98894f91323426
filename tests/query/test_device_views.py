import pytest
from builder import Space, field, message, rows, tpu_op
from made_up import MS, MadeUp, engine_of
from scenarios import gpu_training

DERIVED_LINE_ID = 0xDEADBEEF


def checkers(profiles):
    return set(profiles.table("advice")["checker"])


def test_a_change_of_memory_that_tells_no_use_hides_no_peak():
    space = Space()
    thread = space.thread()
    thread.event("MemoryAllocation", 0, 0, allocator_name="a", bytes_allocated=10)
    thread.event("MemoryAllocation", 1, 0, allocator_name="a", bytes_reserved=500)
    assert rows(space.load(), "select allocator, peak_bytes from memory_peaks") == [("a", 10)]


def test_memory_peak_and_what_was_live():
    space = Space()
    thread = space.thread()
    changes = [(1, 100, "a"), (2, 300, "b"), (1, -100, None), (3, 300, "b"), (2, -300, None)]
    used = 200
    for time, (address, size, op) in enumerate(changes):
        used += size
        state = {
            "bytes_reserved": 150,
            "bytes_allocated": used,
            "bytes_available": 850 - used,
            "fragmentation": time / 10,
        }
        name = "MemoryAllocation" if size > 0 else "MemoryDeallocation"
        thread.event(
            name, time, 0, allocator_name="GPU_0_bfc", addr=address, allocation_bytes=abs(size), tf_op=op or "", **state
        )
    profiles = space.load()
    assert rows(profiles, "select start_ps, peak_bytes, capacity_bytes, fragmentation from memory_peaks") == [
        (3, 950, 1000, 0.3)
    ]
    assert rows(profiles, "select framework_op, blocks, bytes from memory_at_peak") == [
        ("b", 2, 600),
        (None, None, 350),
    ]
    assert profiles.table("memory_usage")["used_bytes"].to_list() == [450, 750, 650, 950, 650]
    assert "memory" in checkers(profiles)


def test_gpu_memory_goes_to_the_launch_of_the_op_that_asked():
    space = Space()
    thread = space.thread().event("MemoryAllocation", 0, 0, allocator_name="GPU_0_bfc", tf_op="a", requested_bytes=96)
    thread.event("launch", 1, 1, correlation_id=1)
    space.stream().event("k", 5, 1, correlation_id=1, tf_op="a:Add")
    assert rows(space.load(), "select side, name, memory_bytes from node_metrics") == [("device", "a", 96)]


@pytest.mark.parametrize(
    ("kernel", "uses"),
    [
        ("volta_sgemm_128x64_nn", False),
        ("ampere_fp16_s16816gemm_fp16_128x128", True),
        ("sm90_xmma_fprop_implicit_gemm_bf16bf16_tilesize128x128x64_warpgroupsize1x1x1_execute", True),
        ("sm80_xmma_gemm_f32f32_f32f32_f32_nn_n_tilesize64x64x8_stage3_warpsize1x4x1_ffma_aligna4", False),
        ("nvjet_tst_128x256_64x4_2x1_v_bz_coopA_NNT", True),
        ("Cijk_Ailk_Bljk_BBS_BH_MT256x128x64_MI16x16x16x1_SN", True),
        ("gemm_fusion_dot_3", None),
    ],
)
def test_tensor_core_use(kernel, uses):
    space = Space()
    space.plane("/device:GPU:0", compute_cap_major=9, compute_cap_minor=0)
    space.stream().event(kernel, 0, 1, kernel_details="regs:4000000000 static_shared:9 grid:2,1,1", tf_op="a:MatMul")
    profiles = space.load()
    assert rows(profiles, "select uses_tensor_cores, registers, block from kernel_launches") == [(uses, None, "1,1,1")]
    assert ("tensor_cores" in checkers(profiles)) == (uses is False)


def test_copies_and_idle_gaps():
    profiles = gpu_training(2).load()
    assert rows(
        profiles, "select direction, copied_bytes, gigabytes_per_second from memory_copies where step_id = 0"
    ) == [
        ("host_to_device", 1_000_000, 200),
        ("device_to_host", 4, 0.002),
    ]
    assert rows(profiles, "select start_ps, duration_ps, next_op, host_event from idle_gaps limit 1") == [
        (92, 43, "batch", "IteratorGetNextOp::DoCompute")
    ]


def test_a_gpus_peak_comes_from_its_capability():
    space = Space()
    space.plane("/device:GPU:0", compute_cap_major=8, core_count=108, clock_rate=1_410_000, memory_bandwidth=2 * 10**12)
    space.stream().event("k", 0, 1)
    profiles = space.load()
    assert rows(profiles, "select peak_gigaflops_per_second, peak_gigabytes_per_second from devices") == [
        (pytest.approx(312_000, rel=0.001), 2000)  # An A100's data sheet.
    ]
    assert rows(profiles, "select gigaflops_per_second, bound_by from roofline") == [(None, None)]


def test_the_roofline_names_the_resource_nearest_its_peak():
    space = Space()
    peaks = {"peak_hbm_bw_gigabytes_per_second": 1.0, "peak_vmem_wr_bw_gigabytes_per_second": 10.0}
    ops = space.plane("/device:TPU:0", peak_teraflops_per_second=0.1, **peaks).line("XLA Ops")
    tpu_op(ops, "dot", 0, 3, flops=150_000, bytes_accessed=300)
    tpu_op(ops, "add", 3, 2, flops=2000, bytes_accessed=1000)
    accesses = field(1, message((1, 2), (2, 3), (3, 9000))) + field(1, message((1, 1), (2, 1), (3, 100)))
    tpu_op(ops, "fill", 5, 1, flops=0, bytes_accessed=9100, memory_access_breakdown=accesses)
    assert rows(
        space.load(), "select name, gigaflops_per_second, hbm_gigabytes_per_second, bound_by from roofline"
    ) == [
        ("dot", 50, 0.1, "Compute"),
        ("add", 1, 0.5, "HBM"),
        ("fill", 0, 0.1, "VMEM Write"),
    ]


def test_serving_batches_and_python_frames():
    space = Space()
    space.thread().event("ProcessBatch", 0, 9, batch_size_after_padding=8, padding_amount=2)
    space.thread().event("$model.py:12 forward", 0, 9).event("$builtins len", 1, 2).event("$builtins len", 4, 4)
    profiles = space.load()
    assert rows(profiles, "select batch_size, padding_percent, step_id from serving_batches") == [(8, 25, 0)]
    assert rows(profiles, "select function, source_file, source_line, calls, self_time_ps from python_frames") == [
        ("len", "builtins", None, 2, 6),
        ("forward", "model.py", 12, 1, 3),
    ]


@pytest.mark.parametrize("durations", [(3000, 7000), (7000, 3000)])
def test_of_calls_that_start_together_the_first_in_the_file_is_the_first(durations):
    space = Space()
    for duration in durations:
        space.thread().event("a:Add", 5, duration)
    assert rows(space.load(), "select first_ms from node_metrics") == [(durations[0] / 1000,)]


def test_a_gpu_event_is_an_op_even_with_the_name_of_a_host_wrapper():
    space = Space()
    space.stream().event("EagerExecute", 0, 10).event("k", 1, 2)
    assert rows(space.load(), "select name, duration_ps from ops") == [("EagerExecute", 10), ("k", 2)]


def test_a_compilation_counts_once_on_however_many_threads():
    space = Space()
    space.thread().event("backend_compile", 0, 100).event("x", 10, 50).event("backend_compile", 20, 10)
    space.thread().event("backend_compile", 30, 10).event("backend_compile", 500, 100)
    assert rows(space.load(), "select start_ps from function_calls order by 1") == [(0,), (500,)]


def test_a_line_that_the_profiler_derived_explains_no_gap():
    space = Space()
    space.stream().event("a", 0, 10).event("b", 90, 10)
    space.thread().event("load_batch", 0, 100)
    space.thread("Framework Ops", id=DERIVED_LINE_ID).event("scope", 10, 80)
    assert rows(space.load(), "select host_event from idle_gaps") == [("load_batch",)]


def test_a_collective_has_a_rate_only_if_every_call_has_a_size():
    calls = [
        {"name": name, "bytes": size, "occurrences": 1, "duration_ps": MS}
        for name, size in (("sized", 10**6), ("sized", 10**6), ("unsized", 10**6), ("unsized", None))
    ]
    metrics = engine_of([MadeUp("h", collective_calls=calls)]).sql("from collective_metrics order by name")
    assert metrics.select("bytes", "algorithm_gigabytes_per_second").rows() == [(2 * 10**6, 1), (None, None)]


def test_a_cores_observed_time_includes_its_markers_but_no_inferred_steps():
    op = {"side": "device", "device": "TPU:0", "name": "dot", "start_ps": 10, "duration_ps": 20, "self_ps": 20}
    engine = engine_of(
        MadeUp(source, ops=[op], steps=[{"source": source, "start_ps": 0, "duration_ps": 100}])
        for source in ("inferred", "marker")
    )
    assert engine.sql("select run, total_time_ps from op_totals").rows() == [("inferred", 20), ("marker", 100)]


def test_launch_counts_that_no_gpu_can_have_are_unknown():
    space = Space()
    space.stream().event("a", 0, 1, kernel_details="regs:512").event("b", 1, 1, kernel_details="regs:513")
    assert rows(space.load(), "select registers from ops order by start_ps") == [(512,), (None,)]
