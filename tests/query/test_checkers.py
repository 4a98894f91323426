"""Each checker's thresholds and filters, from both sides. All cases are profiles of one engine, which is quick."""

import pytest
from made_up import MS, MadeUp, engine_of, timed

from tfprof_polars.query import catalog

COMPUTE = ("device_compute", None, "device_op")
HOST_OP = ("host_compute", "unique", "framework_op")
OVERHEAD = ("host_compute", "step", "runtime")
LAUNCH = ("kernel_launch", "cuLaunch", "runtime")
USER = ("host_compute", "load_batch", "user_code")
NOTHING = ("other", None, None)
INPUT = ("input_wait", "next", "runtime")
COMPILE = ("compile", "train_step", "runtime")
# The cause that each checker is about, and the percent from which it informs and from which it warns.
THRESHOLDS = {
    "unexplained_time": (NOTHING, 5, 15),
    "user_code": (USER, 5, 10),
    "host_ops": (HOST_OP, 5, 15),
    "runtime_overhead": (OVERHEAD, 10, 25),
    "idle_wait": (("other", "block_until_ready", "runtime"), 10, 25),
    "collectives": (("collectives", "all-reduce.1", "device_op"), 3, 15),
    "memory_wait": (("memory_wait", "copy-done.1", "device_op"), 5, 15),
    "device_copies": (("device_to_device", "MemcpyD2D", "device_op"), 5, 15),
    "host_to_device": (("host_to_device", "DevicePut", "runtime"), 3, 5),
    "output": (("output", "np.asarray", "runtime"), 5, 5),
    "kernel_launch": (LAUNCH, 5, 15),
    "input_pipeline": (INPUT, 5, 5),
    "retracing": (COMPILE, 3, 3),
}


def losing(causes, framework=None, *, work=COMPUTE, **tables):
    profiles = [{"format": "xspace", "device_count": 1, "framework": framework}]
    return timed({"GPU:0": [{work: 100 - sum(causes.values()), **causes}]}) | {"profiles": profiles, **tables}


def op(name, ms, **columns):
    times = {"start_ps": 0, "duration_ps": round(ms * MS), "self_ps": round(ms * MS), "occurrences": 1, "launches": 1}
    return {"side": "device", "device": "GPU:0", "name": name, "category": "device_compute", **times, **columns}


def eager(percent, op_type="Add", side="device", **tables):
    return {"ops": [op("a", percent, is_eager=True, op_type=op_type, side=side), op("b", 100 - percent)], **tables}


def products_on(chip):
    ops = [op("sgemm", 60, inefficiency="no_tensor_cores"), op("add", 40)]
    return {"ops": ops, "profiles": [{"format": "xspace", "device_type": chip}]}


def memory(used):
    return {"memory_events": [{"event_id": 0, "allocator": "bfc", "used_bytes": used, "available_bytes": 1000 - used}]}


def calls(kind, count):
    return {"function_calls": [{"name": "f", "kind": kind, "duration_ps": MS}] * count}


def busy(percent, device="GPU:0", **tables):
    return {"ops": [op("a", percent - 1, device=device), op("b", 1, device=device, start_ps=99 * MS)], **tables}


def stage(name, **columns):
    waited = [{"step_id": 0, "stage": f"Iterator::{name}", "wait_ps": 30 * MS, **columns}]
    breakdown = [{"step_id": 0, "category": "input_wait", "time_ps": 30 * MS}]
    return losing({INPUT: 30}, input_stage_steps=waited, step_breakdown=breakdown)


def spread(category, origin, largest, **tables):
    """A loss of 20% whose largest cause, `first`, has this share of it."""
    others = {(category, f"other{number}", origin): 20 * (1 - largest) / 4 for number in range(4)}
    return losing({(category, "first", origin): 20 * largest} | others, "tensorflow", **tables)


def launching(kernel_us):
    return losing({LAUNCH: 20}, ops=[op("add", kernel_us / 1000, kernel="add", grid="1,1,1")])


def fetching(copying, device_count=1):
    causes = {("output", "np.asarray", "runtime"): 20 - copying, ("output", "MemcpyD2H", "device_op"): copying}
    return losing(causes, profiles=[{"format": "xspace", "device_count": device_count}])


def node(placement):
    return {"graph_nodes": [{"name": "conv", "placement": placement, "data_format": "NHWC"}]}


KERAS = [{"format": "xspace", "framework": "keras"}]
JITTED = {"format": "xspace", "framework": "jax", "features": "compiled, stacks"}
# The tables of each case, its checker, and the severity that this must give.
CASES = {
    **{
        f"{checker} at {percent}": (losing({cause: percent}), checker, expected)
        for checker, (cause, info, warning) in THRESHOLDS.items()
        for percent, expected in {
            warning - 0.1: "info",
            info + 0.01: "info",
            info - 0.1: None,
            warning + 0.01: "warning",
        }.items()
    },
    "ops are the work of a host alone": (losing({}, work=HOST_OP), "host_ops", None),
    "memory at 90": (memory(900), "memory", "warning"),
    "memory at 89.9": (memory(899), "memory", None),
    "eager at 10.1": (eager(10.1), "eager_time", "warning"),
    "eager at 10": (eager(10), "eager_time", None),
    "eager fetching": (eager(50, "IteratorGetNext"), "eager_time", None),
    "eager Python": (eager(50, "EagerPyFunc"), "eager_time", None),
    "eager beside a device": (eager(50, side="host"), "eager_time", None),
    "eager in Keras at 50": (eager(50, profiles=KERAS), "eager_time", None),
    "eager in Keras at 51": (eager(51, profiles=KERAS), "eager_time", "warning"),
    "eager overhead is one finding": (losing({OVERHEAD: 40}, **eager(50)), "runtime_overhead", None),
    "traced twice": (calls("trace", 2), "retracing", "warning"),
    "traced once": (calls("trace", 1), "retracing", None),
    "called twice": (calls("call", 2), "retracing", None),
    "an unknown chip": (products_on(None), "tensor_cores", "warning"),
    "no tensor cores": (products_on("NVIDIA GPU, capability 6.1"), "tensor_cores", None),
    "first tensor cores": (products_on("NVIDIA GPU, capability 7.0"), "tensor_cores", "warning"),
    "busy at 49": (busy(49), "accelerator_utilization", "warning"),
    "busy at 50": (busy(50), "accelerator_utilization", "info"),
    "an idle helper": (busy(5, "TPU:0 SparseCore 1"), "accelerator_utilization", "info"),
    "an idle CPU device": (busy(5, "CPU:0"), "accelerator_utilization", "info"),
    "NHWC on a GPU": (node("/device:gpu:0"), "operation", "info"),
    "NHWC on a CPU": (node("/device:cpu:0"), "operation", None),
    "idle for a known cause": (losing({USER: 90}, **busy(10)), "accelerator_utilization", "info"),
}
# The tables of each case, and what its first finding must and must not say.
WORDS = {
    "launching at 15": (losing({LAUNCH: 15.01}), "larger batch", "tf.data"),
    "launching at 14": (losing({LAUNCH: 14.9}), "15% of wall time (14.9 ms a step), in cuLaunch", "larger batch"),
    "JAX's loader": (losing({USER: 60}, "jax"), "load_batch", "tf."),
    "JAX's gaps": (losing({NOTHING: 60}, "jax"), "jax.profiler.TraceAnnotation", "tf."),
    "Keras' overhead": (losing({OVERHEAD: 60}, "keras"), "steps_per_execution", "tf.function"),
    "TensorFlow's overhead": (losing({OVERHEAD: 60}, "tensorflow"), "tf.function", "jax"),
    "the larger loss first": (losing({INPUT: 20, COMPILE: 30, USER: 25}), "train_step", "input"),
    "a serial fused map": (stage("MapAndBatch", label="augment", parallelism=1), "augment", "parallel already"),
    "a parallel map": (stage("ParallelMapV2", parallelism=2), "parallel already", "one element"),
    "a cause of 91%": (spread("host_compute", "user_code", 0.91), ", in first", "mostly"),
    "a cause of 89%": (spread("host_compute", "user_code", 0.89), "mostly in first", "many"),
    "a cause of 51%": (spread("host_compute", "user_code", 0.51), "mostly in first", "many"),
    "a cause of 49%": (spread("host_compute", "user_code", 0.49), "the largest of many causes is first", "mostly"),
    "a host op of 31%": (spread("host_compute", "framework_op", 0.31), "a kernel for the device", "tf.function"),
    "a host op of 29%": (spread("host_compute", "framework_op", 0.29), "tf.function", "a kernel for the device"),
    "kernels of 19 us": (launching(19), "Kernels average 19 us", "tf.data"),
    "kernels of 20 us": (launching(20), "launches", "Kernels average"),
    "a fetch that hardly copies": (fetching(1.9), "Little of that is copying", "tf.data"),
    "a fetch that copies": (fetching(2.1), "Fetching results", "Little of that"),
    "a fetch without a device": (fetching(1.9, device_count=0), "Fetching results", "Little of that"),
    "a map without a prefetch": (stage("Map"), "end the pipeline with prefetch", "already"),
    "a map before a prefetch": (stage("Prefetch::Map"), "num_parallel_calls", "with prefetch"),
    "a batch before a prefetch": (stage("Prefetch::Batch"), "Run copies", "Put a prefetch"),
    "a shuffle before a prefetch": (stage("Prefetch::Shuffle"), "follows it already", "Put a prefetch"),
    "eager Keras": (eager(60, profiles=KERAS), "run_eagerly", "already"),
    "Keras with a graph": (eager(60, profiles=[KERAS[0] | {"features": "functions"}]), "callbacks", "run_eagerly"),
    "a jitted step": (losing({LAUNCH: 20}, profiles=[JITTED]), "jitted already", "under one jax.jit"),
    "gaps beside Python's frames": (losing({NOTHING: 20}, profiles=[JITTED]), "No Python function", "tracer_level"),
    "a reader": (stage("TFRecord"), "parallel interleave", "num_parallel_calls"),
}
STATEMENTS = {
    "input at 20": ({INPUT: 20.01}, "Input bound"),
    "input at 19": ({INPUT: 19.9}, "Partly input bound"),
    "input at 5": ({INPUT: 5.01}, "Partly input bound"),
    "input at 4": ({INPUT: 4.9}, "Not input bound"),
    "unseen at 5": ({NOTHING: 2, USER: 3.01}, "Possibly input bound"),
    "unseen at 4": ({NOTHING: 4.9}, "Not input bound"),
    "some input, and unseen at 3": ({INPUT: 1, NOTHING: 3.01}, "Possibly input bound"),
    "input and the user's code at 5": ({INPUT: 1.9, USER: 3.11}, "Possibly input bound"),
    "input and the user's code at 4": ({INPUT: 1.8, USER: 3.11}, "Not input bound"),
    "some input, and unseen at 2": ({INPUT: 1, NOTHING: 2.9}, "Not input bound"),
}


@pytest.fixture(scope="module")
def engine():
    tables = {name: case[0] for name, case in (CASES | WORDS).items()}
    tables |= {name: losing(causes) for name, (causes, _) in STATEMENTS.items()}
    return engine_of(MadeUp(name, **own) for name, own in tables.items())


@pytest.fixture(scope="module")
def advice(engine):
    return engine.sql("from advice")


@pytest.mark.parametrize("name", CASES)
def test_thresholds_and_filters(advice, name):
    _, checker, expected = CASES[name]
    assert advice.filter(run=name, checker=checker)["severity"].to_list() == [expected] * bool(expected)


@pytest.mark.parametrize("checker", THRESHOLDS)
def test_one_cause_makes_one_finding_which_names_it(advice, checker):
    (_, cause, _), _, percent = THRESHOLDS[checker]
    (finding,) = advice.filter(run=f"{checker} at {percent + 0.01}", severity="warning").rows(named=True)
    assert (cause or "Nothing recorded") in finding["message"]
    assert finding["percent"] == pytest.approx(percent + 0.01)


@pytest.mark.parametrize("name", WORDS)
def test_the_words_of_the_first_finding(advice, name):
    _, says, never = WORDS[name]
    assert says in advice.filter(run=name)["message"][0]
    assert never not in advice.filter(run=name)["message"][0]


@pytest.mark.parametrize("name", STATEMENTS)
def test_input_is_never_ruled_out_while_a_loader_could_hide(engine, name):
    statement = engine.sql("select statement from input_analysis where run = ?", [name]).item()
    assert statement.partition(":")[0] == STATEMENTS[name][1]


@pytest.mark.parametrize("checker", catalog.checkers())
def test_a_checkers_subjects_are_those_that_it_selects(checker):
    view = catalog.checkers()[checker]
    assert all(f"'{subject}'" in view.select or subject in view.reads for subject in catalog.subjects_of(checker))


def test_a_checker_is_planned_for_its_least_loss_and_not_without_one():
    engine = engine_of([MadeUp("alone", **losing({("host_compute", "gc", "collector"): 2.01}))])
    assert "garbage_collection" in engine.table("advice")["checker"]
    assert "'garbage_collection'" not in catalog.advice_on(["user_code"]).select
