from builder import Space, hlo, instruction, rows, tpu_op

GRAPH = {"hlo_op": "command_buffer_2", "hlo_module": "jit_f", "program_id": 1, "tf_op": "jit(f)/shared:"}


def replayed(kernels, *, main=None):
    space = Space()
    if main:
        space.embed("jit_f", 1, hlo({1: main}))
    stream = space.stream()
    for launch in range(2):
        for place, kernel in enumerate(kernels):
            stream.event(kernel, 100 * launch + 10 * place, 5, correlation_id=launch, scope_range_id=launch, **GRAPH)
    return rows(space.load(), "select name, scope, occurrences from op_metrics order by name")


def test_a_graphs_kernel_gets_the_instruction_that_it_is_named_after():
    main = [instruction("wrapped-add.1", "fusion", op_name="jit(f)/adam/add")]
    assert replayed(["wrapped_add_1", "nvjet"], main=main) == [("nvjet", None, 2), ("wrapped-add.1", "adam", 2)]


def test_without_hlo_a_graphs_kernel_keeps_its_own_name_and_each_run_of_it_counts():
    assert replayed(["add_1", "add_1"]) == [("add_1", None, 4)]


def test_a_kernel_that_runs_twice_in_one_graph_is_two_executions():
    assert replayed(["add_1", "add_1"], main=[instruction("add.1", "fusion")]) == [("add.1", None, 4)]


def test_an_execution_that_straddles_two_steps_counts_once():
    space = Space()
    thread, stream = space.thread(), space.stream()
    for step in range(2):
        thread.event("train", 100 * step, 100, _r=1, step_num=step)
    for launch, (kernel, start) in enumerate([("zero", 10), ("gemm", 20), ("zero", 90), ("gemm", 110)]):
        thread.event("launch", start, 1, correlation_id=launch)
        stream.event(kernel, start + 2, 5, correlation_id=launch, hlo_op="conv", hlo_module="jit_f")
    assert rows(space.load(), "select step_id, occurrences from ops") == [(0, 1), (0, 0), (0, 1), (1, 0)]


def test_a_start_or_done_op_has_no_roofline_figures_and_no_other_is_clamped():
    space = Space()
    space.plane("/device:TPU:0", peak_hbm_bw_gigabytes_per_second=1.0)
    line = space.tpu(0, "XLA Ops")
    kinds = {"a": "copy-start", "b": "copy-done", "async-collective-done.1": "custom fusion", "restart": "copy"}
    for place, (name, category) in enumerate(kinds.items()):
        tpu_op(line, name, 10 * place, 1, category, bytes_accessed=2000, flops=10)
    figures = "coalesce(memory_percent, gigaflops_per_second, gigabytes_per_second, flops_per_byte)"
    found = dict(rows(space.load(), f"select name, {figures} from roofline"))
    assert found == dict.fromkeys(kinds) | {"restart": 200}
