import pytest
from builder import Space, breakdown, rows, tpu_op, training
from hypothesis import given
from hypothesis import strategies as st
from scenarios import gpu_training, tpu_training

STEPS = "select step_num, start_ps, duration_ps, is_complete from steps"


def test_contexts_and_regions_carry_a_step_to_other_threads():
    space = Space()
    main, pool = space.thread(), space.thread("pool")
    main.event("train", 0, 100, _r=1, step_num=4).event("FunctionRun", 1, 2, _r=1, _pt=2, _p=-9)
    main.event("ThreadpoolListener::Record", 5, 0, _pt=15, _p=1)
    main.event("ThreadpoolListener::Record", 200, 0, _pt=15, _p=2)
    pool.event("ExecutorState::Process", 10, 10, _ct=2, _c=(1 << 64) - 9).event("linked:Add", 11, 5)
    pool.event("ThreadpoolListener::StartRegion", 30, 0, _ct=15, _c=1).event("pooled:Add", 31, 5)
    pool.event("ThreadpoolListener::StopRegion", 60, 0)
    pool.event("ExecutorState::Process", 70, 10, _ct=3, _c=-9).event("other_type:Add", 71, 5)
    profiles = space.load()
    assert rows(profiles, "select name, step_id from ops") == [("linked", 0), ("pooled", 0), ("other_type", None)]
    assert breakdown(profiles) == {"host_compute": 40, "other": 60}


def test_only_roots_and_numbered_events_are_markers():
    space = Space()
    space.thread().event("Profiled batch", 0, 10, step_num=3).event("train_helper", 2, 5).event("train", 20, 5)
    profiles = space.load()
    assert rows(profiles, "select name, source, duration_ps from steps") == [("Profiled batch 3", "marker", 10)]
    assert breakdown(profiles) == {"host_compute": 5, "other": 5}


def test_a_loop_op_and_an_empty_gpu_plane_leave_the_hosts_markers_in_force():
    space = training([10, 20])
    space.plane("/device:GPU:0")
    space.thread().event("WhileOp-EvalCond", 0, 1).event("ExecutorState::Process", 1, 1, id=1, iter_num=2)
    assert rows(space.load(), STEPS) == [(0, 0, 10, True), (1, 10, 20, True)]


def test_a_context_of_thousands_is_no_link():
    space = Space()
    main, pool = space.thread().event("train", 0, 9000, _r=1), space.thread("pool")
    for number in range(3000):
        main.event("send", number + 1, 0.5, _pt=1, _p=5).event("fan", number + 1.5, 0.25, _pt=1, _p=6)
        pool.event("crowd:Add", number, 0.5, _ct=1, _c=5)
    pool.event("single:Add", 5000, 1, _ct=1, _c=6)
    assert rows(space.load(), "select name, count(step_id) from ops group by 1 order by 1") == [
        ("crowd", 0),
        ("single", 1),
    ]


def test_gpu_steps_take_in_the_hosts_input_and_launches():
    profiles = gpu_training(3).load()
    assert rows(profiles, STEPS) == [(0, 0, 100, True), (1, 100, 100, True), (2, 200, 100, True)]
    assert breakdown(profiles, "step_id = 1") == {
        "input_wait": 30,
        "kernel_launch": 5,
        "host_to_device": 5,
        "device_compute": 30,
        "collectives": 10,
        "output": 2,
        "other": 18,
    }
    assert rows(profiles, "select distinct busy_ps, utilization from step_utilization") == [(47, 0.47)]


def test_a_gpu_that_runs_behind_its_host_gives_the_steps_their_span():
    space = Space()
    thread, stream = space.thread(), space.stream()
    for step in range(3):
        thread.event("train", step, 1, _r=1, step_num=step).event("launch", step, 0.5, correlation_id=step)
        stream.event("gemm", 10 + 50 * step, 40, correlation_id=step)
        stream.event("no launch recorded", 50 + 50 * step, 5, correlation_id=100 + step)
    thread.event("train", 3, 1, _r=1, step_num=3)
    profiles = space.load()
    assert rows(profiles, STEPS) == [(0, 10, 45, True), (1, 60, 45, True), (2, 110, 45, True)]
    assert "markers_without_work" in profiles.table("diagnostics")["code"]


def test_a_gpu_starved_of_input_has_the_wait_in_its_step_though_it_outlasts_the_marker():
    space = Space()
    thread, stream = space.thread(), space.stream()
    for step in range(4):
        thread.event("train", 100 * step, 100, _r=1).event("IteratorGetNextOp::DoCompute", 100 * step, 90)
        thread.event("launch", 100 * step + 91, 1, correlation_id=step)
        stream.event("gemm", 100 * step + 95, 10, correlation_id=step)
    profiles = space.load()
    assert rows(profiles, "select duration_ps from steps") == [(105,), (100,), (100,), (100,)]
    assert breakdown(profiles, "step_id = 1") == {
        "input_wait": 85,
        "kernel_launch": 1,
        "device_compute": 10,
        "other": 4,
    }


def test_a_wait_for_input_that_ends_while_the_gpu_is_busy_is_no_part_of_its_step():
    space = Space()
    thread, stream = space.thread(), space.stream()
    for step in range(2):
        thread.event("train", 10 * step, 10, _r=1).event("IteratorGetNextOp::DoCompute", 10 * step, 5)
        thread.event("launch", 10 * step + 6, 1, correlation_id=step)
        stream.event("gemm", 100 * step + 8, 80, correlation_id=step)
    assert rows(space.load(), "select start_ps, duration_ps from steps where step_id = 1") == [(108, 80)]


def test_time_between_steps_is_reported():
    space = Space()
    thread = space.thread()
    for step in range(4):
        thread.event("IteratorGetNextOp::DoCompute", 100 * step, 80).event("train", 100 * step + 80, 20, _r=1)
    (message,) = space.load().table("diagnostics")["message"]
    assert message.startswith("80% of the wall time lies outside the markers")


def test_the_host_alone_keeps_the_pooled_breakdown():
    space = gpu_training(1)
    space.thread().event("a:Add", 0, 1)
    assert breakdown(space.load(device="host")) == breakdown(space.load())


def test_each_gpu_has_its_own_breakdown():
    space = Space()
    space.thread().event("train", 0, 10, _r=1).event("l", 0, 1, correlation_id=1).event("l", 1, 1, correlation_id=2)
    space.stream(0).event("k", 2, 3, correlation_id=1)
    space.stream(1).event("k", 4, 4, correlation_id=2)
    assert breakdown(space.load()) == {"kernel_launch": 2, "device_compute": 6, "other": 2}
    assert breakdown(space.load(device="gpu:1")) == {"kernel_launch": 2, "device_compute": 4, "other": 4}


def test_stored_groups_are_used_and_cut_markers_flagged():
    space = Space()
    thread = space.thread()
    for group in range(4):
        marker = ("TraceContext", {"step_num": 9 + group}) if group in (1, 2) else ("EagerKernelExecute", {})
        thread.event(marker[0], 10 * group, 5 + group, group_id=group, step_name=str(group), **marker[1])
        thread.event("a:Add", 10 * group + 1, 2, group_id=group)
    profiles = space.load()
    assert rows(profiles, STEPS) == [(None, 0, 5, False), (10, 10, 6, True), (11, 20, 7, True), (None, 30, 8, False)]
    assert rows(profiles, "select steps, mean_ms from step_summary") == [(2, pytest.approx(0.0065))]


@pytest.mark.parametrize("has_host_markers", [True, False])
def test_tpu_steps_cover_every_core(has_host_markers):
    profiles = tpu_training(3, has_host_markers=has_host_markers).load()
    first_number = 50 if has_host_markers else 0
    assert rows(profiles, "select step_num, duration_ps from steps") == [(first_number + n, 100) for n in range(3)]
    assert breakdown(profiles, "step_id = 1") == {
        "input_wait": 30,
        "device_compute": 50,
        "collectives": 10,
        "other": 10,
    }
    assert breakdown(profiles, "step_id = 1 and device = 'TPU:0'", "device_step_breakdown") == {
        "input_wait": 10,
        "device_compute": 50,
        "collectives": 10,
        "other": 30,
    }


def test_a_tpu_without_infeed_ops_is_charged_the_hosts_input_time():
    profiles = tpu_training(2, infeed=(0, 0), host_wait=25).load()
    assert breakdown(profiles, "step_id = 1") == {
        "input_wait": 25,
        "device_compute": 50,
        "collectives": 10,
        "other": 15,
    }


def test_a_busy_core_stays_busy_across_the_edges_of_inferred_steps():
    space = Space()
    for core, lag in enumerate((0, 40)):
        modules, ops = space.tpu(core, "XLA Modules"), space.tpu(core, "XLA Ops")
        for run in range(5):
            modules.event("jit_f(7)", 100 * run + lag, 100)
            tpu_op(ops, "dot", 100 * run + lag, 100)
    profiles = space.load(steps=slice(1, 4))
    assert rows(profiles, "select distinct name, source, duration_ps from steps") == [("jit_f", "inferred", 100)]
    assert breakdown(profiles) == {"device_compute": 300}


def test_steps_are_inferred_from_a_module_whatever_its_loops_do():
    space = Space()
    stream = space.stream()
    for run in range(4):
        stream.event("first", 100 * run, 5, hlo_op="first", hlo_module="jit_f")
        for turn in range(6):
            stream.event("body", 100 * run + 10 + 10 * turn, 5, hlo_op="body", hlo_module="jit_f")
        stream.event("log", 100 * run + 90, 1, hlo_op="log", hlo_module="jit_small")
    assert rows(space.load(), "select name, duration_ps, is_complete from steps") == [
        *[("jit_f", 100, True)] * 3,
        ("jit_f", 91, False),
    ]


def test_steps_are_inferred_from_function_calls():
    space = Space()
    thread = space.thread()
    for call in range(3):
        thread.event("step", 30 * call, 20, tf_function_call="notTraced-nonXla")
        thread.event("FunctionRun", 30 * call + 1, 1, _r=1).event("a:Add", 30 * call + 5, 5)
    profiles = space.load()
    assert rows(profiles, "select source, duration_ps from steps where is_complete") == [("inferred", 30)] * 2
    assert rows(profiles, "select step_id from ops") == [(0,), (1,), (2,)]


def test_where_nothing_repeats_it_says_how_to_add_markers():
    space = Space()
    space.thread().event("a:Add", 0, 1)
    profiles = space.load()
    assert profiles.table("steps").is_empty()
    assert "tf.profiler.experimental.Trace(" in profiles.table("diagnostics")["message"][0]
    assert rows(profiles, "select input_percent, input_classification from input_analysis") == [(None, "unknown")]


def test_recordings_have_the_steps_that_their_scripts_ran(recordings):
    assert rows(
        recordings, "select split_part(run, '/', 1), min(source), count(*) from steps group by 1 order by 1"
    ) == [
        ("jax-train", "marker", 12),
        ("tf-eager", "inferred", 6),
        ("tf-input-bound", "marker", 8),
        ("tf-prefetched", "marker", 8),
        ("tf-retracing", "marker", 5),
        ("tf-run-metadata", "marker", 3),
    ]
    assert rows(recordings, "select count(*) from ops where run like 'jax%' and step_id is null") == [(0,)]


@pytest.mark.parametrize(("steps", "kept"), [(slice(1, None), [20, 30]), (slice(None, -1), [10, 20])])
def test_the_steps_filter_narrows_every_analysis(steps, kept):
    profiles = training([10, 20, 30]).load(steps=steps)
    assert rows(profiles, "select mean_ms * 1000 from step_summary") == [(pytest.approx(sum(kept) / 2),)]
    assert rows(profiles, "select occurrences, time_ps from op_metrics") == [(2, pytest.approx(sum(kept) * 0.999))]


KERNELS = {"gemm": "device_compute", "MemcpyD2H": "output", "ncclKernel": "collectives", "MemcpyH2D": "host_to_device"}


@given(st.lists(st.tuples(st.sampled_from(list(KERNELS)), st.integers(1, 30), st.integers(0, 9)), max_size=12))
def test_each_instant_goes_to_the_first_category_under_way(kernels):
    kernels = [("gemm", 1, 1), *kernels]
    space = Space()
    space.thread().event("train", 0, 40, _r=1).event("launch", 0, 0, correlation_id=1)
    for name, start, duration in kernels:
        space.stream().event(name, start, duration, correlation_id=1)
    expected = {}
    for instant in range(40):
        running = {name for name, start, duration in kernels if start <= instant < start + duration}
        category = next((category for name, category in KERNELS.items() if name in running), "other")
        expected[category] = expected.get(category, 0) + 1
    assert breakdown(space.load()) == expected


@pytest.mark.parametrize(("fetches", "name"), [(3, "IteratorGetNext"), (2, "PjitFunction(f)")])
def test_it_takes_three_repetitions_to_convince(fetches, name):
    space = Space()
    thread = space.thread()
    for number in range(4):
        thread.event("PjitFunction(f)", 100 * number + 10, 5).event("a:Add", 100 * number + 20, 50)
    for number in range(fetches):
        thread.event("IteratorGetNextOp::DoCompute", 100 * number, 5)
    assert set(space.load().table("steps")["name"]) == {name}


def test_the_breakdown_and_wall_time_agree_on_what_a_host_event_is():
    space = Space()
    thread = space.thread().event("train", 0, 100, _r=1).event("feed:InfeedEnqueueTuple", 0, 30)
    thread.event("trace_to_jaxpr_dynamic", 30, 20).event("augment", 50, 50)
    profiles, expected = space.load(), {"host_to_device": 30, "compile": 20, "host_compute": 50}
    assert breakdown(profiles) == breakdown(profiles, table="wall_time") == expected


def test_as_in_xprof_the_breakdown_takes_only_ops_for_transfers():
    space = Space()
    space.thread().event("train", 0, 100, _r=1).event("shard_args", 0, 100)
    assert breakdown(space.load()) == {"host_compute": 100}


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_modules_with_equal_time_the_first_by_name_gives_the_steps(order):
    space = Space()
    for module, offset in [("a", 30), ("b", 0)][::order]:
        stream = space.stream(name=f"Stream #{offset}")
        for step in range(6):
            stream.event("kernel", 100 * step + offset, 10, hlo_op="fusion.1", hlo_module=module)
    assert rows(space.load(), "select start_ps from steps where step_id = 1") == [(130,)]


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_ops_that_start_together_the_first_by_name_opens_their_module(order):
    space = Space()
    for op, period in [("a", 107), ("z", 100)][::order]:
        stream = space.stream(name=f"Stream #{period}")
        for step in range(6):
            stream.event(op, period * step, 10, hlo_op=op, hlo_module="m")
    assert rows(space.load(), "select start_ps from steps where step_id = 2") == [(214,)]
